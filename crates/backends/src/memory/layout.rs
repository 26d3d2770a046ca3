//! Where in its arena an operand goes, and how much around it is poisoned.

use std::ops::Range;

use kernelproof_ops::{Contract, Operand};

/// Poisoned bytes on either side of an operand, where no guard page is nearer.
pub const MARGIN: usize = 256;
/// Longer gaps are poisoned only at their ends, so that huge strides touch few pages.
pub const MAX_WHOLE_GAP: usize = 64 << 10;
/// Room in an arena besides the operand, for any placement.
pub const SLACK: usize = 4096;
/// Arenas up to this size are kept between cases.
pub const KEPT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Each operand ends at an inaccessible page.
    End,
    /// Each operand starts right after one.
    Start,
    /// Each operand is aligned for any vector.
    Aligned,
    /// Each operand is off that alignment by the number of elements in its four bits of this.
    Offset(u64),
}

impl Placement {
    /// Bytes from the start of an arena of `capacity` to the operand, which is number `index`.
    pub fn start(self, capacity: usize, index: usize, operand: &Operand, contract: &Contract) -> usize {
        let alignment = contract.alignment.max(operand.dtype.bytes());
        match self {
            Self::End => (capacity - operand.span_bytes() - contract.over_read) / alignment * alignment,
            Self::Start => 0,
            Self::Aligned => SLACK / 4,
            Self::Offset(bits) => {
                SLACK / 4 + (bits.rotate_right(4 * index as u32) as usize % 16 * alignment) % (SLACK / 4)
            }
        }
    }
}

/// The parts of a gap of `len` elements that are poisoned: a count from its start and one from its end.
#[inline]
pub fn poisoned_ends(len: usize, element_bytes: usize) -> (usize, usize) {
    if len * element_bytes <= MAX_WHOLE_GAP { (len, 0) } else { (SLACK / element_bytes, SLACK / element_bytes) }
}

/// The bytes that an operand touches, which is less than its span if it has long gaps.
pub fn footprint(operand: &Operand) -> f64 {
    if operand.is_empty() {
        return 0.0;
    }
    let element = operand.dtype.bytes() as f64;
    let (mut touched, mut span) = (element, element);
    for axis in operand.axes_in_memory_order().into_iter().rev() {
        let (steps, stride) = ((operand.shape[axis] - 1) as f64, operand.strides[axis] as f64 * element);
        let gap = if stride - span <= MAX_WHOLE_GAP as f64 { stride - span } else { 4.0 * SLACK as f64 };
        touched += steps * (touched + gap);
        span += steps * stride;
    }
    touched
}

/// Whether most of an operand's span is touched, or the span is too small to matter.
pub fn is_dense(operand: &Operand) -> bool {
    operand.span_bytes() <= KEPT_BYTES / 2 || 2.0 * footprint(operand) >= operand.span_bytes() as f64
}

/// Byte ranges that cover all that is touched, for an operand that starts at `start`.
pub fn touched_ranges(operand: &Operand, start: usize) -> Vec<Range<usize>> {
    let (element, mut axes) = (operand.dtype.bytes(), operand.axes_in_memory_order());
    let (mut pieces, mut piece_bytes) = (vec![start], if operand.is_empty() { 0 } else { element });
    while !operand.is_empty()
        && let Some(axis) = axes.pop()
    {
        let (size, stride) = (operand.shape[axis], operand.strides[axis] * element);
        if pieces.len() == 1 && stride - piece_bytes <= MAX_WHOLE_GAP {
            piece_bytes += (size - 1) * stride;
        } else {
            pieces = (0..size).flat_map(|position| pieces.iter().map(move |piece| piece + position * stride)).collect();
        }
    }
    // Between pieces of different axes, a gap may still be short enough to be poisoned whole.
    let reach = if pieces.len() == 1 { MARGIN } else { MAX_WHOLE_GAP };
    pieces.into_iter().map(|piece| piece.saturating_sub(reach)..piece + piece_bytes + reach).collect()
}
