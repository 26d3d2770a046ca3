//! `cuda`: cuBLAS and cuBLASLt on an NVIDIA GPU, all loaded at run time.

mod classic;
mod compile;
mod gemm;
mod gpu;
mod lt;

use kernelproof_ops::{Case, GemmShape};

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
            help: "strict is cuBLAS's default without narrow split-k sums; fast is for 8-bit floats",
            values: &["strict", "default", "pedantic", "tf32", "bf16x9", "fast", "all"],
        },
        Setting {
            name: "algo",
            help: "which of cuBLASLt's suggestions, from 0; implies api=lt",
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

struct Cuda {
    memory: ResidentMemory<Gpu>,
    workers: usize,
    gemm: gemm::Gemm,
}

impl Cuda {
    fn open(spec: &Spec) -> Result<Self, String> {
        let (mut memory, workers) = open_memory(spec.option("device"), spec.worker)?;
        Ok(Self { gemm: gemm::Gemm::open(&mut memory.device, spec)?, memory, workers })
    }
}

impl Backend for Cuda {
    fn describe(&self) -> String {
        format!("{}, cuBLAS {}", self.memory.device.description, self.gemm.version())
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        let shape =
            GemmShape::of(case).ok_or_else(|| Fault::unsupported(format!("cuBLAS has no {}", case.op().name())))?;
        self.gemm.prepare(&mut self.memory.device, case, shape)
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        self.gemm.call(&mut self.memory.device, call)
    }

    fn workers(&self) -> Option<usize> {
        Some(self.workers)
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(&mut self.memory)
    }
}
