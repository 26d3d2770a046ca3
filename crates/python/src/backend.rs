//! Python kernels as a [`Backend`]. Each is reached through a `Caller` of the Python package.

use kernelproof_backends::cuda::{Gpu, open_memory};
use kernelproof_backends::memory::{Device, Memory, Programmable, ResidentMemory, is_dense};
use kernelproof_backends::{Backend, Call, Fault, Offer, Spec, Variant};
use kernelproof_ops::{Case, Outcome};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::declaration::Declaration;
use crate::hint::hint;
use crate::tensor::{Tensor, in_frameworks};
use crate::values::values;

/// Each worker imports a framework, which has threads of its own.
const MAX_CPU_WORKERS: usize = 4;
/// More kernels than this are described by their framework alone.
const MAX_NAMED_KERNELS: usize = 12;

struct Kernel {
    name: String,
    caller: Py<PyAny>,
    offer: Offer,
    takes: Vec<String>,
    on_gpu: bool,
    /// Whether its framework runs on streams of its own, and so must find the operands ready.
    has_own_streams: bool,
    /// Why it cannot run on this machine, if so.
    obstacle: Option<String>,
}

impl Kernel {
    fn new(caller: &Bound<'_, PyAny>) -> PyResult<Self> {
        let declaration: Declaration = caller.getattr("declaration")?.extract()?;
        Ok(Self {
            name: caller.getattr("name")?.extract()?,
            caller: caller.clone().unbind(),
            offer: declaration.offer()?,
            on_gpu: declaration.device == "cuda",
            takes: declaration.takes,
            has_own_streams: caller.getattr("has_own_streams")?.extract()?,
            obstacle: None,
        })
    }

    /// Runs one of the caller's methods, and has the caller put what it raises into words.
    fn ask<T>(&self, ask: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<T>) -> Result<T, Fault> {
        Python::attach(|py| {
            let caller = self.caller.bind(py);
            ask(caller).map_err(|error| {
                let words = caller.call_method1("explain", (error.clone_ref(py).into_value(py),));
                match words.and_then(|words| words.extract::<(String, String, String)>()) {
                    Ok((outcome, symptom, detail)) => {
                        let outcome = Outcome::ALL.into_iter().find(|known| known.name() == outcome);
                        Fault::new(outcome.unwrap_or(Outcome::Crash), symptom, detail)
                    }
                    Err(_) => Fault::new(Outcome::Crash, "raised an exception", error.to_string()),
                }
            })
        })
    }
}

struct Kernels {
    kernels: Vec<Kernel>,
    /// With the number of workers that keeps every GPU busy.
    gpu: Option<(ResidentMemory<Gpu>, usize)>,
    description: String,
    /// The kernel of each variant of the prepared case.
    prepared: Vec<usize>,
    uses_gpu: bool,
}

impl Kernels {
    fn open(load: &Bound<'_, PyAny>, spec: &Spec, worker: usize) -> Result<Self, String> {
        let py = load.py();
        let loaded = load.call1((&spec.target, spec.option("kernel"), spec.option("device")));
        let kernels = loaded.and_then(|callers| callers.try_iter()?.map(|caller| Kernel::new(&caller?)).collect());
        let mut kernels: Vec<Kernel> = kernels.map_err(|error| error.value(py).to_string())?;

        let mut gpu = kernels.iter().any(|kernel| kernel.on_gpu).then(|| open_memory(spec.option("device"), worker));
        let (mut lines, is_long) = (Vec::new(), kernels.len() > MAX_NAMED_KERNELS);
        for kernel in &mut kernels {
            let stream = match gpu.as_mut().filter(|_| kernel.on_gpu) {
                None => Ok(None),
                // What the file queued while it loaded is on other streams than ours.
                Some(Ok((ResidentMemory { device, .. }, _))) => {
                    device.wait().map(|()| Some((device.ordinal, device.stream() as usize)))
                }
                Some(Err(reason)) => Err(Fault::unsupported(&*reason)),
            };
            let open = |stream| kernel.ask(|caller| caller.call_method1("open", (stream,))?.extract::<String>());
            match stream.and_then(open) {
                Ok(framework) if is_long => lines.push(format!("kernels for {framework}")),
                Ok(framework) => lines.push(format!("{} ({framework})", kernel.name)),
                Err(fault) => {
                    lines.push(kernel.obstacle.insert(format!("{} cannot run: {}", kernel.name, fault.detail)).clone())
                }
            }
        }
        let gpu = gpu.and_then(Result::ok);
        lines.dedup();
        lines.extend(gpu.iter().map(|(memory, _)| memory.device.description.clone()));
        let description = lines.join("; ");
        if kernels.iter().all(|kernel| kernel.obstacle.is_some()) {
            return Err(description);
        }
        Ok(Self { kernels, gpu, description, prepared: Vec::new(), uses_gpu: false })
    }

    fn variant(&self, kernel: &Kernel, case: &Case) -> Result<Variant, Fault> {
        let variant = kernel.offer.variant(case)?;
        if let Some(obstacle) = &kernel.obstacle {
            return Err(Fault::unsupported(obstacle));
        }
        kernel.ask(|caller| {
            let [plain, types] = values(caller.py(), case, &kernel.takes)?;
            let operands = case
                .operands()
                .into_iter()
                .map(|operand| (operand.name, operand.shape, in_frameworks(operand.dtype).0));
            caller.call_method1("prepare", (plain, types, Vec::from_iter(operands))).map(drop)
        })?;
        let has_others = self.kernels.iter().any(|other| other.name != kernel.name);
        let name = if has_others { format!("kernel={}", kernel.name) } else { String::new() };
        Ok(Variant { name, compiles: true, ..variant })
    }
}

impl Backend for Kernels {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        Offer::choose(self.kernels.iter().map(|kernel| &kernel.offer), case)?;
        let (mut variants, mut refusal) = (Vec::new(), None);
        self.prepared.clear();
        for (index, kernel) in self.kernels.iter().enumerate().filter(|(_, kernel)| kernel.offer.variant(case).is_ok())
        {
            match self.variant(kernel, case) {
                Ok(variant) => {
                    variants.push(variant);
                    self.prepared.push(index);
                }
                Err(fault) => refusal = Some(fault),
            }
        }
        if let Some(refusal) = refusal.filter(|_| variants.is_empty()) {
            return Err(refusal);
        }
        self.select(0);
        Ok(variants)
    }

    fn select(&mut self, variant: usize) {
        self.uses_gpu = self.kernels[self.prepared[variant]].on_gpu;
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        let kernel = &self.kernels[self.prepared[call.variant]];
        let mut gpu = self.gpu.as_mut().filter(|_| kernel.on_gpu).map(|(memory, _)| &mut memory.device);
        let ordinal = gpu.as_ref().map(|gpu| gpu.ordinal);
        let mut drain = || {
            gpu.as_mut().map_or(Ok(()), |gpu| {
                gpu.release();
                gpu.wait()
            })
        };
        if kernel.has_own_streams {
            drain()?;
        }
        let tensor = |(index, operand)| Tensor::new(operand, call.pointer(index), ordinal);
        let tensors: Vec<Tensor> = call.operands.iter().enumerate().map(tensor).collect();
        let called = kernel.ask(|caller| caller.call_method1(intern!(caller.py(), "call"), (tensors,))?.extract());
        let unwritten: Vec<(usize, PyBackedBytes)> = called.or_else(|mut fault: Fault| {
            // A framework's exception may only pass on an error of the device, which says more.
            drain()?;
            // A framework may copy an operand's whole span, as is its right, and the driver then refuses.
            if kernel.on_gpu && !call.operands.iter().all(is_dense) && fault.detail.contains("invalid argument") {
                return Err(Fault::unsupported("CUDA refused an operand with huge gaps, which we leave unmapped"));
            }
            if let Some(hint) = hint(call.case, call.operands).filter(|_| fault.outcome == Outcome::Crash) {
                fault.detail += &format!("\n{hint}");
            }
            Err(fault)
        })?;
        for (operand, bytes) in unwritten {
            match &mut gpu {
                Some(gpu) => gpu.upload(call.pointer(operand) as usize, &bytes)?,
                None => call.buffers()[operand].bytes.copy_from_slice(&bytes),
            }
        }
        Ok(())
    }

    fn offers(&self) -> Vec<Offer> {
        self.kernels.iter().map(|kernel| kernel.offer.clone()).collect()
    }

    fn workers(&self) -> Option<usize> {
        let on_cpu = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CPU_WORKERS);
        Some(self.gpu.as_ref().map_or_else(on_cpu, |&(_, workers)| workers))
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        self.gpu.as_mut().filter(|_| self.uses_gpu).map(|(memory, _)| memory as _)
    }
}

/// Makes this process a worker. `load` gets the backend's target and its `kernel` and `device` options, and gives callers.
#[pyfunction]
pub fn serve(py: Python<'_>, load: Py<PyAny>) -> PyResult<()> {
    let open = |backend: &str, worker| {
        let spec: Spec = backend.parse()?;
        Python::attach(|py| Kernels::open(load.bind(py), &spec, worker)).map(|kernels| Box::new(kernels) as _)
    };
    Ok(py.detach(|| kernelproof_runner::serve(open))?)
}
