//! When a sum is exact in any order.

use crate::format::pow2;
use crate::oracle::Accumulator;
use crate::vectorised;

const LANES: usize = 8;

/// The least of `measure` over `values`, leaving out NaN.
#[inline(always)]
fn least(values: &[f64], measure: impl Fn(f64) -> f64) -> f64 {
    let lesser = |one: f64, other: f64| if other < one { other } else { one };
    let (blocks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [f64::INFINITY; LANES];
    for block in blocks {
        for lane in 0..LANES {
            lanes[lane] = lesser(lanes[lane], measure(block[lane]));
        }
    }
    rest.iter().map(|&value| measure(value)).chain(lanes).fold(f64::INFINITY, lesser)
}

/// The largest power of two that divides every one of `values`; infinite if all are zero.
pub fn granule(values: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || {
            least(
                values,
                #[inline(always)]
                |value| {
                    let (size, bits) = (value.abs(), value.abs().to_bits());
                    let without_lowest_bit =
                        if bits << 12 == 0 { 0.0 } else { f64::from_bits(bits & bits.wrapping_sub(1)) };
                    if size == 0.0 { f64::INFINITY } else { size - without_lowest_bit }
                },
            )
        },
    )
}

/// Multiples of `granule` add up exactly, in any order, while their magnitudes total at most this.
pub fn exact_up_to(accumulator: Accumulator, granule: f64) -> f64 {
    let range = accumulator.range();
    if granule < range.min_normal() { 0.0 } else { (pow2(accumulator.bits as i32) * granule).min(range.max()) }
}

/// A NaN among the terms of an exact sum gives NaN, so it is left out.
pub fn largest(values: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || -least(values, |value| -value.abs()).min(0.0),
    )
}
