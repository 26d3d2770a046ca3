//! A backend that runs `seeded_cuda/gemm.cu`, compiled with NVRTC for one of its faults.
#![allow(unsafe_code)]

use kernelproof::backend::cuda::{Function, Gpu, open_memory};
use kernelproof::backend::memory::{Memory, ResidentMemory};
use kernelproof::backend::{Backend, Call, Fault, Offer, Variant};
use kernelproof::op::{GemmShape, Transpose};
use kernelproof::{Case, DType};

pub struct Seeded {
    memory: ResidentMemory<Gpu>,
    offer: Offer,
    kernel: Function,
    on_default_stream: bool,
}

impl Seeded {
    pub fn open(fault: &str) -> Result<Self, String> {
        let (memory, _) = open_memory(None, 0)?;
        let kernel = memory
            .device
            .compile(include_str!("../seeded_cuda/gemm.cu"), &[&format!("-DFAULT={fault}")], &["gemm"])
            .unwrap()[0];
        let mut offer = Offer::new("gemm", &[DType::F32])?;
        ["transa", "transb", "alpha", "beta"].into_iter().try_for_each(|param| offer.take(param))?;
        Ok(Self { memory, offer, kernel, on_default_stream: fault == "wrong_stream" })
    }
}

impl Backend for Seeded {
    fn describe(&self) -> String {
        self.memory.device.description.clone()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        self.offer.variant(case).map(|variant| vec![variant])
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        let shape = GemmShape::of(call.case).unwrap();
        if shape.m == 0 || shape.n == 0 {
            return Ok(());
        }
        let mut arguments = [shape.m, shape.n, shape.k].map(|size| size as u64).to_vec();
        arguments.extend([shape.alpha, shape.beta].map(|scalar| u64::from((scalar.re as f32).to_bits())));
        for (which, operand) in call.operands.iter().enumerate() {
            let flipped = usize::from(shape.transposes.get(which).is_some_and(|&transpose| transpose != Transpose::No));
            arguments.extend(
                [call.pointer(which) as usize, operand.strides[flipped], operand.strides[1 - flipped]]
                    .map(|word| word as u64),
            );
        }
        let gpu = &self.memory.device;
        let stream = if self.on_default_stream { std::ptr::null_mut() } else { gpu.stream() };
        // SAFETY: these are the kernel's arguments, in its order.
        unsafe {
            gpu.launch_on(
                stream,
                self.kernel,
                [shape.m, shape.n].map(|size| size.div_ceil(16) as u32),
                [16, 16],
                &arguments,
            )
        }
    }

    fn offers(&self) -> Vec<Offer> {
        vec![self.offer.clone()]
    }

    fn workers(&self) -> Option<usize> {
        Some(1)
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        Some(&mut self.memory)
    }
}
