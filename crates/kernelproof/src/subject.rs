//! The thing under test, as a Rust test names it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use kernelproof_backends::memory::Memory;
use kernelproof_backends::{Backend, Call, Fault, Offer, Spec, Variant};
use kernelproof_ops::{Case, ContractPatch, Outcome};
use kernelproof_runner::{Launch, Repeat, Target};

use crate::kernel::{Kernel, or_panic};

type Open = dyn Fn(usize) -> Result<Box<dyn Backend>, String> + Send + Sync;

/// A [`Kernel`], a backend as `-b` names it (`"blas:libblis.so.4"`), or a [`Backend`] of your own.
#[derive(Clone)]
pub struct Subject {
    pub(crate) name: String,
    spec: Option<Spec>,
    open: Arc<Open>,
}

impl Subject {
    /// `open` runs once in each worker, and never in the test's own process. Its error is the
    /// reason why the backend is unavailable.
    pub fn new<B: Backend + 'static>(name: &str, open: impl Fn() -> Result<B, String> + Send + Sync + 'static) -> Self {
        Self {
            name: name.into(),
            spec: None,
            open: Arc::new(move |_| open().map(|backend| Box::new(Catching(backend)) as _)),
        }
    }

    pub(crate) fn target(&self, launch: Launch, repeat: fn(&Repeat) -> String) -> Target {
        match &self.spec {
            Some(spec) => Target::new(spec, launch),
            None => Target { name: self.name.clone(), launch, contract: ContractPatch::default(), repeat },
        }
    }

    /// Turns this process into a worker, for good.
    pub(crate) fn serve(&self) -> ! {
        let served = kernelproof_runner::serve(|_, number| (self.open)(number));
        std::process::exit(served.map_or(1, |()| 0))
    }
}

impl From<Kernel> for Subject {
    fn from(kernel: Kernel) -> Self {
        Self::new(&kernel.name.clone(), move || Ok(kernel.clone()))
    }
}

impl From<&str> for Subject {
    /// # Panics
    /// If the text names no kind of backend, or an option that it lacks.
    #[track_caller]
    fn from(text: &str) -> Self {
        let spec: Spec = or_panic(text.parse());
        Self { name: text.into(), spec: Some(spec.clone()), open: Arc::new(move |number| spec.clone().open(number)) }
    }
}

/// Makes a panic in a call one result. Its message and place are in what the kernel printed.
struct Catching<B>(B);

impl<B: Backend> Backend for Catching<B> {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        self.0.prepare(case)
    }

    fn select(&mut self, variant: usize) {
        self.0.select(variant);
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        catch_unwind(AssertUnwindSafe(|| self.0.call(call))).unwrap_or_else(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
            Err(Fault::new(
                Outcome::Crash,
                "panicked",
                format!("the kernel panicked: {}", message.unwrap_or("with no message")),
            ))
        })
    }

    fn offers(&self) -> Vec<Offer> {
        self.0.offers()
    }

    fn workers(&self) -> Option<usize> {
        self.0.workers()
    }

    fn memory(&mut self) -> Option<&mut dyn Memory> {
        self.0.memory()
    }
}
