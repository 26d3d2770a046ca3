//! One step of a matrix unit: a block of products joins the accumulator.
//!
//! Doubles hold every product and every aligned sum exactly, and carry infinity and NaN as the units do.

use super::lanes::{LANES, Lanes, Register, larger, reciprocal, weight};
use crate::format::pow2;

/// Values of a factor, with their [`weight`]s.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Term<T> {
    pub value: T,
    pub weight: T,
}

/// Where the accumulator enters a block.
#[derive(Clone, Copy, Debug)]
pub(super) enum Adder {
    /// NVIDIA: it is aligned with the products, to an exponent of at least `min_exponent`.
    Joint { min_exponent: i32 },
    /// AMD CDNA 3: it is added to the sum of the products, and the alignment for that rounds down.
    Late,
    /// As `Late`, but products at even and at odd places are first summed apart.
    LateInterleaved,
}

/// The parameters of a matrix unit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    /// Products in a block.
    pub size: usize,
    /// Bits that a product keeps below the block's largest exponent.
    pub fraction_bits: i32,
    pub adder: Adder,
    pub register: Register,
}

/// Far below any product, so that a block of zeros still has a grid.
const NO_WEIGHT: f64 = pow2(-400);
/// Bits that the sum of the products keeps when it meets a late accumulator.
const LATE_FRACTION_BITS: i32 = 31;

impl Block {
    /// Adds at most `size` products of `left` with each lane of `right`.
    #[inline(always)]
    pub fn add(self, left: &[Term<f64>], right: &[Term<Lanes>], sums: &mut Lanes) {
        match self.adder {
            Adder::Joint { min_exponent } => self.add_jointly(pow2(min_exponent), left, right, sums),
            Adder::Late => self.add_late::<1>(left, right, sums),
            Adder::LateInterleaved => self.add_late::<2>(left, right, sums),
        }
        self.register.store(sums);
    }

    #[inline(always)]
    fn add_jointly(self, min_weight: f64, left: &[Term<f64>], right: &[Term<Lanes>], sums: &mut Lanes) {
        let (min_normal, grid) = (self.register.format.min_normal(), pow2(-self.fraction_bits));
        let mut top = [0.0; LANES];
        for lane in 0..LANES {
            top[lane] = larger(weight(sums[lane], min_normal), min_weight);
        }
        let top = largest_weights::<1>(left, right, top);
        let products = aligned_sums::<1, false>(left, right, &top, grid);
        for lane in 0..LANES {
            let step = top[lane] * grid;
            sums[lane] = products[lane] + (sums[lane] * reciprocal(step)).trunc() * step;
        }
    }

    #[inline(always)]
    fn add_late<const GROUPS: usize>(self, left: &[Term<f64>], right: &[Term<Lanes>], sums: &mut Lanes) {
        let (min_normal, grid) = (self.register.format.min_normal(), pow2(-self.fraction_bits));
        let (mut top, mut groups) = ([NO_WEIGHT; LANES], [[0.0; LANES]; GROUPS]);
        for (first, group) in groups.iter_mut().enumerate().take(left.len()) {
            let (left, right) = (&left[first..], &right[first..]);
            let own_top = largest_weights::<GROUPS>(left, right, [NO_WEIGHT; LANES]);
            *group = aligned_sums::<GROUPS, true>(left, right, &own_top, grid);
            for lane in 0..LANES {
                top[lane] = larger(top[lane], own_top[lane]);
            }
        }
        for lane in 0..LANES {
            let mut products = 0.0;
            for group in &groups {
                products += round_down(group[lane], top[lane] * grid);
            }
            let own = larger(weight(sums[lane], min_normal), min_normal);
            let top = larger(top[lane], own);
            // The 8-bit units drop an accumulator that is wholly shifted out, whatever its sign.
            let dropped = GROUPS == 2 && own < top * grid * 0.5 && sums[lane].is_finite();
            let kept = if dropped { 0.0 } else { round_down(sums[lane], top * grid) };
            sums[lane] = kept + round_down(products, top * pow2(-LATE_FRACTION_BITS));
        }
    }
}

#[inline(always)]
fn round_down(x: f64, step: f64) -> f64 {
    (x * reciprocal(step)).floor() * step
}

/// Raises `top` to the weight of every `STRIDE`-th product. Products are not normalised first.
#[inline(always)]
fn largest_weights<const STRIDE: usize>(left: &[Term<f64>], right: &[Term<Lanes>], mut top: Lanes) -> Lanes {
    for (left, right) in left.iter().zip(right).step_by(STRIDE) {
        for (top, weight) in top.iter_mut().zip(&right.weight) {
            *top = larger(*top, left.weight * weight);
        }
    }
    top
}

/// The sum of every `STRIDE`-th product, each truncated to a multiple of `top * grid`.
///
/// With `OVERFLOWS`, a single product beyond the range of f32 is infinite.
#[inline(always)]
fn aligned_sums<const STRIDE: usize, const OVERFLOWS: bool>(
    left: &[Term<f64>],
    right: &[Term<Lanes>],
    top: &Lanes,
    grid: f64,
) -> Lanes {
    let (mut scales, mut sums) = ([0.0; LANES], [0.0; LANES]);
    for lane in 0..LANES {
        scales[lane] = reciprocal(top[lane] * grid);
    }
    for (left, right) in left.iter().zip(right).step_by(STRIDE) {
        for lane in 0..LANES {
            let product = left.value * right.value[lane];
            let product = if OVERFLOWS && product.abs() >= pow2(128) { product * f64::INFINITY } else { product };
            sums[lane] += (product * scales[lane]).trunc();
        }
    }
    for lane in 0..LANES {
        sums[lane] *= top[lane] * grid;
    }
    sums
}
