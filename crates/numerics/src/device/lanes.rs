//! Exact steps on doubles, written without branches so that loops over lanes become vector code.

use crate::format::{Float, pow2};

/// Output columns that are summed together.
pub(super) const LANES: usize = 16;

pub(super) type Lanes = [f64; LANES];

/// The larger of two numbers. `f64::max` pays for handling NaN, which cannot occur here.
#[inline(always)]
pub(super) fn larger(x: f64, y: f64) -> f64 {
    if x > y { x } else { y }
}

/// Two to the exponent that `x` is stored with, in a format with this smallest normal number.
///
/// It is zero for zero, infinity and NaN, so that they have no say in how a block is aligned.
#[inline(always)]
pub(super) fn weight(x: f64, min_normal: f64) -> f64 {
    let power = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
    if power > 0.0 && power < f64::INFINITY { larger(power, min_normal) } else { 0.0 }
}

/// The reciprocal of a power of two, without a division.
#[inline(always)]
pub(super) fn reciprocal(power: f64) -> f64 {
    f64::from_bits((2 * 1f64.to_bits()).wrapping_sub(power.to_bits()))
}

/// How the exact sum of a block is stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Register {
    /// Gives the range.
    pub format: Float,
    /// Significand bits, the hidden one included.
    pub bits: u32,
    pub truncates: bool,
}

impl Register {
    /// Unlike IEEE arithmetic, truncation too overflows to infinity, and a zero is always positive.
    #[inline(always)]
    pub fn store(self, sums: &mut Lanes) {
        let (min_normal, max, epsilon) = (self.format.min_normal(), self.format.max(), pow2(1 - self.bits as i32));
        for sum in sums {
            let step = larger(weight(*sum, min_normal), min_normal) * epsilon;
            let steps = *sum * reciprocal(step);
            let stored = if self.truncates { steps.trunc() } else { steps.round_ties_even() } * step;
            *sum = if stored.abs() > max { stored * f64::INFINITY } else { stored + 0.0 };
        }
    }
}
