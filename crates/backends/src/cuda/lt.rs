//! cuBLASLt: its suggested algorithms for a product, each of which can be run.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::{from_ref, null_mut};

use cudarc::cublaslt::sys::{
    self, cublasLtMatmulAlgoCapAttributes_t as Capability, cublasLtMatmulAlgoConfigAttributes_t as Config,
    cublasLtMatmulDescAttributes_t as Described, cublasLtMatmulPreferenceAttributes_t as Preferred,
    cublasLtMatrixLayoutAttribute_t as Laid,
};
use kernelproof_ops::{Batching, Transpose};

use super::classic::operation;
use super::gemm::{Arguments, Math, Problem, check};
use super::gpu::Gpu;
use crate::fault::Fault;
use crate::memory::Block;

pub struct Lt {
    handle: sys::cublasLtHandle_t,
    stream: *mut c_void,
    workspace: (usize, usize),
}

/// A product's descriptors, and the algorithms suggested for it.
pub struct Plan {
    product: sys::cublasLtMatmulDesc_t,
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    preference: sys::cublasLtMatmulPreference_t,
    suggestions: Vec<sys::cublasLtMatmulHeuristicResult_t>,
}

/// Calls one of the `SetAttribute` functions with the address and size of a value.
macro_rules! set {
    ($function:ident, $object:expr, $attribute:expr, $value:expr) => {{
        let value = $value;
        check(
            sys::$function($object, $attribute, from_ref(&value).cast(), size_of_val(&value)) as u32,
            stringify!($function),
        )
    }};
}

impl Lt {
    /// The heuristic is told this, so that one algorithm serves every placement.
    pub const ALIGNMENT: usize = 16;
    pub const MAX_ALGORITHMS: usize = 64;

    pub fn open(gpu: &Gpu, workspace: &Block) -> Result<Self, String> {
        let mut handle = null_mut();
        // SAFETY: the library is looked for first.
        unsafe {
            if !sys::is_culib_present() {
                return Err("cuBLASLt (libcublasLt.so) was not found; add its folder to LD_LIBRARY_PATH".into());
            }
            check(sys::cublasLtCreate(&mut handle) as u32, "cublasLtCreate").map_err(|fault| fault.detail)?;
        }
        Ok(Self { handle, stream: gpu.stream(), workspace: (workspace.address, workspace.capacity) })
    }

    /// Asks for up to `count` algorithms. `scales` are the addresses of A's and B's on the device.
    pub fn plan(&self, problem: &Problem, scales: [usize; 2], count: usize) -> Result<Plan, Fault> {
        let shape = &problem.shape;
        if shape.batching == Batching::Pointers || [shape.m, shape.n, shape.k, shape.batch].contains(&0) {
            return Err(Fault::unsupported("cuBLASLt is not run on empty products or arrays of pointers"));
        }
        let stored = |transpose, rows, cols| if transpose == Transpose::No { [rows, cols] } else { [cols, rows] };
        let shapes = [
            stored(shape.transposes[0], shape.m, shape.k),
            stored(shape.transposes[1], shape.k, shape.n),
            [shape.m, shape.n],
        ];
        let mut plan =
            Plan { product: null_mut(), layouts: [null_mut(); 3], preference: null_mut(), suggestions: Vec::new() };
        // SAFETY: each attribute is given in its documented type. The two libraries' bindings name
        // the same C enums, and all zeros is a valid heuristic result.
        unsafe {
            let data_type = |given| transmute::<cudarc::cublas::sys::cudaDataType, sys::cudaDataType>(given);
            let compute =
                transmute::<cudarc::cublas::sys::cublasComputeType_t, sys::cublasComputeType_t>(problem.compute());
            check(
                sys::cublasLtMatmulDescCreate(&mut plan.product, compute, data_type(problem.scalar_type)) as u32,
                "cublasLtMatmulDescCreate",
            )?;
            let transposes = shape.transposes.map(|transpose| {
                if transpose == Transpose::Conjugate && !shape.compute.is_complex() {
                    Transpose::Yes
                } else {
                    transpose
                }
            });
            set!(
                cublasLtMatmulDescSetAttribute,
                plan.product,
                Described::CUBLASLT_MATMUL_DESC_TRANSA,
                operation(transposes[0])
            )?;
            set!(
                cublasLtMatmulDescSetAttribute,
                plan.product,
                Described::CUBLASLT_MATMUL_DESC_TRANSB,
                operation(transposes[1])
            )?;
            if shape.dtypes[0].is_fp8() {
                set!(
                    cublasLtMatmulDescSetAttribute,
                    plan.product,
                    Described::CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
                    scales[0]
                )?;
                set!(
                    cublasLtMatmulDescSetAttribute,
                    plan.product,
                    Described::CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
                    scales[1]
                )?;
                set!(
                    cublasLtMatmulDescSetAttribute,
                    plan.product,
                    Described::CUBLASLT_MATMUL_DESC_FAST_ACCUM,
                    i8::from(problem.math == Math::Fast)
                )?;
            }
            check(sys::cublasLtMatmulPreferenceCreate(&mut plan.preference) as u32, "cublasLtMatmulPreferenceCreate")?;
            set!(
                cublasLtMatmulPreferenceSetAttribute,
                plan.preference,
                Preferred::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                self.workspace.1 as u64
            )?;
            if problem.math != Math::Default {
                let wide_sums = sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE as u32;
                set!(
                    cublasLtMatmulPreferenceSetAttribute,
                    plan.preference,
                    Preferred::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                    wide_sums
                )?;
            }
            for alignment in [
                Preferred::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                Preferred::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                Preferred::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                Preferred::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
            ] {
                set!(cublasLtMatmulPreferenceSetAttribute, plan.preference, alignment, Self::ALIGNMENT as u32)?;
            }
            for (which, (layout, [rows, cols])) in plan.layouts.iter_mut().zip(shapes).enumerate() {
                let status = sys::cublasLtMatrixLayoutCreate(
                    layout,
                    data_type(problem.types[which]),
                    rows as u64,
                    cols as u64,
                    shape.leading[which] as i64,
                );
                check(status as u32, "cublasLtMatrixLayoutCreate")?;
                if shape.batching == Batching::Strided {
                    let batch = i32::try_from(shape.batch)
                        .map_err(|_| Fault::unsupported("cuBLASLt counts a batch in 32 bits"))?;
                    set!(cublasLtMatrixLayoutSetAttribute, *layout, Laid::CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch)?;
                    set!(
                        cublasLtMatrixLayoutSetAttribute,
                        *layout,
                        Laid::CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                        shape.strides[which] as i64
                    )?;
                }
            }
            let ([a, b, c], mut found) = (plan.layouts, 0);
            plan.suggestions = vec![std::mem::zeroed(); count];
            let results = plan.suggestions.as_mut_ptr();
            let status = sys::cublasLtMatmulAlgoGetHeuristic(
                self.handle,
                plan.product,
                a,
                b,
                c,
                c,
                plan.preference,
                count as i32,
                results,
                &mut found,
            );
            // The heuristic calls a combination of types that it lacks an invalid value.
            check(if status as u32 == 7 { 15 } else { status as u32 }, "cublasLtMatmulAlgoGetHeuristic")?;
            plan.suggestions.truncate(found as usize);
        }
        Ok(plan)
    }

    pub fn multiply(&self, plan: &Plan, algorithm: usize, arguments: &Arguments) -> Result<(), Fault> {
        let ([a, b, c], [alpha, beta]) = (
            arguments.operands.map(|address| address as *mut c_void),
            arguments.scalars.map(|address| address as *const c_void),
        );
        let ([a_layout, b_layout, c_layout], (workspace, bytes)) = (plan.layouts, self.workspace);
        let algo = &plan.suggestions[algorithm].algo;
        // SAFETY: the operands and scalars are in place as the plan describes them.
        unsafe {
            set!(
                cublasLtMatmulDescSetAttribute,
                plan.product,
                Described::CUBLASLT_MATMUL_DESC_POINTER_MODE,
                i32::from(arguments.scalars_on_device)
            )?;
            let status = sys::cublasLtMatmul(
                self.handle,
                plan.product,
                alpha,
                a,
                a_layout,
                b,
                b_layout,
                beta,
                c,
                c_layout,
                c,
                c_layout,
                algo,
                workspace as _,
                bytes,
                self.stream.cast(),
            );
            check(status as u32, "cublasLtMatmul")
        }
    }
}

impl Plan {
    pub fn algorithms(&self) -> usize {
        self.suggestions.len()
    }

    pub fn describe(&self, algorithm: usize) -> String {
        let read = |attribute| {
            let mut value = 0u32;
            // SAFETY: each of these attributes has 32 bits.
            unsafe {
                sys::cublasLtMatmulAlgoConfigGetAttribute(
                    &self.suggestions[algorithm].algo,
                    attribute,
                    (&raw mut value).cast(),
                    4,
                    &mut 0,
                )
            };
            value as i32
        };
        let [id, tile, splits] = [
            Config::CUBLASLT_ALGO_CONFIG_ID,
            Config::CUBLASLT_ALGO_CONFIG_TILE_ID,
            Config::CUBLASLT_ALGO_CONFIG_SPLITK_NUM,
        ]
        .map(read);
        format!("id {id}, tile {tile}, split-k {splits}")
    }

    /// Whether it makes a complex product of three real ones.
    pub fn is_three_m(&self, algorithm: usize) -> bool {
        const GAUSSIAN: u64 = 1 << 32;
        self.capability(algorithm, Capability::CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS, 8) & GAUSSIAN != 0
    }

    fn capability(&self, algorithm: usize, attribute: Capability, bytes: usize) -> u64 {
        let mut value = 0u64;
        // SAFETY: at most eight bytes are written, and the host is little-endian.
        unsafe {
            sys::cublasLtMatmulAlgoCapGetAttribute(
                &self.suggestions[algorithm].algo,
                attribute,
                (&raw mut value).cast(),
                bytes.min(8),
                &mut 0,
            )
        };
        value
    }

    pub fn takes_device_scalars(&self, algorithm: usize) -> bool {
        let modes = self.capability(algorithm, Capability::CUBLASLT_ALGO_CAP_POINTER_MODE_MASK, 4);
        modes & sys::cublasLtPointerModeMask_t::CUBLASLT_POINTER_MODE_MASK_DEVICE as u64 != 0
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: each was created by `Lt::plan`, and queued work does not refer to them.
        unsafe {
            for layout in self.layouts.into_iter().filter(|layout| !layout.is_null()) {
                sys::cublasLtMatrixLayoutDestroy(layout);
            }
            if !self.preference.is_null() {
                sys::cublasLtMatmulPreferenceDestroy(self.preference);
            }
            if !self.product.is_null() {
                sys::cublasLtMatmulDescDestroy(self.product);
            }
        }
    }
}
