//! A backend joined to its memory: fill, call, inspect.

use kernelproof_ops::Case;

use crate::backend::{Backend, Call};
use crate::fault::Fault;
use crate::memory::{HostMemory, Memory, Placement, Scene};

/// How a call is made, apart from its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conditions {
    pub variant: usize,
    pub entry: usize,
    pub placement: Placement,
}

pub struct Rig {
    backend: Box<dyn Backend>,
    host: HostMemory,
}

impl Rig {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self { backend, host: HostMemory::default() }
    }

    pub fn backend(&mut self) -> &mut dyn Backend {
        &mut *self.backend
    }

    pub fn memory(&mut self) -> &mut dyn Memory {
        self.backend.memory().unwrap_or(&mut self.host)
    }

    /// Makes one call, whose findings [`Memory::collect`] gives later. `timed` runs the kernel.
    pub fn submit(
        &mut self,
        case: &Case,
        scene: &Scene,
        Conditions { variant, entry, placement }: Conditions,
        timed: impl FnOnce(&mut dyn FnMut() -> Result<(), Fault>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.backend.select(variant);
        let addresses = self.memory().stage(scene, placement)?;
        let on_host = self.backend.memory().is_none();
        let mut call = Call { case, operands: scene.operands, variant, entry, addresses: &addresses, on_host };
        let called = timed(&mut || self.backend.call(&mut call).and(self.memory().after_call()));
        // A call that fails may have strayed first, and that matters more.
        let inspected = self.memory().inspect(scene);
        called.and(inspected)
    }
}
