//! What a backend must provide, and what it is given.

use std::sync::Barrier;

use kernelproof_numerics::Stream;
use kernelproof_ops::{Buffer, Case, Contract, Operand};

use crate::fault::Fault;
use crate::memory::Memory;
use crate::offer::Offer;

/// An adapter to the thing under test. It runs calls and holds no checking logic.
pub trait Backend {
    /// What this is, in one line: a library and its version, or a device.
    fn describe(&self) -> String;

    /// Gets ready for `case` and lists the ways to run it, or gives [`Fault::unsupported`].
    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault>;

    /// Says which variant the next calls are of, for a backend whose memory depends on that.
    fn select(&mut self, _variant: usize) {}

    /// Runs the prepared case once. On a device it may return before the work is done.
    fn call(&mut self, call: &mut Call) -> Result<(), Fault>;

    /// The kernels that it has, if it is a user's own. Sweeps are then fitted to their limits.
    fn offers(&self) -> Vec<Offer> {
        Vec::new()
    }

    /// How many workers suit it, if not one for each core.
    fn workers(&self) -> Option<usize> {
        None
    }

    /// Where operands live. `None` is the host's memory.
    fn memory(&mut self) -> Option<&mut dyn Memory> {
        None
    }
}

/// One way to run a case, such as a math mode or an algorithm. Each gets every fill.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The backend options that select it, such as `algo=3`, then after a space any note on what
    /// really runs. Empty if there is only one.
    pub name: String,
    pub contract: Contract,
    /// Entry points to the same kernel, which take turns. Empty if there is only one.
    pub entries: Vec<&'static str>,
    /// Host memory that a call needs besides its operands, in bytes.
    pub workspace: f64,
    /// Whether a call may compile its kernel first, which must not count as a hang.
    pub compiles: bool,
}

impl Variant {
    /// The one way to run `case`, under the contract of its types.
    pub fn of(case: &Case) -> Self {
        Self {
            name: String::new(),
            contract: case.op().contract(case),
            entries: Vec::new(),
            workspace: 0.0,
            compiles: false,
        }
    }
}

/// One call: a case with its operands in place.
#[derive(Debug)]
pub struct Call<'a> {
    pub case: &'a Case,
    pub operands: &'a [Operand],
    /// Which of the prepared variants to run, and through which of its entry points.
    pub variant: usize,
    pub entry: usize,
    pub(crate) addresses: &'a [usize],
    pub(crate) on_host: bool,
}

impl Call<'_> {
    /// The position of the operand of this name, if the case has one.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.operands.iter().position(|operand| operand.name == name)
    }

    /// The first element of an operand, in the backend's memory.
    pub fn pointer(&self, operand: usize) -> *mut u8 {
        self.addresses[operand] as *mut u8
    }

    /// The first element of one slice along an operand's first axis.
    pub fn slice_pointer(&self, operand: usize, slice: usize) -> *mut u8 {
        let view = &self.operands[operand];
        let step = if view.is_empty() { 0 } else { view.strides[0] * view.dtype.bytes() };
        self.pointer(operand).wrapping_add(slice * step)
    }

    /// A pointer to each slice, in an irregular order that is the same for every operand.
    pub fn pointer_array(&self, operand: usize) -> Vec<*mut u8> {
        let count = self.operands[operand].shape[0];
        let order = Stream::new("pointer array", count as u64).permutation(count);
        order.into_iter().map(|slice| self.slice_pointer(operand, slice as usize)).collect()
    }

    /// Runs `work` for each of `count` slices, all at once from threads of their own.
    pub fn concurrently(&self, count: usize, work: impl Fn(usize) + Sync) {
        let start = Barrier::new(count);
        std::thread::scope(|scope| {
            for slice in 0..count {
                let (start, work) = (&start, &work);
                // Libraries expect the stack of a C thread.
                let thread = std::thread::Builder::new().stack_size(8 << 20);
                let run = move || {
                    start.wait();
                    work(slice);
                };
                thread.spawn_scoped(scope, run).expect("a thread can be started");
            }
        });
    }

    /// Every operand's memory.
    ///
    /// # Panics
    /// If the backend has memory of its own.
    #[allow(unsafe_code)]
    pub fn buffers(&mut self) -> Vec<Buffer<'_>> {
        assert!(self.on_host, "device memory cannot be read in place");
        let buffer = |(index, operand): (usize, _)| Buffer {
            operand,
            // SAFETY: the rig mapped each operand's span, apart from the others, for this call.
            bytes: unsafe { std::slice::from_raw_parts_mut(self.pointer(index), Operand::span_bytes(operand)) },
        };
        self.operands.iter().enumerate().map(buffer).collect()
    }
}
