//! cuBLAS's own gemm routines.
#![allow(unsafe_code)]

use std::ffi::c_void;

use cudarc::cublas::sys::{self, cublasMath_t, cublasOperation_t, cublasPointerMode_t};
use kernelproof_numerics::DType;
use kernelproof_ops::{Batching, GemmShape, Transpose};

use super::gemm::{Arguments, Math, Problem, check};
use super::gpu::Gpu;
use crate::fault::Fault;
use crate::memory::Block;

/// Modes combine as bits, which cudarc's enum cannot hold.
type SetMathMode = unsafe extern "C" fn(sys::cublasHandle_t, u32) -> u32;

pub struct Classic {
    pub version: String,
    handle: sys::cublasHandle_t,
    set_math_mode: SetMathMode,
}

pub fn operation(transpose: Transpose) -> cublasOperation_t {
    [cublasOperation_t::CUBLAS_OP_N, cublasOperation_t::CUBLAS_OP_T, cublasOperation_t::CUBLAS_OP_C][transpose as usize]
}

impl Classic {
    pub fn open(gpu: &Gpu, workspace: &Block) -> Result<Self, String> {
        // SAFETY: the library is looked for first; the stream and the workspace outlive the handle.
        unsafe {
            if !sys::is_culib_present() {
                return Err("cuBLAS (libcublas.so) was not found; install CUDA 12 or later, or add its folder to LD_LIBRARY_PATH".into());
            }
            let (mut handle, mut number) = (std::ptr::null_mut(), 0);
            let started = check(sys::cublasCreate_v2(&mut handle) as u32, "cublasCreate")
                .and_then(|()| check(sys::cublasSetStream_v2(handle, gpu.stream().cast()) as u32, "cublasSetStream"))
                .and_then(|()| {
                    check(
                        sys::cublasSetWorkspace_v2(handle, workspace.address as _, workspace.capacity) as u32,
                        "cublasSetWorkspace",
                    )
                })
                .and_then(|()| check(sys::cublasGetVersion_v2(handle, &mut number) as u32, "cublasGetVersion"));
            started.map_err(|fault| {
                format!(
                    "cuBLAS does not start on {}, whose driver may be too old for it: {}",
                    gpu.description, fault.detail
                )
            })?;
            let version = format!("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
            if number < 120_000 {
                return Err(format!("cuBLAS {version} is too old; 12 or later is needed"));
            }
            let set_math_mode = *sys::culib().get("cublasSetMathMode").map_err(|error| error.to_string())?;
            Ok(Self { version, handle, set_math_mode })
        }
    }

    /// The alignment that cuBLAS documents for this product, or why it cannot be given that.
    pub fn alignment(shape: &GemmShape) -> Result<usize, Fault> {
        if shape.dtypes[0].is_fp8() {
            return Err(Fault::unsupported("8-bit floats need cuBLASLt"));
        }
        // It cannot see pointers that are on the device, so it takes them to suit its widest loads.
        let alignment = match (shape.batching, shape.dtypes[0]) {
            (Batching::Pointers, _) => 16,
            (_, DType::I8) => 4,
            _ => 1,
        };
        let is_aligned = |which: usize| {
            shape.batch <= 1 || (shape.strides[which] * shape.dtypes[which].bytes()).is_multiple_of(alignment)
        };
        (0..3)
            .all(is_aligned)
            .then_some(alignment)
            .ok_or_else(|| Fault::unsupported("cuBLAS needs each matrix of this batch aligned"))
    }

    pub fn multiply(&self, problem: &Problem, arguments: &Arguments, wide: bool) -> Result<(), Fault> {
        let Problem { shape, types: [a_type, b_type, c_type], .. } = *problem;
        let strict = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION as u32;
        let mode = match problem.math {
            Math::Default => cublasMath_t::CUBLAS_DEFAULT_MATH as u32,
            Math::Pedantic => strict | cublasMath_t::CUBLAS_PEDANTIC_MATH as u32,
            Math::Tf32 => strict | cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH as u32,
            Math::Bf16x9 => strict | cublasMath_t::CUBLAS_FP32_EMULATED_BF16X9_MATH as u32,
            Math::Strict | Math::Fast => strict,
        };
        let place = if arguments.scalars_on_device {
            cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE
        } else {
            cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST
        };
        let (handle, compute, algo) = (self.handle, problem.compute(), sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT);
        let [ta, tb] = shape.transposes.map(operation);
        let ([a, b, c], [alpha, beta]) = (
            arguments.operands.map(|address| address as *mut c_void),
            arguments.scalars.map(|address| address as *const c_void),
        );
        let [sa, sb, sc] = shape.strides.map(|stride| stride as i64);
        let integers = [shape.m, shape.n, shape.k, shape.batch, shape.leading[0], shape.leading[1], shape.leading[2]];
        let wide = wide || integers.iter().any(|&integer| integer > i32::MAX as usize);
        macro_rules! call {
            ($int:ty, $plain:ident, $strided:ident, $pointers:ident) => {{
                let [m, n, k, batch, lda, ldb, ldc] = integers.map(|integer| integer as $int);
                match shape.batching {
                    Batching::Strided => check(
                        sys::$strided(
                            handle, ta, tb, m, n, k, alpha, a, a_type, lda, sa, b, b_type, ldb, sb, beta, c, c_type,
                            ldc, sc, batch, compute, algo,
                        ) as u32,
                        "cublasGemmStridedBatchedEx",
                    ),
                    Batching::Pointers => check(
                        sys::$pointers(
                            handle,
                            ta,
                            tb,
                            m,
                            n,
                            k,
                            alpha,
                            a.cast(),
                            a_type,
                            lda,
                            b.cast(),
                            b_type,
                            ldb,
                            beta,
                            c.cast(),
                            c_type,
                            ldc,
                            batch,
                            compute,
                            algo,
                        ) as u32,
                        "cublasGemmBatchedEx",
                    ),
                    _ => check(
                        sys::$plain(
                            handle, ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                            compute, algo,
                        ) as u32,
                        "cublasGemmEx",
                    ),
                }
            }};
            ($typed:ident) => {{
                let [m, n, k, _, lda, ldb, ldc] = integers.map(|integer| integer as i32);
                check(
                    sys::$typed(
                        handle,
                        ta,
                        tb,
                        m,
                        n,
                        k,
                        alpha.cast(),
                        a.cast(),
                        lda,
                        b.cast(),
                        ldb,
                        beta.cast(),
                        c.cast(),
                        ldc,
                    ) as u32,
                    stringify!($typed),
                )
            }};
        }
        // SAFETY: the operands and scalars are in place with the shapes and types of `problem`.
        unsafe {
            check((self.set_math_mode)(handle, mode), "cublasSetMathMode")
                .map_err(|_| Fault::unsupported("this cuBLAS lacks the math mode"))?;
            check(sys::cublasSetPointerMode_v2(handle, place) as u32, "cublasSetPointerMode")?;
            match (wide, shape.batching, shape.dtypes[0]) {
                (true, ..) => call!(i64, cublasGemmEx_64, cublasGemmStridedBatchedEx_64, cublasGemmBatchedEx_64),
                (_, Batching::None, DType::F32) => call!(cublasSgemm_v2),
                (_, Batching::None, DType::F64) => call!(cublasDgemm_v2),
                (_, Batching::None, DType::C64) => call!(cublasCgemm_v2),
                (_, Batching::None, DType::C128) => call!(cublasZgemm_v2),
                _ => call!(i32, cublasGemmEx, cublasGemmStridedBatchedEx, cublasGemmBatchedEx),
            }
        }
    }
}
