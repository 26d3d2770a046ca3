//! Operands: shape, strides and type, with no memory attached.

use kernelproof_numerics::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
    /// An output that is also read.
    InOut,
}

/// A strided view. Elements do not overlap, except along an input's axes of stride zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    pub name: &'static str,
    pub role: Role,
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// In elements.
    pub strides: Vec<usize>,
}

impl Operand {
    /// A contiguous operand whose last axis varies fastest.
    pub fn contiguous(name: &'static str, role: Role, dtype: DType, shape: Vec<usize>) -> Self {
        let mut strides = vec![1usize; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
        }
        Self { name, role, dtype, shape, strides }
    }

    pub fn is_output(&self) -> bool {
        self.role != Role::Input
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The number of elements. Like every size here it saturates instead of overflowing.
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |len, &size| len.saturating_mul(size))
    }

    /// Bytes from the start of the first element to the end of the last.
    #[inline]
    pub fn span_bytes(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        let reach = self.shape.iter().zip(&self.strides).map(|(size, stride)| (size - 1).saturating_mul(*stride));
        reach.fold(1, usize::saturating_add).saturating_mul(self.dtype.bytes())
    }

    /// The axes along which the address changes, largest stride first.
    pub fn axes_in_memory_order(&self) -> Vec<usize> {
        let moves = |&axis: &usize| self.shape[axis] > 1 && self.strides[axis] > 0;
        let mut axes: Vec<usize> = (0..self.shape.len()).filter(moves).collect();
        axes.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis]));
        axes
    }

    /// Whether each axis steps clear of the whole of the finer ones.
    pub fn is_nested(&self) -> bool {
        let mut reach = 1usize;
        self.is_empty()
            || self.axes_in_memory_order().into_iter().rev().all(|axis| {
                let clear = self.strides[axis] >= reach;
                reach = reach.saturating_add((self.shape[axis] - 1).saturating_mul(self.strides[axis]));
                clear
            })
    }

    /// The distance of an element from the first, in elements.
    pub fn offset(&self, index: &[usize]) -> usize {
        index.iter().zip(&self.strides).map(|(position, stride)| position * stride).sum()
    }

    /// The index of the element at `offset`, or `None` if that lies in a gap.
    pub fn index_at(&self, mut offset: usize) -> Option<Vec<usize>> {
        let mut index = vec![0; self.shape.len()];
        for axis in self.axes_in_memory_order() {
            index[axis] = (offset / self.strides[axis]).min(self.shape[axis] - 1);
            offset -= index[axis] * self.strides[axis];
        }
        (offset == 0 && !self.is_empty()).then_some(index)
    }

    /// The distance from the first element to the one that is `number` in the order of indices.
    pub fn nth_offset(&self, mut number: usize) -> usize {
        let along = |(size, stride): (&usize, &usize)| {
            let position = number % size;
            number /= size;
            position * stride
        };
        self.shape.iter().zip(&self.strides).rev().map(along).sum()
    }

    /// Whether it is laid out as [`Operand::contiguous`] would have it.
    pub fn is_contiguous(&self) -> bool {
        self.strides == Self::contiguous(self.name, self.role, self.dtype, self.shape.clone()).strides
    }

    /// Such as `C (2x2, strides 1,2)`.
    pub fn describe(&self) -> String {
        format!("{} ({}, strides {})", self.name, join(&self.shape, "x"), join(&self.strides, ","))
    }

    /// Such as `C[0,3]`.
    pub fn element_name(&self, index: &[usize]) -> String {
        format!("{}[{}]", self.name, join(index, ","))
    }
}

/// The strides of a view, as slicing or transposing a contiguous tensor gives them.
pub(crate) fn view_strides(shape: &[usize], view: &str) -> Vec<usize> {
    let mut order: Vec<usize> = (0..shape.len()).rev().collect();
    match (view, shape.len()) {
        ("transposed", 2..) => order.swap(0, 1),
        ("channels_last", rank @ 3..) => order[..rank - 1].rotate_right(1),
        ("heads_last", rank @ 3..) => order.swap(rank - 3, rank - 2),
        _ => {}
    }
    let (mut strides, mut next) = (vec![0; shape.len()], if view == "stepped" { 2usize } else { 1 });
    for (position, axis) in order.into_iter().enumerate() {
        strides[axis] = next;
        next = next.saturating_mul(shape[axis].max(1));
        match view {
            "padded" => next = next.saturating_add(3),
            // From the third row on, offsets need more than 31 bits.
            "distant" if position == 0 => next = next.max((1 << 30) + 16),
            _ => {}
        }
    }
    strides
}

fn join(numbers: &[usize], separator: &str) -> String {
    numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(separator)
}
