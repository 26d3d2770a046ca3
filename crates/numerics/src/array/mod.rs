//! Arrays of values with error bounds, over which the formulas of tensor ops are written.
//!
//! With a [`Precision`], each step also works out how far a right kernel's result can be from its
//! own, and the formula is an oracle. Without one it is plain arithmetic in doubles.
//!
//! An infinite bound means that nothing is known. NaN or infinity with a bound of zero is required.

mod functions;
mod layout;
mod product;
mod steps;
mod sums;

use std::borrow::Cow;

pub use product::MoreTerms;

use crate::format::{Float, pow2};
use crate::oracle::Accumulator;

/// The arithmetic that a kernel promises.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precision {
    pub accumulator: Accumulator,
    /// The format to which the result of any step may be rounded.
    pub intermediate: Option<Float>,
    /// Whether the error of functions such as tanh, log, sin and `exp(x) - 1` is relative to 1 where they are smaller.
    pub absolute_functions: bool,
    pub tracks_variance: bool,
}

impl Precision {
    /// The largest relative error of one rounding to nearest.
    fn unit(self) -> f64 {
        pow2(-(self.accumulator.bits as i32))
    }

    /// How many bounds a right result may be off by. Two cover algebraic rewrites of the formula,
    /// and a third covers our own doubles where they are no wider than the kernel's.
    pub fn slack(self) -> f64 {
        if self.accumulator.bits > 32 { 3.0 } else { 2.0 }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Array {
    pub shape: Vec<usize>,
    /// The last axis varies fastest.
    pub value: Vec<f64>,
    /// The worst error of each value, to first order. Empty if all are exact.
    pub bound: Vec<f64>,
    /// The variance of that error on zero-mean data. Empty if it is zero or not tracked.
    pub variance: Vec<f64>,
    pub precision: Option<Precision>,
}

impl Array {
    /// Exact values.
    pub fn new(shape: Vec<usize>, value: Vec<f64>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), value.len());
        Self { shape, value, ..Self::default() }
    }

    /// Exact values under the same precision as these.
    pub fn sibling(&self, shape: Vec<usize>, value: Vec<f64>) -> Self {
        Self { precision: self.precision, ..Self::new(shape, value) }
    }

    /// One number, which a kernel holds rounded to its accumulator.
    pub fn constant(&self, value: f64) -> Self {
        let exact = self.sibling(Vec::new(), vec![value]);
        let is_held = |precision: Precision| {
            let bits = precision.intermediate.map_or(precision.accumulator.bits, |format| format.precision);
            value.to_bits().trailing_zeros() + bits.min(24) >= 53
        };
        if self.precision.is_none_or(is_held) { exact } else { exact.with_charge(self.charge(1.0)) }
    }

    pub fn len(&self) -> usize {
        self.value.len()
    }

    pub fn is_empty(&self) -> bool {
        self.value.is_empty()
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The values alone, for a quantity whose error cancels, such as the shift in a softmax.
    pub fn without_error(self) -> Self {
        Self { bound: Vec::new(), variance: Vec::new(), ..self }
    }

    /// Zeros with these errors, to add to a formula that kernels rearrange.
    pub fn errors_alone(self) -> Self {
        Self { value: vec![0.0; self.len()], ..self }
    }

    /// The same values, but no sum of them is taken to be exact, since a kernel may scale them first.
    pub fn inexact(mut self) -> Self {
        if self.precision.is_some() {
            self.bound.resize(self.len(), 0.0);
        }
        self
    }

    /// Leaves unchecked the elements at which `unknown`, which broadcasts, is not zero.
    pub fn unchecked_where(self, unknown: &Self) -> Self {
        if self.precision.is_none() || unknown.value.iter().all(|&flag| flag == 0.0) {
            return self;
        }
        let mut marked = self.inexact();
        let unknown = unknown.broadcast(&marked.shape);
        for (bound, _) in marked.bound.iter_mut().zip(&unknown.value).filter(|(_, flag)| **flag != 0.0) {
            *bound = f64::INFINITY;
        }
        marked
    }

    fn tracks_variance(&self) -> bool {
        self.precision.is_some_and(|precision| precision.tracks_variance)
    }

    fn or_zeros<'a>(&self, errors: &'a [f64]) -> Cow<'a, [f64]> {
        if errors.is_empty() { vec![0.0; self.len()].into() } else { errors.into() }
    }

    fn bounds(&self) -> Cow<'_, [f64]> {
        self.or_zeros(&self.bound)
    }

    fn variances(&self) -> Cow<'_, [f64]> {
        self.or_zeros(&self.variance)
    }

    pub fn bound_at(&self, position: usize) -> f64 {
        self.bound.get(position).copied().unwrap_or(0.0)
    }
}
