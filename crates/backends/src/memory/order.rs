//! Comparing stored lanes with the ranges of an [`Expected`](kernelproof_ops::Expected).

use bytemuck::cast_slice;
use kernelproof_numerics::{Float, Format, Lane, Specials};

/// Maps a format's bit patterns onto the circle of unsigned integers, in the order of their values.
#[derive(Clone, Copy, Debug)]
pub struct Order<L> {
    format: Format,
    /// Zero for integers, which are in order as they are.
    pub sign: L,
    pub magnitude: L,
    /// Any magnitude above this is NaN.
    pub max_ordered: L,
    /// A further NaN, in formats that spend negative zero on it.
    pub odd_nan: Option<L>,
}

impl<L: Lane> Order<L> {
    pub fn new(format: Format) -> Self {
        let (sign, max_ordered) =
            format.float().map_or((0, u64::MAX), |float| (float.sign_bit(), float.max_ordered_bits()));
        let odd_nan =
            format.float().filter(|float| float.specials == Specials::NegativeZeroIsNan).map(|_| L::from_bits(sign));
        Self {
            format,
            sign: L::from_bits(sign),
            magnitude: L::from_bits(!sign),
            max_ordered: L::from_bits(max_ordered),
            odd_nan,
        }
    }

    /// Every NaN takes the place of the sign bit alone, between the largest and the smallest value.
    #[inline(always)]
    fn key(&self, bits: L) -> L {
        let magnitude = bits.masked(self.magnitude);
        let number = if magnitude == bits { magnitude } else { L::from_bits(0).minus(magnitude) };
        if (magnitude > self.max_ordered) | (Some(bits) == self.odd_nan) { self.sign } else { number }
    }

    #[inline(always)]
    pub fn admits(&self, low: L, high: L, actual: L) -> bool {
        let low = self.key(low);
        self.key(actual).minus(low) <= self.key(high).minus(low)
    }

    #[inline(always)]
    pub fn admits_all(&self, low: &[L], high: &[L], actual: &[L]) -> bool {
        all_lanes(
            low,
            high,
            actual,
            #[inline(always)]
            |low, high, actual| self.admits(low, high, actual),
        )
    }

    /// A quicker test that needs no keys. It may say no where [`Order::admits_all`] says yes.
    #[inline(always)]
    pub fn surely_admits(&self, low: &[L], high: &[L], actual: &[L]) -> bool {
        match self.format {
            Format::Float(Float::F32) => {
                all_lanes::<f32>(cast_slice(low), cast_slice(high), cast_slice(actual), within)
            }
            Format::Float(Float::F64) => {
                all_lanes::<f64>(cast_slice(low), cast_slice(high), cast_slice(actual), within)
            }
            _ => all_lanes(
                low,
                high,
                actual,
                #[inline(always)]
                |low, _, actual| low == actual,
            ),
        }
    }
}

#[inline(always)]
fn within<T: PartialOrd>(low: T, high: T, actual: T) -> bool {
    (low <= actual) & (actual <= high)
}

/// Whether `test` holds for every lane. Blocks of fixed size, the last overlapping, suit short lines.
#[inline(always)]
fn all_lanes<T: Copy>(low: &[T], high: &[T], actual: &[T], test: impl Fn(T, T, T) -> bool) -> bool {
    let (len, block) = (actual.len(), if size_of::<T>() < 4 { 16 } else { 8 });
    if !(block..16 * block).contains(&len) {
        return all_in(low, high, actual, &test);
    }
    let (mut all, mut start) = (true, 0);
    while start < len {
        start = start.min(len - block);
        all &= all_in(&low[start..][..block], &high[start..][..block], &actual[start..][..block], &test);
        start += block;
    }
    all
}

/// A plain loop, since `fold` may not be inlined and would then lose the vector instructions.
#[inline(always)]
fn all_in<T: Copy>(low: &[T], high: &[T], actual: &[T], test: &impl Fn(T, T, T) -> bool) -> bool {
    let (low, high) = (&low[..actual.len()], &high[..actual.len()]);
    let mut failed = 0u32;
    for lane in 0..actual.len() {
        failed |= u32::from(!test(low[lane], high[lane], actual[lane]));
    }
    failed == 0
}
