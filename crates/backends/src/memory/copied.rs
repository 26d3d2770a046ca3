//! Operands on a device that can only copy: they are filled and compared on the host.

use std::ops::Range;

use super::device::{Blocks, Device, Site};
use super::layout::touched_ranges;
use super::{Findings, HostMemory, Memory, Placement, Scene};
use crate::fault::Fault;

pub struct CopiedMemory<D> {
    pub device: D,
    blocks: Blocks,
    sites: Vec<Site>,
    staging: HostMemory,
}

impl<D: Device> CopiedMemory<D> {
    pub fn new(device: D) -> Self {
        Self { device, blocks: Blocks::default(), sites: Vec::new(), staging: HostMemory::default() }
    }

    /// Calls `copy` for each piece of each operand with its margins: its address on the device and
    /// its bytes on the host.
    fn for_each_piece(
        &mut self,
        scene: &Scene,
        copy: impl Fn(&mut D, usize, &mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for (index, (operand, site)) in scene.operands.iter().zip(&self.sites).enumerate() {
            let (arena, start) = self.staging.staged(index);
            let (least, most) = (start.saturating_sub(site.before), arena.len().min(start + site.after));
            for Range { start: from, end: to } in touched_ranges(operand, start) {
                let from = from.max(least);
                copy(&mut self.device, site.address + from - start, &mut arena[from..to.min(most)])?;
            }
        }
        Ok(())
    }
}

impl<D: Device> Memory for CopiedMemory<D> {
    fn device_bytes(&mut self) -> Option<f64> {
        Some(self.device.free_bytes())
    }

    fn stage(&mut self, scene: &Scene, placement: Placement) -> Result<Vec<usize>, Fault> {
        self.sites = self.blocks.place(&mut self.device, scene, placement)?;
        self.staging.stage(scene, Placement::Aligned)?;
        self.for_each_piece(scene, |device, address, bytes| device.upload(address, bytes))?;
        Ok(self.sites.iter().map(|site| site.address).collect())
    }

    fn after_call(&mut self) -> Result<(), Fault> {
        self.device.wait()
    }

    fn inspect(&mut self, scene: &Scene) -> Result<(), Fault> {
        self.for_each_piece(scene, D::download)?;
        self.staging.inspect(scene)
    }

    fn collect(&mut self) -> Result<Vec<Findings>, Fault> {
        self.staging.collect()
    }

    fn trim(&mut self) {
        self.blocks.trim(&mut self.device);
        self.staging.trim();
    }
}
