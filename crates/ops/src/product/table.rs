//! The allowed range of each distinct result, before rounding to the output format.

use kernelproof_numerics::{Values, pow2, vectorised};

use super::Lanes;
use super::limits::Limits;

/// With no upper ends, the results are exact.
pub struct Table {
    pub low: Lanes<Vec<f64>>,
    pub high: Lanes<Vec<f64>>,
    /// Whether zero is outside any range.
    pub excludes_zero: bool,
}

fn append(table: &mut Vec<f64>, values: Vec<f64>) {
    if table.is_empty() { *table = values } else { table.extend(values) }
}

impl Table {
    pub fn new(lanes: usize) -> Self {
        Self { low: vec![Vec::new(); lanes], high: vec![Vec::new(); lanes], excludes_zero: false }
    }

    pub fn add(&mut self, lane: usize, Values { mut value, mut residual, mut bound, .. }: Values, limits: &Limits) {
        let narrowed = limits.output_bits < limits.output.precision;
        if bound.is_empty() && !(narrowed && value.iter().any(|value| !value.is_infinite())) {
            return append(&mut self.low[lane], value);
        }
        residual.resize(value.len(), 0.0);
        bound.resize(value.len(), 0.0);
        let output_roundoff = if narrowed { pow2(-(limits.output_bits as i32)) } else { 0.0 };
        let flushed_below = if limits.flushes { limits.result_range().0 } else { 0.0 };
        let (least, most) = (limits.output.min_normal(), limits.output.max());
        let lowest = if limits.output.has_infinity() { f64::NEG_INFINITY } else { -most };
        // The values turn into the lower ends, and the bounds into the upper ones.
        let ends = value.iter_mut().zip(&mut bound).zip(&residual);
        vectorised(
            #[inline(always)]
            move || {
                for ((low, high), &residual) in ends {
                    let value = *low;
                    let bound = *high + output_roundoff * (value.abs() + *high).max(least);
                    let (from, to) = (value + (residual - bound), value + (residual + bound));
                    // An end that may be flushed reaches zero.
                    let from = if (from > 0.0) & (from < flushed_below) { 0.0 } else { from };
                    let to = if (to < 0.0) & (to > -flushed_below) { 0.0 } else { to };
                    // Overflow may give anything. An infinite answer may be NaN too, since
                    // compensated and split sums subtract an infinity from itself.
                    let unbounded_from = if value.is_nan() | (value == f64::NEG_INFINITY) { f64::NAN } else { lowest };
                    let unbounded_from = if value == f64::INFINITY { value } else { unbounded_from };
                    let unbounded_to = if value == f64::NEG_INFINITY { value } else { f64::NAN };
                    let in_range = value.abs() + bound <= most;
                    *low = if in_range { from } else { unbounded_from };
                    *high = if in_range { to } else { unbounded_to };
                }
            },
        );
        let excludes_zero = |(low, high): (&f64, &f64)| (*low > 0.0 || *high < 0.0) && (high - low).is_finite();
        self.excludes_zero = self.excludes_zero || value.iter().zip(&bound).any(excludes_zero);
        append(&mut self.low[lane], value);
        append(&mut self.high[lane], bound);
    }
}
