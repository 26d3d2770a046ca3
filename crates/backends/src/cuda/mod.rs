//! `cuda`: cuBLAS, cuBLASLt and cuDNN on an NVIDIA GPU, all loaded at run time.

mod classic;
mod compile;
mod dnn;
mod gemm;
mod gpu;
mod lt;
mod products;
mod view;

use std::ops::Range;

use kernelproof_ops::Case;

pub use gpu::{Function, Gpu, device_count};

use crate::backend::{Backend, Call, Variant};
use crate::catalog::{Family, Setting, no_target};
use crate::fault::Fault;
use crate::memory::{Memory, ResidentMemory};
use crate::spec::Spec;

pub const DEVICE_SETTING: Setting =
    Setting { name: "device", help: "the GPU to use; by default cases spread over all", values: &["N"] };

pub(crate) const FAMILY: Family = Family {
    name: "cuda",
    usage: "cuda",
    options: &[
        DEVICE_SETTING,
        Setting {
            name: "api",
            help: "cuBLAS (the default, but for 8-bit floats), cuBLASLt, or both",
            values: &["cublas", "lt", "all"],
        },
        Setting {
            name: "math",
            help: "strict keeps the types' precision, with no TF32 or narrow sums; fast is for 8-bit floats",
            values: &["strict", "default", "pedantic", "tf32", "bf16x9", "fast", "all"],
        },
        Setting {
            name: "algo",
            help: "which of cuBLASLt's or cuDNN's suggestions, from 0; implies api=lt",
            values: &["N", "all"],
        },
        Setting {
            name: "scalars",
            help: "where alpha and beta are; by default both take turns",
            values: &["host", "device"],
        },
    ],
    environment: &[],
    target: no_target,
    open: |spec| gpu::without_panics(|| Cuda::open(spec)).map(|cuda| Box::new(cuda) as _),
    discover: || vec!["cuda".into()],
};

/// Guarded memory on the GPU that `device` names, or else on this worker's share of the GPUs.
/// Also gives the number of workers that keeps every GPU in use busy.
pub fn open_memory(device: Option<&str>, worker: usize) -> Result<(ResidentMemory<Gpu>, usize), String> {
    let count = device_count()?;
    let chosen = device.and_then(|ordinal| ordinal.parse::<usize>().ok());
    if let Some(ordinal) = chosen.filter(|&ordinal| ordinal >= count) {
        return Err(format!("there is no device {ordinal}; the last is {}", count - 1));
    }
    let gpu = gpu::without_panics(|| Gpu::open(chosen.unwrap_or(worker % count)))?;
    Ok((ResidentMemory::new(gpu), if chosen.is_some() { 1 } else { count }))
}

/// The suggestions of a library's heuristics that the `algo` option selects.
fn chosen_algorithms(spec: &Spec) -> Range<usize> {
    match spec.option("algo") {
        Some("all") => 0..usize::MAX,
        other => other.and_then(|algo| algo.parse().ok()).map_or(0..1, |algo: usize| algo..algo.saturating_add(1)),
    }
}

struct Cuda {
    memory: ResidentMemory<Gpu>,
    workers: usize,
    gemm: gemm::Gemm,
    dnn: dnn::Dnn,
    /// Whether the prepared case runs on cuBLAS.
    is_gemm: bool,
}

impl Cuda {
    fn open(spec: &Spec) -> Result<Self, String> {
        let (mut memory, workers) = open_memory(spec.option("device"), spec.worker)?;
        let gemm = gemm::Gemm::open(&mut memory.device, spec)?;
        Ok(Self { memory, workers, gemm, dnn: dnn::Dnn::new(spec), is_gemm: true })
    }
}

impl Backend for Cuda {
    fn describe(&self) -> String {
        format!("{}, cuBLAS {}", self.memory.device.description, self.gemm.version())
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        let (gpu, shape) = (&mut self.memory.device, products::gemm_shape(case));
        self.is_gemm = shape.is_some();
        match shape {
            Some(shape) => self.gemm.prepare(gpu, case, shape?),
            None => self.dnn.prepare(gpu, case),
        }
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        if self.is_gemm { self.gemm.call(&mut self.memory.device, call) } else { self.dnn.call(call) }
    }

    fn workers(&self) -> Option<usize> {
        Some(self.workers)
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(&mut self.memory)
    }
}
