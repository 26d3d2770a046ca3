//! Walking an operand in the order of memory.

use kernelproof_ops::{Axis, Operand, Pattern};

/// How an operand's elements fall into contiguous lines.
pub struct Lines {
    /// The axes that pick a line, with their sizes and strides, coarsest first.
    pub outer: Vec<(usize, usize, usize)>,
    /// The axis along a line, if any has stride one.
    pub inner: Option<usize>,
    pub len: usize,
    pub has_gaps: bool,
}

/// Offsets are in elements from the operand's first.
#[derive(Clone, Copy)]
pub struct Line {
    pub offset: usize,
    /// Its place in the pattern's pool.
    pub base: usize,
    /// The offset of an earlier line with the same contents.
    pub twin: Option<usize>,
}

impl Lines {
    pub fn new(operand: &Operand) -> Self {
        let mut axes = operand.axes_in_memory_order();
        let inner = axes.pop_if(|axis| operand.strides[*axis] == 1);
        let len = if operand.is_empty() { 0 } else { inner.map_or(1, |axis| operand.shape[axis]) };
        let elements: usize = axes.iter().map(|&axis| operand.shape[axis]).product();
        Self {
            has_gaps: len * elements * operand.dtype.bytes() < operand.span_bytes(),
            outer: axes.into_iter().map(|axis| (axis, operand.shape[axis], operand.strides[axis])).collect(),
            inner,
            len,
        }
    }

    pub fn inner_axis<'a>(&self, pattern: &'a Pattern) -> &'a Axis {
        self.inner.map_or(&Axis::CONSTANT, |axis| &pattern.axes[axis])
    }

    /// What the axes that never move add to every place in the pattern's pool.
    pub fn fixed_offset(&self, pattern: &Pattern) -> usize {
        let moves = |axis: usize| self.inner == Some(axis) || self.outer.iter().any(|outer| outer.0 == axis);
        (0..pattern.axes.len()).filter(|&axis| !moves(axis)).map(|axis| pattern.axes[axis].offset(0)).sum()
    }

    /// A short cycle along a short line as a table, which beats several tiny copies.
    pub fn listed(&self, axis: &Axis) -> Option<Axis> {
        match *axis {
            Axis::Cycle { period, step } if period > 1 && period < self.len && self.len <= 64 => {
                let mut offsets = (0..period as u32).map(|position| position * step as u32).cycle();
                Some(Axis::Table((0..self.len).map(|_| offsets.next().unwrap_or_default()).collect()))
            }
            _ => None,
        }
    }

    /// Visits each line in order of address.
    #[inline(always)]
    pub fn for_each(&self, pattern: &Pattern, mut visit: impl FnMut(Line)) {
        if self.len == 0 {
            return;
        }
        let fixed = self.fixed_offset(pattern);
        let (finest, coarse) =
            self.outer.split_last().map_or((None, &[][..]), |(finest, coarse)| (Some(finest), coarse));
        let (along, size, stride) =
            finest.map_or((&Axis::CONSTANT, 1, 0), |&(axis, size, stride)| (&pattern.axes[axis], size, stride));
        for sheet in 0..coarse.iter().map(|outer| outer.1).product() {
            let (mut rest, mut offset, mut base) = (sheet, 0, fixed);
            for &(axis, size, stride) in coarse.iter().rev() {
                offset += rest % size * stride;
                base += pattern.axes[axis].offset(rest % size);
                rest /= size;
            }
            // Counting the phase saves a division for each line.
            let period = if let Axis::Cycle { period, .. } = *along { period } else { size };
            let mut phase = 0;
            for position in 0..size {
                let twin = position.checked_sub(period).map(|earlier| offset + earlier * stride);
                visit(Line { offset: offset + position * stride, base: base + along.offset(phase), twin });
                phase = if phase + 1 == period { 0 } else { phase + 1 };
            }
        }
    }
}
