//! Operands that never leave their device: only recipes go there, and only findings come back.

use bytemuck::cast_slice_mut;

use super::device::{Block, Blocks, Device};
use super::program::{Program, Reader};
use super::{Findings, Memory, Placement, Scene};
use crate::fault::Fault;

/// CUDA C++ for every [`Kernel`].
pub const KERNEL_SOURCE: &str = include_str!("kernels.cu");

/// Room for the reports of one case's calls, in 64-bit words.
const REPORT_WORDS: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Expand,
    Inspect,
}

/// A device that can run [`KERNEL_SOURCE`].
pub trait Programmable: Device {
    /// Queues `kernel` on a program and a report, with a row of the grid for each operand and, in
    /// each row, up to `warps` groups of 32 threads.
    fn launch(&mut self, kernel: Kernel, addresses: [usize; 2], operands: usize, warps: usize) -> Result<(), Fault>;

    /// Stalls the queue until a little after [`Programmable::release`], or until it has waited long.
    fn hold(&mut self) -> Result<(), Fault>;

    fn release(&mut self);
}

pub struct ResidentMemory<D> {
    pub device: D,
    blocks: Blocks,
    /// The queue runs in order, so each call's program can replace the last.
    program: Option<Block>,
    reports: Option<Block>,
    /// The launch of the staged call.
    staged: ([usize; 2], usize),
    readers: Vec<Reader>,
    findings: Vec<Findings>,
}

impl<D: Programmable> ResidentMemory<D> {
    pub fn new(device: D) -> Self {
        Self {
            device,
            blocks: Blocks::default(),
            program: None,
            reports: None,
            staged: ([0; 2], 0),
            readers: Vec::new(),
            findings: Vec::new(),
        }
    }

    fn used_words(&self) -> usize {
        self.readers.iter().map(Reader::words).sum()
    }

    /// Brings the queued reports back, and clears their place.
    fn read_reports(&mut self) -> Result<(), Fault> {
        let mut words = vec![0u64; self.used_words()];
        let readers = std::mem::take(&mut self.readers);
        let Some(reports) = self.reports.as_ref().filter(|_| !words.is_empty()) else { return Ok(()) };
        self.device.download(reports.address, cast_slice_mut(&mut words))?;
        let mut rest = &words[..];
        for reader in readers {
            self.findings.push(reader.read(rest.split_off(..reader.words()).expect("each report was read")));
        }
        words.fill(0);
        self.device.upload(reports.address, cast_slice_mut(&mut words))
    }

    /// The address of a block of at least `bytes` in `slot`, and whether that block is new.
    fn ensure(device: &mut D, slot: &mut Option<Block>, bytes: usize) -> Result<(usize, bool), Fault> {
        if let Some(block) = slot.take_if(|block| block.capacity < bytes) {
            device.wait()?;
            device.free(block);
        }
        Ok(match slot {
            Some(block) => (block.address, false),
            None => (slot.insert(device.allocate(bytes.next_power_of_two(), None)?).address, true),
        })
    }
}

impl<D: Programmable> Memory for ResidentMemory<D> {
    fn device_bytes(&mut self) -> Option<f64> {
        Some(self.device.free_bytes())
    }

    fn uses_host(&self) -> bool {
        false
    }

    fn stage(&mut self, scene: &Scene, placement: Placement) -> Result<Vec<usize>, Fault> {
        let sites = self.blocks.place(&mut self.device, scene, placement)?;
        let Program { bytes, tasks, reader } = Program::new(scene, &sites)?;
        if self.used_words() + reader.words() > REPORT_WORDS {
            self.read_reports()?;
        }
        let (reports, is_new) =
            Self::ensure(&mut self.device, &mut self.reports, 8 * reader.words().max(REPORT_WORDS))?;
        if is_new {
            self.device.upload(reports, &vec![0; self.reports.as_ref().map_or(0, |block| block.capacity)])?;
        }
        let program = Self::ensure(&mut self.device, &mut self.program, bytes.len())?.0;
        self.device.upload(program, &bytes)?;
        self.staged = ([program, reports + 8 * self.used_words()], tasks);
        self.readers.push(reader);
        // A kernel on another stream then runs before its data is there. Calls at a guard page go
        // without, since each hold costs time.
        if matches!(placement, Placement::Aligned | Placement::Offset(_)) {
            self.device.hold()?;
        }
        self.device.launch(Kernel::Expand, self.staged.0, sites.len(), tasks)?;
        Ok(sites.iter().map(|site| site.address).collect())
    }

    fn after_call(&mut self) -> Result<(), Fault> {
        self.device.release();
        Ok(())
    }

    fn inspect(&mut self, scene: &Scene) -> Result<(), Fault> {
        self.device.launch(Kernel::Inspect, self.staged.0, scene.operands.len(), self.staged.1)
    }

    fn collect(&mut self) -> Result<Vec<Findings>, Fault> {
        let read = self.read_reports();
        let findings = std::mem::take(&mut self.findings);
        read.map(|()| findings)
    }

    fn trim(&mut self) {
        self.blocks.trim(&mut self.device);
    }
}
