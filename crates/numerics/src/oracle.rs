//! Value-with-bound arithmetic: the true result, and how far from it a right kernel can be.

use crate::arithmetic::{Addend, Arithmetic, Double, ScaledProduct, Values};
use crate::exact::{exact_up_to, granule, largest};
use crate::format::{Float, pow2};
use crate::vectorised;

/// The precision in which a kernel promises to add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accumulator {
    pub bits: u32,
    pub truncates: bool,
}

impl Accumulator {
    /// The largest relative error of one operation.
    pub fn roundoff(self) -> f64 {
        pow2(i32::from(self.truncates) - self.bits as i32)
    }

    /// The most that `roundings` add to the error of a sum of products, over the sum of their magnitudes.
    pub(crate) fn worst(self, roundings: f64) -> f64 {
        roundings * self.roundoff() * if self.truncates { 1.25 } else { 1.0 }
    }

    /// How far truncation pulls a sum of this many terms, over the size of its partial sums.
    pub(crate) fn bias(self, terms: f64) -> f64 {
        if self.truncates { pow2(-(self.bits as i32)) * terms * 0.75 } else { 0.0 }
    }

    /// The variance of that error on zero-mean data, over the sum of the products' squares.
    pub(crate) fn typical(self, terms: f64, other_roundings: f64) -> f64 {
        (self.roundoff().powi(2) * ((terms + other_roundings) / 2.0 + 1.0) + self.bias(terms).powi(2)) / 3.0
    }

    /// The format whose range is assumed: the narrowest in common use that has these bits.
    pub fn range(self) -> Float {
        match self.bits {
            ..=11 => Float::F16,
            12..=24 => Float::F32,
            _ => Float::F64,
        }
    }
}

/// Computes accurately, and bounds the error of a kernel that has this accumulator.
#[derive(Clone, Copy, Debug)]
pub struct Oracle(pub Accumulator);

impl Arithmetic for Oracle {
    // For n terms t in any order, with two more roundings for the scale and one for an addend's,
    // the error is at most (n+3)·u·Σ|t|. Tensor cores also truncate each term when they align a
    // block, which the factor 1.25 covers.
    //
    // On zero-mean data the j-th partial sum has mean square (j/n)·Σt², and each rounding adds
    // u²/3 of that to the variance: (n/2+1)·u²·Σt²/3 in all, and one more for the scale. An addend
    // may be in every partial sum, so it counts twice. Truncation is biased, so its errors add up
    // before they are squared. A step loses 0.72·2^-p of its partial sum on average, and at worst
    // every addition truncates: (0.75·2^-p·n)²·Σt²/3 more.
    fn sum_of_products(&self, len: usize, products: &[ScaledProduct], addends: &[Addend]) -> Values {
        let (mut magnitudes, mut squares) = (vec![0.0; len], vec![0.0; len]);
        let (mut terms, mut largest_scale) = (0.0, 1.0f64);
        for &ScaledProduct { scale, left, right } in products {
            terms += left.rows() as f64;
            largest_scale = largest_scale.max(scale.abs());
            left.map(f64::abs).add_product_to(&right.map(f64::abs), scale.abs(), &mut magnitudes);
            left.map(|x| x * x).add_product_to(&right.map(|x| x * x), scale * scale, &mut squares);
        }
        for addend in addends {
            for ((magnitude, square), value) in magnitudes.iter_mut().zip(&mut squares).zip(addend.values) {
                let term = addend.scale * value;
                *magnitude += term.abs();
                *square += 2.0 * term * term;
            }
        }
        let roundings = terms + addends.len() as f64 + 2.0;
        let (worst, typical) = (self.0.worst(roundings), self.0.typical(terms, roundings - terms));
        // Any step may underflow and be flushed, before a scale or a factor (below 8) applies.
        let range = self.0.range();
        let underflow =
            if products.is_empty() && addends.is_empty() { 0.0 } else { 8.0 * range.min_normal() * largest_scale };

        let mut values = if self.0.bits > 32 {
            compensated(len, products, addends)
        } else {
            Values { residual: vec![0.0; len], ..Double.sum_of_products(len, products, addends) }
        };
        let bound = |magnitude: f64| {
            // A kernel may fold the scale into a factor first.
            let fits = magnitude.max(8.0 * largest_scale) < range.max() && !magnitude.is_nan();
            if fits { worst * magnitude + roundings * underflow } else { f64::INFINITY }
        };
        values.bound = magnitudes.into_iter().map(bound).collect();
        // A variance that underflows says nothing, and must not be taken for a small one.
        let variance = |square: f64| {
            if square > pow2(-800) { typical * square + underflow * underflow } else { f64::INFINITY }
        };
        values.variance = squares.into_iter().map(variance).collect();
        values
    }
}

/// Gives no bound where every order of the sum is exact, and is otherwise the oracle.
#[derive(Clone, Copy, Debug)]
pub struct ExactOr(pub Oracle);

impl Arithmetic for ExactOr {
    // Scales that are powers of two only move exponents, wherever a kernel applies them. Then all
    // terms are multiples of one granule, before scaling and after.
    fn sum_of_products(&self, len: usize, products: &[ScaledProduct], addends: &[Addend]) -> Values {
        let (accumulator, mut is_exact) = (self.0.0, true);
        let (mut total, mut finest) = (0.0, f64::INFINITY);
        let mut add = |scale: f64, terms: f64, factors: &[&[f64]]| {
            let sizes = factors.iter().map(|values| (largest(values), granule(values)));
            let (most, step) = sizes.fold((terms, 1.0), |(most, step), (largest, granule)| {
                // A kernel may fold the scale into a factor.
                is_exact &= largest * scale.abs() <= exact_up_to(accumulator, granule * scale.abs());
                (most * largest, step * granule)
            });
            is_exact &= scale.abs() == granule(&[scale]) && most <= exact_up_to(accumulator, step);
            (total, finest) = (total + scale.abs() * most, finest.min(scale.abs() * step));
        };
        products.iter().for_each(|product| {
            add(product.scale, product.left.rows() as f64, &[product.left.values(), product.right.values()])
        });
        addends.iter().for_each(|addend| add(addend.scale, 1.0, &[addend.values]));
        let arithmetic: &dyn Arithmetic =
            if is_exact && total <= exact_up_to(accumulator, finest) { &Double } else { &self.0 };
        arithmetic.sum_of_products(len, products, addends)
    }
}

/// The sum in twice the precision of a double: each step's exact error goes to the residual.
fn compensated(len: usize, products: &[ScaledProduct], addends: &[Addend]) -> Values {
    let (mut value, mut residual) = (vec![0.0; len], vec![0.0; len]);
    for addend in addends {
        add_scaled(addend.scale, addend.values, &mut value, &mut residual);
    }
    for &ScaledProduct { scale, left, right } in products {
        let (mut high, mut low) = (vec![0.0; len], vec![0.0; len]);
        let (cols, entries) = (right.cols().max(1), right.row_major());
        for (row, (high, low)) in high.chunks_mut(cols).zip(low.chunks_mut(cols)).enumerate() {
            for term in 0..left.rows() {
                add_scaled(left.at(term, row), &entries[term * cols..], high, low);
            }
        }
        add_scaled(scale, &high, &mut value, &mut residual);
        add_scaled(scale, &low, &mut value, &mut residual);
    }
    Values { value, residual, ..Values::default() }
}

#[inline(always)]
fn add_scaled(scale: f64, terms: &[f64], high: &mut [f64], low: &mut [f64]) {
    vectorised(
        #[inline(always)]
        move || {
            for ((high, low), &term) in high.iter_mut().zip(low).zip(terms) {
                let product = scale * term;
                let sum = *high + product;
                let taken = sum - *high;
                *low += scale.mul_add(term, -product) + ((*high - (sum - taken)) + (product - taken));
                *high = sum;
            }
        },
    );
}
