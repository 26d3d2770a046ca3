//! Typed views of a call's operands, for kernels written in Rust.

use std::ops::{Index, IndexMut};

use bytemuck::Pod;
use kernelproof_backends::Call;

/// An operand in guarded host memory. Index it with an array: `a[[i, k]]`.
#[derive(Debug)]
pub struct Tensor<'a, T> {
    /// From the first element to the last, with any gaps between them.
    pub data: &'a mut [T],
    pub shape: &'a [usize],
    /// In elements.
    pub strides: &'a [usize],
}

/// The operands of a call, in the op's order. For mixed types, take them as `u8` and [`Tensor::cast`].
///
/// # Panics
/// If the op has another number of operands, or `T` is neither `u8` nor the size of their elements.
pub fn tensors<'a, T: Pod, const N: usize>(call: &'a mut Call) -> [Tensor<'a, T>; N] {
    let buffers: [_; N] =
        call.buffers().try_into().unwrap_or_else(|all: Vec<_>| panic!("the op has {} operands, not {N}", all.len()));
    buffers.map(|buffer| {
        let operand = buffer.operand;
        assert!(
            [1, operand.dtype.bytes()].contains(&size_of::<T>()),
            "{} holds {}, which is not this size",
            operand.name,
            operand.dtype
        );
        Tensor { data: buffer.bytes, shape: &operand.shape, strides: &operand.strides }.cast()
    })
}

impl<'a> Tensor<'a, u8> {
    pub fn cast<T: Pod>(self) -> Tensor<'a, T> {
        Tensor { data: bytemuck::cast_slice_mut(self.data), shape: self.shape, strides: self.strides }
    }
}

impl<T> Tensor<'_, T> {
    #[inline]
    fn offset<const N: usize>(&self, index: [usize; N]) -> usize {
        let strides: &[usize; N] = self.strides.try_into().expect("an index has one position for each axis");
        (0..N).map(|axis| index[axis] * strides[axis]).sum()
    }
}

impl<T, const N: usize> Index<[usize; N]> for Tensor<'_, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: [usize; N]) -> &T {
        &self.data[self.offset(index)]
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for Tensor<'_, T> {
    #[inline]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        let offset = self.offset(index);
        &mut self.data[offset]
    }
}
