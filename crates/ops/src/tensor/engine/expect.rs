//! From an oracle's values and bounds to the ranges that an output may hold.

use kernelproof_numerics::{Array, DType, Float, pow2, vectorised};

use crate::contract::Contract;

/// An output's format, with the bits that a contract promises.
#[derive(Clone, Copy)]
pub struct Target {
    pub dtype: DType,
    /// How far, relative to a value, it may be from the nearest of its format.
    shortfall: f64,
    /// Results below this may be flushed to zero.
    pub least: f64,
}

impl Target {
    /// A contract's `output_bits` are those of the first output, `main`, and of others of its type.
    pub fn new(dtype: DType, main: DType, contract: &Contract) -> Self {
        let format = dtype.format().float();
        let is_short = dtype == main && contract.output_bits < dtype.format().precision();
        let shortfall = if is_short { pow2(-(contract.output_bits as i32)) } else { 0.0 };
        Self { dtype, shortfall, least: format.filter(|_| contract.flushes_subnormals).map_or(0.0, Float::min_normal) }
    }

    /// The variance that rounding `value` for the output adds.
    pub fn variance(self, value: f64) -> f64 {
        let ulp = self.dtype.format().float().map_or(1.0, |format| format.ulp(value));
        let flushed = if value.abs() < 2.0 * self.least { self.least * self.least } else { 0.0 };
        ulp * ulp / 12.0 + (self.shortfall * value).powi(2) / 3.0 + flushed
    }

    /// The lower and the upper ends, before rounding. Rounding them, and not widening them by a rounding,
    /// lets results near a boundary show errors far below the output's last place.
    pub fn ends(self, result: Array, slack: f64) -> [Vec<f64>; 2] {
        let Array { value: mut lows, bound: mut highs, .. } = result;
        highs.resize(lows.len(), 0.0);
        let (format, Self { shortfall, least, .. }) = (self.dtype.format(), self);
        let holds_infinity = format.float().is_some_and(Float::has_infinity);
        let bottom = if holds_infinity { f64::NEG_INFINITY } else { format.min() };
        let top = if self.dtype.is_integer() { format.max() } else { f64::NAN };
        // A conversion to 8 bits may saturate.
        let most = if self.dtype.is_fp8() { format.max() } else { f64::INFINITY };
        vectorised(
            #[inline(always)]
            || {
                for (low, high) in lows.iter_mut().zip(&mut highs) {
                    let (value, bound) = (*low, *high);
                    let reach = if value.is_finite() { slack * bound + shortfall * value.abs() } else { 0.0 };
                    let (below, above) = (value - reach, value + reach);
                    let below = if below > 0.0 && below < least {
                        0.0
                    } else if below > most {
                        most
                    } else {
                        below
                    };
                    let above = if above < 0.0 && above > -least {
                        0.0
                    } else if above < -most {
                        -most
                    } else {
                        above
                    };
                    (*low, *high) = if bound.is_finite() { (below, above) } else { (bottom, top) };
                }
            },
        );
        // Both ends of a wide range may overflow to NaN, and would then admit nothing else.
        for (low, high) in lows.iter_mut().zip(&highs).filter(|_| self.dtype.is_fp8() && !holds_infinity) {
            *low = if *high > -most { low.max(-most) } else { *low };
        }
        [lows, highs]
    }
}

/// Whether a result of zero would be rejected, or is right but for our own rounding.
pub fn tells_zero(result: &Array, slack: f64) -> bool {
    let rejects = |at: usize| result.value[at].abs() > slack * result.bound_at(at);
    (0..result.len()).any(rejects) || result.value.iter().all(|value| value.abs() < 1e-12)
}

/// An error that no lack of precision explains: 1/64 of the largest result, or a few of its last places.
pub fn gross_error(result: &Array, dtype: DType) -> f64 {
    let Some(format) = dtype.format().float() else { return 0.0 };
    let sizes = result.value.iter().map(|value| value.abs());
    sizes.fold(0.0, |most, size| if size > most && size.is_finite() { size } else { most })
        * pow2((2 - format.precision as i32).max(-6))
}
