//! An operand's axes, regrouped to the number that a routine takes.

use kernelproof_numerics::DType;
use kernelproof_ops::{Operand, Role};

use crate::fault::Fault;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub dtype: DType,
    pub sizes: Vec<usize>,
    pub strides: Vec<usize>,
}

impl View {
    pub fn of(operand: &Operand) -> Self {
        Self { dtype: operand.dtype, sizes: operand.shape.clone(), strides: operand.strides.clone() }
    }

    pub fn contiguous(dtype: DType, sizes: &[usize]) -> Self {
        Self::of(&Operand::contiguous("", Role::Input, dtype, sizes.into()))
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    /// Bytes from the start of the first element to the end of the last.
    pub fn span_bytes(&self) -> usize {
        let reach = self.sizes.iter().zip(&self.strides).map(|(size, stride)| (size - 1) * stride);
        (1 + reach.sum::<usize>()) * self.dtype.bytes()
    }

    /// With a new axis of size one, whose stride is the one that PyTorch's `unsqueeze` gives.
    pub fn unsqueezed(mut self, axis: usize) -> Self {
        self.strides.insert(axis, self.sizes.get(axis).map_or(1, |size| size * self.strides[axis]));
        self.sizes.insert(axis, 1);
        self
    }

    /// With at least two axes of positions after the batch and the channels.
    pub fn image(self) -> Self {
        if self.rank() < 4 { self.unsqueezed(2).image() } else { self }
    }

    /// With the last two axes exchanged.
    pub fn transposed(mut self) -> Self {
        let last = self.rank() - 1;
        self.sizes.swap(last - 1, last);
        self.strides.swap(last - 1, last);
        self
    }

    /// With one axis for each run of `counts` axes. A run of none gives an axis of size one.
    pub fn merged(&self, counts: &[usize]) -> Result<Self, Fault> {
        let (mut merged, mut end) = (Self { dtype: self.dtype, sizes: Vec::new(), strides: Vec::new() }, self.rank());
        for count in counts.iter().rev() {
            let mut moving = (end - count..end).rev().filter(|&axis| self.sizes[axis] != 1);
            let Some(finest) = moving.next() else {
                (merged, end) = (merged.unsqueezed(0), end - count);
                continue;
            };
            let stride = self.strides[finest];
            let size = moving
                .try_fold(self.sizes[finest], |size, axis| {
                    (self.strides[axis] == size * stride).then_some(size * self.sizes[axis])
                })
                .ok_or_else(|| Fault::unsupported("the routine takes fewer axes, and these strides do not merge"))?;
            merged.sizes.insert(0, size);
            merged.strides.insert(0, stride);
            end -= count;
        }
        Ok(merged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_merge_only_where_one_stride_reaches_them_all() {
        let channels_last = View { dtype: DType::F32, sizes: vec![2, 3, 4, 5], strides: vec![60, 1, 15, 3] };
        let merged = channels_last.merged(&[1, 1, 2, 0]).unwrap();
        assert_eq!((merged.sizes, merged.strides), (vec![2, 3, 20, 1], vec![60, 1, 3, 1]));
        assert!(channels_last.merged(&[1, 3]).is_err());
    }
}
