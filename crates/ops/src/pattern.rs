//! Compact, index-addressable operand contents.
//!
//! Element `(i, j, ...)` is `pool[offset₀(i) + offset₁(j) + ...]`. The pool is small and already in
//! the operand's format, so host and device expand any fill with the same copying code.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use kernelproof_numerics::{DType, Lane, with_lane};

use crate::operand::{Operand, Role};
use crate::param::Scalar;

/// Encoded elements.
#[derive(Clone, Debug)]
pub struct Pool {
    dtype: DType,
    len: usize,
    /// Words, so that the bytes are aligned for every type.
    words: Vec<u64>,
}

impl Pool {
    fn zeroed(dtype: DType, len: usize) -> Self {
        Self { dtype, len, words: vec![0; (len * dtype.bytes()).div_ceil(8)] }
    }

    /// Rounds values to `dtype`, given as one slice for each lane of that type.
    pub fn encode(dtype: DType, lanes: &[impl AsRef<[f64]>]) -> Self {
        assert_eq!(lanes.len(), dtype.lanes());
        let mut pool = Self::zeroed(dtype, lanes[0].as_ref().len());
        let format = dtype.format();
        for (lane, values) in lanes.iter().enumerate().filter(|(_, values)| !values.as_ref().is_empty()) {
            let stored = &mut cast_slice_mut(&mut pool.words)[lane * format.bytes()..];
            format.encode_into(values.as_ref(), stored, lanes.len());
        }
        pool
    }

    pub fn of_one(dtype: DType, value: Scalar) -> Self {
        Self::encode(dtype, &[[value.re], [value.im]][..dtype.lanes()])
    }

    /// `len` elements of the value that goes where nothing may be read.
    pub fn poison(dtype: DType, len: usize) -> Self {
        let mut pool = Self::zeroed(dtype, len);
        let format = dtype.format();
        with_lane!(format.bytes(), L => cast_slice_mut(&mut pool.words).fill(L::from_bits(format.poison_bits())));
        pool
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &cast_slice(&self.words)[..self.len * self.dtype.bytes()]
    }

    pub fn value(&self, position: usize) -> Scalar {
        let (format, lanes) = (self.dtype.format(), self.dtype.lanes());
        let lane = |lane| format.decode(format.bits_at(self.bytes(), position * lanes + lane));
        Scalar::new(lane(0), if lanes == 2 { lane(1) } else { 0.0 })
    }
}

/// How a position along one axis moves through the pool.
#[derive(Clone, Debug)]
pub enum Axis {
    /// `(position % period) * step`
    Cycle { period: usize, step: usize },
    /// One offset for each position.
    Table(Arc<[u32]>),
}

impl Axis {
    /// An axis along which nothing changes.
    pub const CONSTANT: Self = Self::Cycle { period: 1, step: 0 };

    #[inline]
    pub fn offset(&self, position: usize) -> usize {
        match self {
            &Self::Cycle { period, step } if position < period => position * step,
            &Self::Cycle { period, step } => position % period * step,
            Self::Table(offsets) => offsets[position] as usize,
        }
    }
}

/// The contents of one operand, with an [`Axis`] for each of its dimensions.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub pool: Pool,
    pub axes: Vec<Axis>,
}

impl Pattern {
    /// Real values for every element of `shape`, the last axis varying fastest.
    pub fn dense(dtype: DType, shape: &[usize], values: &[f64]) -> Self {
        let strides = Operand::contiguous("", Role::Input, dtype, shape.into()).strides;
        let axes = shape.iter().zip(strides).map(|(&size, step)| Axis::Cycle { period: size.max(1), step }).collect();
        Self { pool: Pool::encode(dtype, &[values]), axes }
    }

    /// Poison in every element.
    pub fn poison(dtype: DType, rank: usize) -> Self {
        Self { pool: Pool::poison(dtype, 1), axes: vec![Axis::CONSTANT; rank] }
    }

    /// Where the element at `index` lies in the pool.
    pub fn position(&self, index: &[usize]) -> usize {
        self.axes.iter().zip(index).map(|(axis, &position)| axis.offset(position)).sum()
    }

    pub fn value(&self, index: &[usize]) -> Scalar {
        self.pool.value(self.position(index))
    }
}
