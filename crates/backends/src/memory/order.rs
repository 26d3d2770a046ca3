//! Comparing stored lanes with the ranges of an [`Expected`](kernelproof_ops::Expected).

use kernelproof_numerics::{Format, Lane, Specials};

/// Maps a format's bit patterns onto the circle of unsigned integers, in the order of their values.
#[derive(Clone, Copy, Debug)]
pub struct Order<L> {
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
        low.iter()
            .zip(high)
            .zip(actual)
            .fold(true, |all, ((&low, &high), &actual)| all & self.admits(low, high, actual))
    }
}
