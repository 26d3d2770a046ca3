//! Where operands live. Memory is reached only by expanding and comparing recipes.

mod copied;
mod device;
mod host;
mod layout;
mod lines;
mod order;
mod placed;
mod program;
mod resident;

use kernelproof_numerics::Format;
use kernelproof_ops::{Contract, Operand, Recipe};

pub use copied::CopiedMemory;
pub use device::{Block, Device};
pub use host::{HostMemory, available_host_bytes};
pub use layout::{Placement, footprint, is_dense};
pub use resident::{KERNEL_SOURCE, Kernel, Programmable, ResidentMemory};

use crate::fault::Fault;

/// All that memory needs to know about one call.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    pub operands: &'a [Operand],
    pub recipe: &'a Recipe,
    pub contract: &'a Contract,
    /// Whether to take a digest of the outputs.
    pub digest: bool,
}

impl Scene<'_> {
    /// The format in whose order an operand is compared. That of integers tells all bit patterns apart.
    fn compared_as(&self, operand: usize) -> Format {
        let format = self.operands[operand].dtype.format();
        if self.recipe.bitwise { Format::Int { bytes: format.bytes(), signed: false } } else { format }
    }
}

/// Guarded storage for operands. Steps may only be queued until [`Memory::collect`].
pub trait Memory {
    /// Bytes that operands may take on the device, if there is one.
    fn device_bytes(&mut self) -> Option<f64> {
        None
    }

    /// Whether operands, or copies of them, take the host's memory.
    fn uses_host(&self) -> bool {
        true
    }

    /// Places the operands, fills them, poisons their gaps and margins, and gives their addresses.
    fn stage(&mut self, scene: &Scene, placement: Placement) -> Result<Vec<usize>, Fault>;

    /// Follows each call, and counts as a part of it.
    fn after_call(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    /// Compares what was last staged with what the recipe expects after a call.
    fn inspect(&mut self, scene: &Scene) -> Result<(), Fault>;

    /// Waits, and gives the findings of each inspection since the last time.
    fn collect(&mut self) -> Result<Vec<Findings>, Fault>;

    /// Gives back what a large case took.
    fn trim(&mut self);
}

/// What one call left behind.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub violation: Option<Violation>,
    /// The number of output elements that are not as expected.
    pub wrong: u64,
    /// A few of them, lowest address first.
    pub examples: Vec<Mismatch>,
    /// The first and last wrong index along each axis of the first example's operand.
    pub extent: Vec<[usize; 2]>,
    /// The value at each of the recipe's samples.
    pub samples: Vec<f64>,
    /// Equal for equal output bits, on every kind of memory.
    pub digest: u64,
    /// On a device that keeps time: from the end of filling to the start of inspecting.
    pub device_seconds: f64,
    /// The time of the call as its backend measured it, which stands in for our own.
    pub reported_seconds: Option<f64>,
}

impl Findings {
    pub const MAX_EXAMPLES: usize = 8;
}

/// An access to memory that the kernel had to leave alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    pub operand: usize,
    /// In bytes from the operand's first element.
    pub offset: i64,
    pub write: bool,
}

impl Violation {
    pub fn to_fault(self, operands: &[Operand]) -> Fault {
        let operand = &operands[self.operand];
        let (name, past) = (operand.name, self.offset - operand.span_bytes() as i64);
        let access = if self.write { "write" } else { "read" };
        let (symptom, place) = if self.offset < 0 {
            (
                format!("{access} before the start of {name}"),
                format!("{access} {} bytes before the start of", -self.offset),
            )
        } else if past >= 0 {
            let distance = if past == 0 { "just".into() } else { format!("{past} bytes") };
            (format!("{access} past the end of {name}"), format!("{access} {distance} past the end of"))
        } else {
            let element = self.offset as usize / operand.dtype.bytes();
            match operand.index_at(element) {
                Some(index) => {
                    (format!("input {name} changed"), format!("{} was changed, in input", operand.element_name(&index)))
                }
                None => (
                    format!("write into a gap of {name}"),
                    format!("write into a gap, {element} elements from the start of"),
                ),
            }
        };
        Fault::new(kernelproof_ops::Outcome::Memory, symptom, format!("{place} {}", operand.describe()))
    }
}

/// An output element that is not as expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub operand: usize,
    /// In elements from the operand's first.
    pub offset: usize,
    /// Of each lane.
    pub bits: [u64; 2],
}
