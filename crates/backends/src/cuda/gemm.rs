//! Which ways there are to run a gemm on cuBLAS, and what each one promises.

use std::ops::Range;

use cudarc::cublas::sys::{cublasComputeType_t as Compute, cudaDataType};
use kernelproof_numerics::DType::{self, Bf16, C64, C128, E4m3, E5m2, F16, F32, F64, I8, I32, Tf32};
use kernelproof_ops::{Algorithm, Batching, Case, GemmShape, Outcome, Pool, Scalar};

use super::classic::Classic;
use super::gpu::Gpu;
use super::lt::{Lt, Plan};
use crate::backend::{Call, Variant};
use crate::fault::Fault;
use crate::memory::{Block, Device};
use crate::spec::Spec;

/// What cuBLAS's documentation recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;
/// Bytes between the scalars on the device, and before the arrays of pointers that follow them.
const SCALAR_STEP: usize = 16;
const SCALAR_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Math {
    Strict,
    Default,
    Pedantic,
    Tf32,
    Bf16x9,
    Fast,
}

impl Math {
    const ALL: [Self; 6] = [Self::Strict, Self::Default, Self::Pedantic, Self::Tf32, Self::Bf16x9, Self::Fast];

    fn name(self) -> &'static str {
        ["strict", "default", "pedantic", "tf32", "bf16x9", "fast"][self as usize]
    }

    /// Whether the mode can differ from `strict` on these types.
    fn matters(self, shape: &GemmShape) -> bool {
        let [input, _, output] = shape.dtypes;
        match self {
            Self::Strict => true,
            Self::Default => output.format().precision() < shape.compute.format().precision(),
            Self::Pedantic => input != Tf32 && !input.is_fp8(),
            Self::Tf32 | Self::Bf16x9 => matches!(input, F32 | C64),
            Self::Fast => input.is_fp8(),
        }
    }
}

/// A product in column-major form, with the library's names for its types.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub shape: GemmShape,
    pub types: [cudaDataType; 3],
    pub scalar_type: cudaDataType,
    pub math: Math,
}

impl Problem {
    pub fn compute(&self) -> Compute {
        match (self.shape.compute, self.math) {
            _ if self.shape.dtypes[0] == Tf32 => Compute::CUBLAS_COMPUTE_32F_FAST_TF32,
            (F16, Math::Pedantic) => Compute::CUBLAS_COMPUTE_16F_PEDANTIC,
            (F16, _) => Compute::CUBLAS_COMPUTE_16F,
            (I32, Math::Pedantic) => Compute::CUBLAS_COMPUTE_32I_PEDANTIC,
            (I32, _) => Compute::CUBLAS_COMPUTE_32I,
            (F64 | C128, Math::Pedantic) => Compute::CUBLAS_COMPUTE_64F_PEDANTIC,
            (F64 | C128, _) => Compute::CUBLAS_COMPUTE_64F,
            (_, Math::Pedantic) => Compute::CUBLAS_COMPUTE_32F_PEDANTIC,
            (_, Math::Tf32) => Compute::CUBLAS_COMPUTE_32F_FAST_TF32,
            (_, Math::Bf16x9) => Compute::CUBLAS_COMPUTE_32F_EMULATED_16BFX9,
            _ => Compute::CUBLAS_COMPUTE_32F,
        }
    }

    fn variant(&self, case: &Case, name: String, entries: Vec<&'static str>) -> Variant {
        let mut variant = Variant { name, entries, ..Variant::of(case) };
        let contract = &mut variant.contract;
        // The documentation promises the same bits on every run with one stream.
        contract.deterministic = true;
        match self.math {
            Math::Default => contract.intermediate_bits = contract.output_bits,
            Math::Tf32 => (contract.input_bits, contract.truncates) = (11, true),
            Math::Bf16x9 => contract.truncates = true,
            _ => {}
        }
        if self.shape.dtypes[0].is_fp8() {
            // Tensor cores keep 14 bits of such sums, between promotions if not throughout.
            contract.accumulator_bits = 14;
        }
        variant
    }
}

/// The addresses that one call passes.
#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    pub operands: [usize; 3],
    pub scalars: [usize; 2],
    pub scalars_on_device: bool,
}

/// Turns a status of either library, which number them alike, into a result.
pub fn check(status: u32, routine: &str) -> Result<(), Fault> {
    let name = match status {
        0 => return Ok(()),
        8 | 15 => {
            return Err(Fault::unsupported("cuBLAS does not support this combination of types, sizes and layout"));
        }
        1 => "NOT_INITIALIZED",
        3 => "ALLOC_FAILED",
        7 => "INVALID_VALUE",
        11 => "MAPPING_ERROR",
        13 => "EXECUTION_FAILED",
        _ => "INTERNAL_ERROR",
    };
    Err(Fault::plain(Outcome::BadStatus, format!("{routine} returned CUBLAS_STATUS_{name}")))
}

fn data_type(dtype: DType) -> Result<cudaDataType, Fault> {
    Ok(match dtype {
        F32 | Tf32 => cudaDataType::CUDA_R_32F,
        F64 => cudaDataType::CUDA_R_64F,
        C64 => cudaDataType::CUDA_C_32F,
        C128 => cudaDataType::CUDA_C_64F,
        F16 => cudaDataType::CUDA_R_16F,
        Bf16 => cudaDataType::CUDA_R_16BF,
        E4m3 => cudaDataType::CUDA_R_8F_E4M3,
        E5m2 => cudaDataType::CUDA_R_8F_E5M2,
        I8 => cudaDataType::CUDA_R_8I,
        I32 => cudaDataType::CUDA_R_32I,
        _ => return Err(Fault::unsupported("cuBLAS has no u8 or FNUZ types")),
    })
}

enum Route {
    Classic(Problem),
    /// One of a plan's algorithms.
    Lt(usize, usize),
}

pub struct Gemm {
    classic: Classic,
    lt: Lt,
    /// Scalars, scales, and arrays of pointers.
    extras: Block,
    api: Option<String>,
    math: Option<String>,
    algos: Range<usize>,
    /// For each entry point in turn, whether its scalars are on the device.
    scalar_places: Vec<bool>,
    plans: Vec<Plan>,
    routes: Vec<Route>,
    /// Alpha and beta, and whether A and B change places.
    prepared: Option<([Pool; 2], bool)>,
}

impl Gemm {
    pub fn open(gpu: &mut Gpu, spec: &Spec) -> Result<Self, String> {
        let [workspace, extras] =
            [WORKSPACE_BYTES, SCALAR_BYTES].map(|bytes| gpu.allocate(bytes, None).map_err(|fault| fault.detail));
        let (workspace, option) = (workspace?, |name| spec.option(name).map(String::from));
        Ok(Self {
            classic: Classic::open(gpu, &workspace)?,
            lt: Lt::open(gpu, &workspace)?,
            extras: extras?,
            api: option("api").or_else(|| spec.option("algo").map(|_| "lt".into())),
            math: option("math"),
            algos: super::chosen_algorithms(spec),
            scalar_places: spec.option("scalars").map_or(vec![false, true], |place| vec![place == "device"]),
            plans: Vec::new(),
            routes: Vec::new(),
            prepared: None,
        })
    }

    pub fn version(&self) -> &str {
        &self.classic.version
    }

    pub fn prepare(&mut self, gpu: &mut Gpu, case: &Case, shape: GemmShape) -> Result<Vec<Variant>, Fault> {
        let (shape, swapped) = shape.column_major();
        let [a, b, c] = shape.dtypes.map(data_type);
        let base = Problem { shape, types: [a?, b?, c?], scalar_type: data_type(shape.compute)?, math: Math::Strict };
        if shape.batching == Batching::Threads
            || shape.compute.format().precision() > shape.dtypes[0].format().precision().max(31)
        {
            return Err(Fault::unsupported(
                "this backend has no concurrent callers, and cuBLAS no sums wider than f32 inputs",
            ));
        }
        let scalars = [shape.alpha, shape.beta].map(|scalar| Pool::of_one(shape.compute, scalar));
        let mut extras = [0; SCALAR_BYTES];
        let scales = shape.scales.map(|scale| Pool::of_one(F32, Scalar::from(scale)));
        for (place, pool) in extras.chunks_mut(SCALAR_STEP).zip(scalars.iter().chain(&scales)) {
            place[..pool.bytes().len()].copy_from_slice(pool.bytes());
        }
        let needed = SCALAR_BYTES + if shape.batching == Batching::Pointers { 24 * shape.batch } else { 0 };
        if needed > self.extras.capacity {
            let smaller = std::mem::replace(&mut self.extras, gpu.allocate(needed, None)?);
            gpu.free(smaller);
        }
        gpu.upload(self.extras.address, &extras)?;
        self.prepared = Some((scalars, swapped));
        self.plans.clear();
        self.routes.clear();

        let chosen =
            Math::ALL.into_iter().find(|math| Some(math.name()) == self.math.as_deref() && math.matters(&shape));
        let sweeps_math = self.math.as_deref() == Some("all");
        let modes = Math::ALL
            .into_iter()
            .filter(|&math| if sweeps_math { math.matters(&shape) } else { math == chosen.unwrap_or(Math::Strict) });
        let api = self.api.clone().unwrap_or_else(|| if shape.dtypes[0].is_fp8() { "lt" } else { "cublas" }.into());
        let (mut variants, mut refusal) = (Vec::new(), None);
        for problem in modes.map(|math| Problem { math, ..base }) {
            let routes =
                [(api != "lt", Self::add_classic as fn(&mut _, &_, _, &mut _) -> _), (api != "cublas", Self::add_lt)];
            for (_, add) in routes.into_iter().filter(|route| route.0) {
                match add(self, case, problem, &mut variants) {
                    Err(fault) if fault.outcome == Outcome::Unsupported => refusal = Some(fault),
                    other => other?,
                }
            }
        }
        refusal.filter(|_| variants.is_empty()).map_or(Ok(variants), Err)
    }

    fn add_classic(&mut self, case: &Case, problem: Problem, variants: &mut Vec<Variant>) -> Result<(), Fault> {
        let alignment = Classic::alignment(&problem.shape)?;
        let names = [
            ["host scalars", "device scalars"],
            ["64-bit interface, host scalars", "64-bit interface, device scalars"],
        ];
        let entries =
            names.iter().flat_map(|names| self.scalar_places.iter().map(|&on_device| names[usize::from(on_device)]));
        let mut variant = problem.variant(case, format!("api=cublas,math={}", problem.math.name()), entries.collect());
        variant.contract.alignment = alignment;
        variants.push(variant);
        self.routes.push(Route::Classic(problem));
        Ok(())
    }

    fn add_lt(&mut self, case: &Case, problem: Problem, variants: &mut Vec<Variant>) -> Result<(), Fault> {
        let wanted = self.algos.clone();
        let scales = [2, 3].map(|slot| self.extras.address + slot * SCALAR_STEP);
        let plan = self.lt.plan(&problem, scales, wanted.end.min(Lt::MAX_ALGORITHMS))?;
        if wanted.start >= plan.algorithms() {
            return Err(Fault::unsupported("cuBLASLt suggests no such algorithm for this case"));
        }
        for algo in wanted.start..plan.algorithms() {
            let name = format!("api=lt,math={},algo={algo} ({})", problem.math.name(), plan.describe(algo));
            let places = self.scalar_places.iter().filter(|&&on_device| !on_device || plan.takes_device_scalars(algo));
            let entries: Vec<_> =
                places.map(|&on_device| if on_device { "device scalars" } else { "host scalars" }).collect();
            if !entries.is_empty() {
                let mut variant = problem.variant(case, name, entries);
                variant.contract.alignment = Lt::ALIGNMENT;
                if plan.is_three_m(algo) {
                    variant.contract.algorithm = Algorithm::ThreeM;
                }
                variants.push(variant);
                self.routes.push(Route::Lt(self.plans.len(), algo));
            }
        }
        self.plans.push(plan);
        Ok(())
    }

    pub fn call(&mut self, gpu: &mut Gpu, call: &Call) -> Result<(), Fault> {
        let (scalars, swapped) = self.prepared.as_ref().expect("a case was prepared");
        let order = if *swapped { [1, 0, 2] } else { [0, 1, 2] };
        let scalars_on_device = self.scalar_places[call.entry % self.scalar_places.len()];
        let place = |slot: usize| {
            if scalars_on_device {
                self.extras.address + slot * SCALAR_STEP
            } else {
                scalars[slot].bytes().as_ptr() as usize
            }
        };
        let mut arguments = Arguments {
            operands: order.map(|which| call.pointer(which) as usize),
            scalars: [0, 1].map(place),
            scalars_on_device,
        };
        match self.routes[call.variant] {
            Route::Lt(plan, algo) => self.lt.multiply(&self.plans[plan], algo, &arguments),
            Route::Classic(problem) => {
                if problem.shape.batching == Batching::Pointers {
                    let pointers: Vec<usize> = order
                        .iter()
                        .flat_map(|&which| call.pointer_array(which))
                        .map(|pointer| pointer as usize)
                        .collect();
                    gpu.upload(self.extras.address + SCALAR_BYTES, bytemuck::cast_slice(&pointers))?;
                    arguments.operands =
                        [0, 1, 2].map(|which| self.extras.address + SCALAR_BYTES + 8 * which * problem.shape.batch);
                }
                self.classic.multiply(&problem, &arguments, call.entry >= self.scalar_places.len())
            }
        }
    }
}
