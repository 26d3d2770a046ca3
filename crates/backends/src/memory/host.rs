//! Operands in the host's memory, each in a reusable arena between inaccessible pages.

use kernelproof_ops::{Operand, Outcome};
use sysinfo::{MemoryRefreshKind, System};

use super::layout::{KEPT_BYTES, SLACK, is_dense};
use super::placed::Placed;
use super::{Findings, Memory, Placement, Scene, Violation};
use crate::fault::Fault;
use crate::platform::{Arena, take_trap};

/// The memory that this process can still take without swapping or being killed.
pub fn available_host_bytes() -> f64 {
    let Ok(mut system) = System::new() else { return f64::INFINITY };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // A control group counts the page cache as used, though it gives way.
    let in_group = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(in_group) as f64
}

/// Evaluates `$body` with `$element` holding an element of `$dtype` and `$lane` one of its lanes.
macro_rules! with_element {
    ($dtype:expr, $element:ident, $lane:ident => $body:expr) => {
        with_element!($dtype, $element, $lane => $body; (1, 1) u8, u8; (2, 1) u16, u16; (4, 1) u32, u32; (8, 1) u64, u64; (8, 2) u64, u32; _ [u64; 2], u64)
    };
    ($dtype:expr, $element:ident, $lane:ident => $body:expr $(; $size:tt $element_type:ty, $lane_type:ty)*) => {
        match ($dtype.bytes(), $dtype.lanes()) {
            $($size => {
                type $element = $element_type;
                #[allow(dead_code)]
                type $lane = $lane_type;
                $body
            })*
        }
    };
}

#[derive(Default)]
pub struct HostMemory {
    arenas: Vec<Option<Arena>>,
    /// Where each staged operand starts in its arena, in bytes.
    starts: Vec<usize>,
    /// A copy of each small input with its margins, which is quicker to compare than its pattern.
    copies: Vec<Vec<u8>>,
    findings: Vec<Findings>,
}

impl HostMemory {
    /// A staged operand's arena, and where in it the operand starts.
    pub(super) fn staged(&mut self, operand: usize) -> (&mut [u8], usize) {
        (self.arenas[operand].as_mut().expect("the operand was staged").bytes(), self.starts[operand])
    }

    fn arena_for(&mut self, index: usize, operand: &Operand) -> Result<&mut Arena, Fault> {
        let needed = operand.span_bytes().saturating_add(SLACK);
        if self.arenas.len() <= index {
            self.arenas.resize_with(index + 1, || None);
        }
        let slot = &mut self.arenas[index];
        if slot.as_ref().is_none_or(|arena| arena.capacity() < needed) {
            *slot = None;
            let capacity = if needed <= KEPT_BYTES { needed.next_power_of_two().max(1 << 18) } else { needed };

            *slot = Some(Arena::new(capacity, is_dense(operand)).map_err(|error| {
                let detail = format!("cannot map {needed} bytes of address space for {}: {error}", operand.name);
                Fault::new(Outcome::Skipped, "too large for the address space", detail)
            })?);
        }
        Ok(slot.as_mut().expect("just made"))
    }
}

impl Memory for HostMemory {
    fn stage(&mut self, scene: &Scene, placement: Placement) -> Result<Vec<usize>, Fault> {
        self.starts.clear();
        self.copies.resize_with(scene.operands.len(), Vec::new);
        let mut addresses = Vec::with_capacity(scene.operands.len());
        for (index, (operand, pattern)) in scene.operands.iter().zip(&scene.recipe.before).enumerate() {
            let mut copy = std::mem::take(&mut self.copies[index]);
            let arena = self.arena_for(index, operand)?;
            let start = placement.start(arena.capacity(), index, operand, scene.contract);
            with_element!(operand.dtype, E, L => {
                let mut placed = Placed::<E>::new(operand, arena.bytes(), start);
                placed.expand(pattern);
                copy.clear();
                copy.extend_from_slice(placed.small_region().filter(|_| !operand.is_output()).unwrap_or_default());
            });
            addresses.push(arena.watch(index, start));
            self.starts.push(start);
            self.copies[index] = copy;
        }
        Ok(addresses)
    }

    fn inspect(&mut self, scene: &Scene) -> Result<(), Fault> {
        let mut findings = Findings { violation: take_trap(), ..Findings::default() };
        let trapped = findings.violation.is_some();
        for (index, (operand, arena)) in scene.operands.iter().zip(self.arenas.iter_mut().flatten()).enumerate() {
            if trapped {
                arena.restore_guards();
            }
            let pattern = &scene.recipe.before[index];
            with_element!(operand.dtype, E, L => {
                let placed = Placed::<E>::new(operand, arena.bytes(), self.starts[index]);
                if findings.violation.is_none() && (operand.is_output() || placed.small_region() != Some(&self.copies[index])) {
                    findings.violation = placed.first_change(pattern).map(|offset| Violation { operand: index, offset, write: true });
                }
                if let Some(expected) = &scene.recipe.after[index] {
                    placed.compare::<L>(index, expected, scene.compared_as(index), &mut findings);
                }
                if scene.digest && operand.is_output() {
                    findings.digest = findings.digest.wrapping_add(placed.digest::<L>(pattern));
                }
            });
        }
        for samples in scene.recipe.samples.chunk_by(|one, next| one.operand == next.operand) {
            let operand = samples[0].operand;
            let (arena, start) = self.staged(operand);
            let lanes = samples.iter().map(|sample| sample.offset);
            findings.samples.extend(scene.operands[operand].dtype.format().decode_at(&arena[start..], lanes));
        }
        self.findings.push(findings);
        Ok(())
    }

    fn collect(&mut self) -> Result<Vec<Findings>, Fault> {
        Ok(std::mem::take(&mut self.findings))
    }

    fn trim(&mut self) {
        for slot in &mut self.arenas {
            slot.take_if(|arena| arena.capacity() > KEPT_BYTES);
        }
    }
}
