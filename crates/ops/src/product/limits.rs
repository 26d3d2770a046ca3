//! How large and how small a product's data may be under a contract.

use kernelproof_numerics::{Accumulator, Float, exponent, pow2};

use super::Product;
use crate::contract::{Algorithm, Contract};
use crate::param::Scalar;

/// `|re| + |im|`, which bounds both parts of a product with a number of unit parts.
pub fn magnitude(scalar: Scalar) -> f64 {
    scalar.l1_norm()
}

/// Whether multiplying by `scalar` only changes signs, parts and exponents.
fn never_rounds(scalar: Scalar) -> bool {
    let size = magnitude(scalar);
    size == 0.0 || ((scalar.re == 0.0 || scalar.im == 0.0) && size == pow2(exponent(size)))
}

/// The largest power of two that is at most `x`.
pub fn floor_pow2(x: f64) -> f64 {
    pow2(exponent(x))
}

#[derive(Clone, Debug)]
pub struct Limits {
    pub accumulator: Accumulator,
    /// Each factor's storage format, or the accumulator's where that has less range.
    pub inputs: [Float; 2],
    /// Bits that an entry of each factor may use.
    pub input_bits: [u32; 2],
    pub output: Float,
    pub output_bits: u32,
    pub flushes: bool,
    pub finite_only: bool,
    pub three_m: bool,
    /// How far a sum of n products can exceed n times the largest product of two parts: twice if
    /// complex. 3M multiplies sums of two parts (4 times) and then adds such results (twice more).
    pub growth: f64,
    /// The sizes of the scalars. Where a scalar's term is absent, the other's or 1.
    pub alpha: f64,
    pub beta: f64,
    scalars_never_round: bool,
}

impl Limits {
    /// Integer products get the limits of doubles, which hold all their values.
    pub fn new(product: &Product, contract: &Contract) -> Self {
        let three_m = product.lanes() == 2 && contract.algorithm == Algorithm::ThreeM;
        let accumulator = contract.accumulator();
        let float = |part: &super::Part| part.dtype.format().float().unwrap_or(Float::F64);
        let stored = product.factors.each_ref().map(float);
        let beta = if product.accumulates() { magnitude(product.beta) } else { 0.0 };
        let alpha = if product.multiplies() {
            magnitude(product.alpha)
        } else if beta > 0.0 {
            beta
        } else {
            1.0
        };
        Self {
            accumulator,
            inputs: stored.map(|format| {
                if format.exponent_bits > accumulator.range().exponent_bits { accumulator.range() } else { format }
            }),
            input_bits: stored
                .map(|format| format.precision.min(contract.input_bits).min(accumulator.bits) - u32::from(three_m)),
            output: float(&product.out),
            output_bits: product.out.dtype.format().precision().min(contract.output_bits),
            flushes: contract.flushes_subnormals,
            finite_only: contract.finite_only,
            three_m,
            growth: if three_m { 8.0 } else { product.lanes() as f64 },
            alpha,
            beta: if beta > 0.0 { beta } else { alpha },
            scalars_never_round: (never_rounds(product.alpha) || !product.multiplies()) && never_rounds(product.beta),
        }
    }

    /// Every integer up to this is exact in the accumulator.
    pub fn budget(&self) -> f64 {
        pow2(self.accumulator.bits as i32)
    }

    /// The smallest and the largest magnitude that both the accumulator and the output hold well.
    pub fn result_range(&self) -> (f64, f64) {
        let sums = self.accumulator.range();
        (self.output.min_normal().max(sums.min_normal()), self.output.max().min(sums.max()) / 2.0)
    }

    /// The scale at which an old result weighs as much as products of size `unit`.
    fn balanced_scale(&self, unit: f64) -> f64 {
        unit * floor_pow2(self.alpha) / floor_pow2(self.beta)
    }

    /// The power of two that multiplies old results, which are integers up to `largest`.
    pub fn old_scale(&self, unit: f64, largest: f64) -> f64 {
        let (least, most) = self.result_range();
        self.balanced_scale(unit).min(floor_pow2(most / largest)).max(least)
    }

    /// The largest integer that results and old results can be, in steps of `unit`.
    pub fn result_cap(&self, unit: f64) -> f64 {
        self.result_range().1 / (self.alpha * unit).max(self.balanced_scale(unit))
    }

    /// Whether the scalars keep sums exact, if products are multiples of `unit` and old results
    /// are integers up to `largest_old`. Then every term is an integer times `alpha * unit`.
    pub fn is_exact(&self, unit: f64, largest_old: f64) -> bool {
        let (step, sums) = (self.alpha * unit, self.accumulator.range());
        self.scalars_never_round
            && step >= self.result_range().0
            && unit >= sums.min_normal()
            && step.max(unit) * self.budget() <= sums.max()
            && self.result_cap(unit) >= 32.0
            && self.old_scale(unit, largest_old) == self.balanced_scale(unit)
    }
}
