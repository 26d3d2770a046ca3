//! An operand together with its memory on the host, as a formula sees it.

use crate::operand::Operand;

/// `bytes` runs from the operand's first element to the end of its last.
#[derive(Debug)]
pub struct Buffer<'a> {
    pub operand: &'a Operand,
    pub bytes: &'a mut [u8],
}

impl Buffer<'_> {
    /// Reads elements `step` apart, from `offset` on. `lane` 1 is the imaginary part.
    pub fn read(&self, offset: usize, step: usize, lane: usize, values: &mut [f64]) {
        if !values.is_empty() {
            let (start, step) = self.locate(offset, step, lane);
            self.operand.dtype.format().decode_into(&self.bytes[start..], step, values);
        }
    }

    /// Rounds `values` into elements `step` apart, from `offset` on.
    pub fn write(&mut self, offset: usize, step: usize, lane: usize, values: &[f64]) {
        if !values.is_empty() {
            let (start, step) = self.locate(offset, step, lane);
            self.operand.dtype.format().encode_into(values, &mut self.bytes[start..], step);
        }
    }

    /// The first lane's position in bytes, and the step in lanes.
    fn locate(&self, offset: usize, step: usize, lane: usize) -> (usize, usize) {
        let dtype = self.operand.dtype;
        (offset * dtype.bytes() + lane * dtype.format().bytes(), step.max(1) * dtype.lanes())
    }
}
