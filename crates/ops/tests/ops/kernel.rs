//! A simulated gemm that is exactly as precise as a contract says. It shares no code with the formula.

use kernelproof_numerics::{Float, Format, exponent, pow2};
use kernelproof_ops::{Algorithm, Contract, GemmShape, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// First term to last, each product rounded.
    Sequential,
    /// Last term to first, with fused multiply-adds.
    Reversed,
    /// As Netlib: alpha goes into B, and each term is added to the scaled C.
    Axpy,
    Pairwise,
    /// Four interleaved sums, each passing through the intermediate format.
    SplitK,
    /// As a matrix unit: blocks of eight exact products, aligned to the largest if it truncates.
    Blocks,
}

pub const ORDERS: [Order; 6] =
    [Order::Sequential, Order::Reversed, Order::Axpy, Order::Pairwise, Order::SplitK, Order::Blocks];

/// Faults that no contract describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    DropsTerm(usize),
    TruncatesOutput,
    /// Rounds to one more bit first.
    RoundsOutputTwice,
    TiesAwayFromZero,
    SaturatesPairsTo16Bits,
    SumsIntegersAsFloats,
}

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub contract: Contract,
    pub order: Order,
    pub flaw: Option<Flaw>,
}

/// `x` with `bits` significant bits, and no step finer than that of `2^min_exponent`.
fn quantise(x: f64, bits: u32, min_exponent: i32, to_integer: impl Fn(f64) -> f64) -> f64 {
    if bits >= 53 || !x.is_finite() {
        return x;
    }
    let step = pow2(exponent(x).max(min_exponent) + 1 - bits as i32);
    to_integer(x / step) * step
}

fn flush(x: f64, format: Float, flushes: bool) -> f64 {
    if flushes && x.abs() < format.min_normal() { 0.0 } else { x }
}

/// Floating-point operations of any width, in the range of the compute type.
#[derive(Clone, Copy)]
struct Unit {
    bits: u32,
    truncates: bool,
    flushes: bool,
    range: Float,
}

impl Unit {
    /// Rounds `high + low` once: a last bit made odd stands for whatever lies below it.
    fn round(self, high: f64, low: f64) -> f64 {
        let is_inexact = self.bits < 52 && low != 0.0 && low.is_finite() && high.to_bits() & 1 == 0;
        let odd = match (is_inexact, low > 0.0) {
            (false, _) => high,
            (true, true) => high.next_up(),
            (true, false) => high.next_down(),
        };
        let to_integer = |x: f64| if self.truncates { x.trunc() } else { x.round_ties_even() };
        let rounded = flush(quantise(odd, self.bits, self.range.min_exponent, to_integer), self.range, self.flushes);
        if rounded.abs() > self.range.max() { rounded * f64::INFINITY } else { rounded }
    }

    fn add(self, x: f64, y: f64) -> f64 {
        let sum = x + y;
        let part = sum - x;
        self.round(sum, (x - (sum - part)) + (y - part))
    }

    fn mul(self, x: f64, y: f64) -> f64 {
        self.round(x * y, x.mul_add(y, -(x * y)))
    }

    fn fma(self, x: f64, y: f64, sum: f64) -> f64 {
        if self.bits == 53 { self.round(x.mul_add(y, sum), 0.0) } else { self.add(x * y, sum) }
    }

    fn scale(self, by: Scalar, z: Scalar) -> Scalar {
        if by.im == 0.0 {
            return Scalar::new(self.mul(by.re, z.re), self.mul(by.re, z.im));
        }
        Scalar::new(
            self.add(self.mul(by.re, z.re), -self.mul(by.im, z.im)),
            self.add(self.mul(by.re, z.im), self.mul(by.im, z.re)),
        )
    }

    fn pairwise(self, terms: &[(f64, f64)]) -> f64 {
        match terms {
            [] => 0.0,
            &[(x, y)] => self.mul(x, y),
            _ => {
                let (left, right) = terms.split_at(terms.len() / 2);
                self.add(self.pairwise(left), self.pairwise(right))
            }
        }
    }

    fn block(self, sum: f64, terms: &[(f64, f64)]) -> f64 {
        let addends = || terms.iter().map(|(x, y)| x * y).chain([sum]);
        let largest = addends().map(exponent).max().unwrap();
        let aligned = |term| if self.truncates { quantise(term, self.bits, largest, f64::trunc) } else { term };
        self.round(addends().map(aligned).sum(), 0.0)
    }
}

impl Kernel {
    pub fn new(contract: Contract, order: Order) -> Self {
        Self { contract, order, flaw: None }
    }

    /// One element of the result, from a row of op(A), a column of op(B) and the old element.
    pub fn element(&self, shape: &GemmShape, row: &[Scalar], column: &[Scalar], old: Scalar) -> Scalar {
        let alpha = shape.alpha * shape.scales[0] * shape.scales[1];
        let kept = |&term: &usize| alpha != Scalar::ZERO && self.flaw != Some(Flaw::DropsTerm(term));
        let pairs: Vec<_> = (0..shape.k).filter(kept).map(|term| (row[term], column[term])).collect();
        let old = if shape.beta == Scalar::ZERO { Scalar::ZERO } else { old };
        let (Format::Float(range), Format::Float(out)) = (shape.compute.format(), shape.dtypes[2].format()) else {
            return f64::from(self.integer_element(alpha.re as i32, &pairs, shape.beta.re as i32, old.re as i32))
                .into();
        };
        let Contract { accumulator_bits: bits, truncates, flushes_subnormals: flushes, .. } = self.contract;
        // No format has more bits than f16 and as little range.
        let range = if bits > range.precision && range == Float::F16 { Float::F32 } else { range };
        let unit = Unit { bits, truncates, flushes, range };
        let old = unit.scale(shape.beta, Scalar::new(flush(old.re, out, flushes), flush(old.im, out, flushes)));
        let result = self.float_element(unit, shape.compute.is_complex(), alpha, &pairs, old);
        Scalar::new(self.store(result.re, out), self.store(result.im, out))
    }

    /// An input as the multiplier sees it. As in tf32, low bits are lost from subnormals too.
    pub fn load(&self, x: f64, format: Format) -> f64 {
        let Format::Float(float) = format else { return x };
        let x = flush(x, float, self.contract.flushes_subnormals);
        quantise(x, self.contract.input_bits, float.min_exponent, f64::round_ties_even)
    }

    fn store(&self, x: f64, format: Float) -> f64 {
        let (bits, least) = (self.contract.output_bits.min(format.precision), format.min_exponent);
        let nearest = |x, bits| quantise(x, bits, least, f64::round_ties_even);
        let rounded = match self.flaw {
            Some(Flaw::TruncatesOutput) => quantise(x, bits, least, f64::trunc),
            Some(Flaw::TiesAwayFromZero) => quantise(x, bits, least, f64::round),
            Some(Flaw::RoundsOutputTwice) => nearest(nearest(x, bits + 1), bits),
            _ => nearest(x, bits),
        };
        // Conversions to 8 bits saturate on some hardware.
        let saturates = format.bytes == 1 && self.order == Order::Blocks;
        let rounded = if saturates { rounded.clamp(-format.max(), format.max()) } else { rounded };
        Format::Float(format).round(flush(rounded, format, self.contract.flushes_subnormals))
    }

    fn float_element(
        &self,
        unit: Unit,
        complex: bool,
        alpha: Scalar,
        pairs: &[(Scalar, Scalar)],
        old: Scalar,
    ) -> Scalar {
        let three_m = complex && self.contract.algorithm == Algorithm::ThreeM;
        let folds = self.order == Order::Axpy && !three_m;
        let pairs: Vec<_> = pairs.iter().map(|&(a, b)| (a, if folds { unit.scale(alpha, b) } else { b })).collect();
        let start = if folds { old } else { Scalar::ZERO };
        let dot = |terms: Vec<(f64, f64)>, start| self.dot(unit, &terms, start);
        let real_dot =
            |part: &dyn Fn(Scalar) -> f64, start| dot(pairs.iter().map(|&(a, b)| (part(a), part(b))).collect(), start);
        let sum = if three_m {
            let (re, im) = (real_dot(&|z| z.re, 0.0), real_dot(&|z| z.im, 0.0));
            let both = real_dot(&|z| unit.add(z.re, z.im), 0.0);
            Scalar::new(unit.add(re, -im), unit.add(unit.add(both, -re), -im))
        } else if complex {
            Scalar::new(
                dot(pairs.iter().flat_map(|(a, b)| [(a.re, b.re), (-a.im, b.im)]).collect(), start.re),
                dot(pairs.iter().flat_map(|(a, b)| [(a.re, b.im), (a.im, b.re)]).collect(), start.im),
            )
        } else {
            real_dot(&|z| z.re, start.re).into()
        };
        if folds {
            return sum;
        }
        let scaled = unit.scale(alpha, sum);
        Scalar::new(unit.add(scaled.re, old.re), unit.add(scaled.im, old.im))
    }

    fn dot(&self, unit: Unit, terms: &[(f64, f64)], start: f64) -> f64 {
        let fused = |sum, &(x, y): &(f64, f64)| unit.fma(x, y, sum);
        match self.order {
            Order::Sequential | Order::Axpy => terms.iter().fold(start, |sum, &(x, y)| unit.add(sum, unit.mul(x, y))),
            Order::Reversed => terms.iter().rev().fold(start, fused),
            Order::Pairwise => unit.pairwise(terms),
            Order::SplitK => {
                let narrow = Unit { bits: unit.bits.min(self.contract.intermediate_bits), ..unit };
                let partial = |first| narrow.round(terms.iter().skip(first).step_by(4).fold(0.0, fused), 0.0);
                (0..4).map(partial).fold(start, |sum, partial| unit.add(sum, partial))
            }
            Order::Blocks if unit.bits == 53 => terms.iter().fold(start, fused),
            Order::Blocks => terms.chunks(8).fold(start, |sum, block| unit.block(sum, block)),
        }
    }

    fn integer_element(&self, alpha: i32, pairs: &[(Scalar, Scalar)], beta: i32, old: i32) -> i32 {
        let products: Vec<i32> = pairs.iter().map(|(a, b)| a.re as i32 * b.re as i32).collect();
        let sum = match self.flaw {
            Some(Flaw::SaturatesPairsTo16Bits) => {
                products.chunks(2).map(|pair| pair.iter().sum::<i32>().clamp(-32768, 32767)).sum()
            }
            Some(Flaw::SumsIntegersAsFloats) => products.iter().map(|&term| term as f32).sum::<f32>() as i32,
            _ => products.into_iter().fold(0, i32::wrapping_add),
        };
        alpha.wrapping_mul(sum).wrapping_add(beta.wrapping_mul(old))
    }
}
