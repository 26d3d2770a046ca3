//! A device with memory of its own, and the blocks of it that hold operands.

use std::ops::Range;

use kernelproof_ops::Operand;

use super::layout::{KEPT_BYTES, SLACK, is_dense, touched_ranges};
use super::{Placement, Scene};
use crate::fault::Fault;

/// A range of device memory, aligned to at least 1024 bytes if it is guarded and 256 if not.
#[derive(Debug)]
pub struct Block {
    pub address: usize,
    pub capacity: usize,
    /// Whether the addresses on both sides of it are inaccessible.
    pub guarded: bool,
}

/// Memory and one queue of work, which runs in order.
pub trait Device {
    fn free_bytes(&mut self) -> f64;

    /// At least `bytes`. If `touched` is given, only those ranges will be used, each moved up by at
    /// most the capacity beyond `bytes`.
    fn allocate(&mut self, bytes: usize, touched: Option<&[Range<usize>]>) -> Result<Block, Fault>;

    /// Called only while the queue is empty.
    fn free(&mut self, block: Block);

    /// Queues a copy. `bytes` may change as soon as this returns.
    fn upload(&mut self, address: usize, bytes: &[u8]) -> Result<(), Fault>;

    /// Waits for the queue, then copies.
    fn download(&mut self, address: usize, bytes: &mut [u8]) -> Result<(), Fault>;

    /// Waits for the queue.
    fn wait(&mut self) -> Result<(), Fault>;
}

/// A reusable block for each operand.
#[derive(Debug, Default)]
pub struct Blocks(Vec<Option<Block>>);

/// Where an operand lies on a device.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub address: usize,
    /// Bytes of its block before its first element, and after the start of that.
    pub before: usize,
    pub after: usize,
}

impl Blocks {
    pub fn place(&mut self, device: &mut dyn Device, scene: &Scene, placement: Placement) -> Result<Vec<Site>, Fault> {
        self.0.resize_with(self.0.len().max(scene.operands.len()), || None);
        let place = |(index, (operand, slot)): (usize, (&Operand, &mut Option<Block>))| {
            let needed = operand.span_bytes().saturating_add(SLACK);
            if let Some(block) = slot.take_if(|block| block.capacity < needed) {
                device.wait()?;
                device.free(block);
            }
            let block = match slot {
                Some(block) => block,
                None if needed <= KEPT_BYTES => slot.insert(device.allocate(needed.next_power_of_two(), None)?),
                None => {
                    let touched = (!is_dense(operand) && needed < 1 << 48).then(|| touched_ranges(operand, 0));
                    slot.insert(device.allocate(needed, touched.as_deref())?)
                }
            };
            // With no guard to lean on, poisoned margins on both sides show more.
            let leans = matches!(placement, Placement::End | Placement::Start);
            let placement = if leans && !block.guarded { Placement::Aligned } else { placement };
            let start = placement.start(block.capacity, index, operand, scene.contract);
            Ok(Site { address: block.address + start, before: start, after: block.capacity - start })
        };
        scene.operands.iter().zip(&mut self.0).enumerate().map(place).collect()
    }

    /// Frees the large blocks, which suit only the case that they were made for.
    pub fn trim(&mut self, device: &mut dyn Device) {
        for slot in &mut self.0 {
            if let Some(block) = slot.take_if(|block| block.capacity > KEPT_BYTES)
                && device.wait().is_ok()
            {
                device.free(block);
            }
        }
    }
}
