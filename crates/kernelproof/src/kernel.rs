//! A closure as a kernel.

use std::sync::Arc;

use kernelproof_backends::{Backend, Call, Fault, Offer, Variant};
use kernelproof_numerics::DType;
use kernelproof_ops::Case;

/// A closure that implements an op on host memory, with what it takes.
///
/// Every method panics, naming the mistake, on a declaration that is not valid.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) name: String,
    offer: Offer,
    run: Arc<dyn Fn(&mut Call) + Send + Sync>,
}

#[track_caller]
pub fn or_panic<T>(result: Result<T, impl std::fmt::Display>) -> T {
    match result {
        Ok(value) => value,
        Err(problem) => panic!("{problem}"),
    }
}

impl Kernel {
    /// `run` gets strided operands of every size, with the op's other parameters at their defaults.
    #[track_caller]
    pub fn new(op: &str, dtypes: &[DType], run: impl Fn(&mut Call) + Send + Sync + 'static) -> Self {
        Self { name: op.into(), offer: or_panic(Offer::new(op, dtypes)), run: Arc::new(run) }
    }

    /// Its name in reports and test names. By default it is the op's.
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The parameters that it reads from `call.case`, and so is to be given other values of.
    #[track_caller]
    pub fn takes(mut self, params: &[&str]) -> Self {
        or_panic(params.iter().try_for_each(|name| self.offer.take(name)));
        self
    }

    /// Such as `k % 16 == 0, m <= 1024, batch == none`. Sweeps then pick cases that fit.
    #[track_caller]
    pub fn limits(mut self, limits: &str) -> Self {
        or_panic(self.offer.limit(limits));
        self
    }

    /// It needs contiguous operands, whose last axis varies fastest.
    pub fn contiguous(mut self) -> Self {
        self.offer.contiguous = true;
        self
    }

    /// Declares one fact of its contract, such as `("accumulator_bits", 11)`.
    #[track_caller]
    pub fn contract(mut self, key: &str, value: impl ToString) -> Self {
        or_panic(self.offer.contract.set(key, &value.to_string()));
        self
    }
}

impl Backend for Kernel {
    fn describe(&self) -> String {
        format!("a Rust {} kernel", self.offer.op().name())
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        self.offer.variant(case).map(|variant| vec![variant])
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        (self.run)(call);
        Ok(())
    }

    fn offers(&self) -> Vec<Offer> {
        vec![self.offer.clone()]
    }
}
