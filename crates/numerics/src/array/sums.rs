//! Reductions along axes, which keep their place with a size of one.

use super::Array;
use super::steps::special_bound;
use crate::exact::{exact_up_to, granule};
use crate::vectorised;

/// Past this length, the errors of a plain running sum are too biased for a variance to describe.
const MAX_TYPICAL_TERMS: usize = 16384;
const LANES: usize = 8;

/// Adds `term` of each pair. Separate lanes let the compiler use vectors.
#[inline(always)]
pub(super) fn total(ones: &[f64], others: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((ones, rest), (others, other_rest)) = (ones.as_chunks::<LANES>(), others.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (ones, others) in ones.iter().zip(others) {
        for lane in 0..LANES {
            lanes[lane] += term(ones[lane], others[lane]);
        }
    }
    for (lane, (&one, &other)) in rest.iter().zip(other_rest).enumerate() {
        lanes[lane] += term(one, other);
    }
    lanes.iter().sum()
}

/// The bound of a sum that is not finite. Compensated sums and running means turn infinity into NaN.
pub(super) fn special_sum_bound(values: &[f64], bounds: &[f64]) -> f64 {
    let is_nan = values.iter().any(|value| value.is_nan()) && bounds.iter().all(|bound| bound.is_finite());
    if is_nan { 0.0 } else { f64::INFINITY }
}

impl Array {
    /// One result for each row along `axes`: a value, a bound and a variance, from those of the row.
    #[inline(always)]
    fn reduced(&self, axes: &[usize], reduce: impl Fn(&[f64], &[f64], &[f64]) -> [f64; 3]) -> Self {
        let (rows, len) = self.as_rows(axes);
        let shape =
            Vec::from_iter((0..self.rank()).map(|axis| if axes.contains(&axis) { 1 } else { self.shape[axis] }));
        let (zeros, mut results) = (vec![0.0; len], vec![[0.0; 3]; rows.len() / len]);
        vectorised(
            #[inline(always)]
            || {
                for (row, result) in results.iter_mut().enumerate() {
                    let [values, bounds, variances] = [&rows.value, &rows.bound, &rows.variance]
                        .map(|all| all.get(row * len..(row + 1) * len).unwrap_or(&zeros));
                    *result = reduce(values, bounds, variances);
                }
            },
        );
        let field =
            |field: usize, is_kept: bool| results.iter().filter(|_| is_kept).map(|result| result[field]).collect();
        let (bound, variance) = (field(1, self.precision.is_some()), field(2, self.tracks_variance()));
        Self { bound, variance, ..self.sibling(shape, field(0, true)) }
    }

    // Adding a term t errs by at most u times the partial sum, which is at most u·Σ|t|, and also by
    // at most |t|: so negligible terms cost nothing. That second limit does not hold for a running
    // mean, which rounds at every step, or for truncation.
    //
    // The j-th of n partial sums has a mean square of (j/n)²·S² + (j/n)·Σt², and its rounding adds
    // u²/3 of that to the variance. `Oracle` derives the bias of truncation.
    fn summed(&self, axes: &[usize], is_running_mean: bool) -> Self {
        let Some(precision) = self.precision else {
            return self.reduced(
                axes,
                #[inline(always)]
                |values, _, _| [total(values, values, |value, _| value), 0.0, 0.0],
            );
        };
        // Partial sums that are stored narrow, and then added, err by no more than if each term were.
        let narrowed = precision.intermediate.map(|format| self.clone().narrowed(format));
        let terms = narrowed.as_ref().unwrap_or(self);
        let (accumulator, is_exact) = (precision.accumulator, terms.bound.is_empty() && !is_running_mean);
        let (roundoff, range) = (accumulator.roundoff(), accumulator.range());
        let sums = terms.reduced(
            axes,
            #[inline(always)]
            |values, bounds, variances| {
                let (sum, terms) = (total(values, values, |value, _| value), values.len() as f64);
                let magnitude = total(values, bounds, |value, bound| value.abs() + bound);
                if magnitude.is_nan() || magnitude >= range.max() {
                    return [sum, special_sum_bound(values, bounds), f64::INFINITY];
                } else if is_exact && magnitude <= exact_up_to(accumulator, granule(values)) {
                    return [sum, 0.0, 0.0];
                }
                let step = roundoff * magnitude;
                let own = if is_running_mean || accumulator.truncates {
                    terms * step
                } else {
                    total(
                        values,
                        bounds,
                        |value, bound| if value.abs() + bound < step { value.abs() + bound } else { step },
                    )
                };
                let bound = total(bounds, bounds, |bound, _| bound) + own + magnitude.min(terms * range.min_normal());
                if !precision.tracks_variance || values.len() > MAX_TYPICAL_TERMS {
                    return [sum, bound, f64::INFINITY];
                }
                let squares = total(values, values, |value, _| value * value);
                let typical = roundoff * roundoff * terms * (sum * sum / 3.0 + squares / 2.0) / 3.0;
                let biased = accumulator.bias(terms).powi(2) * (sum * sum + squares) / 3.0;
                [sum, bound, total(variances, variances, |variance, _| variance) + typical + biased]
            },
        );
        sums.after_a_step()
    }

    /// The result of a step whose own roundings were counted, narrowed if the contract says so.
    pub(super) fn after_a_step(self) -> Self {
        match self.precision.and_then(|precision| precision.intermediate) {
            Some(format) => self.narrowed(format),
            None if self.bound.iter().all(|&bound| bound == 0.0) => self.without_error(),
            None => self,
        }
    }

    pub fn sum(&self, axes: &[usize]) -> Self {
        self.summed(axes, false)
    }

    /// A mean, however it is formed: Welford's is covered too.
    pub fn mean(&self, axes: &[usize]) -> Self {
        self.summed(axes, true) / axes.iter().map(|&axis| self.shape[axis] as f64).product::<f64>()
    }

    /// The mean, the distances from it, and their mean square.
    pub fn moments(&self, axes: &[usize]) -> [Self; 3] {
        let mean = self.mean(axes);
        let centred = self - &mean;
        let variance = centred.squared().mean(axes);
        [mean, centred, variance]
    }

    /// The largest value, or NaN if there is one.
    pub fn max(&self, axes: &[usize]) -> Self {
        let larger = |one: f64, other: f64| if other > one { other } else { one };
        let largest = self.reduced(
            axes,
            #[inline(always)]
            |values, bounds, _| {
                let (mut most, mut widest, mut has_nan) = ([f64::NEG_INFINITY; LANES], [0.0; LANES], false);
                for (values, bounds) in values.chunks(LANES).zip(bounds.chunks(LANES)) {
                    for (lane, (&value, &bound)) in values.iter().zip(bounds).enumerate() {
                        most[lane] = larger(most[lane], value);
                        widest[lane] = larger(widest[lane], bound);
                        has_nan |= value.is_nan();
                    }
                }
                let bound = widest.into_iter().fold(0.0, larger);
                [
                    if has_nan { f64::NAN } else { most.into_iter().fold(f64::NEG_INFINITY, larger) },
                    bound,
                    bound * bound,
                ]
            },
        );
        if largest.bound.iter().all(|&bound| bound == 0.0) { largest.without_error() } else { largest }
    }

    /// The product of exact values. It is unchecked if some order of them leaves the accumulator's range.
    pub fn product(&self, axes: &[usize]) -> Self {
        assert!(self.bound.is_empty());
        let (range, unit) = self.precision.map_or((0.0, 0.0), |precision| {
            let format = precision.intermediate.unwrap_or(precision.accumulator.range());
            (1.0 / format.min_normal(), self.charge(1.0).bound(1.0, 0.0))
        });
        self.reduced(axes, |values, _, _| {
            let (value, terms) = (values.iter().product::<f64>(), values.len() as f64);
            let extreme = |is_large: bool| {
                values
                    .iter()
                    .map(|value| value.abs())
                    .filter(|&size| size > 0.0 && (size > 1.0) == is_large)
                    .product::<f64>()
            };
            let bound = match extreme(true).max(1.0 / extreme(false)) < range {
                true => value.abs() * (terms * unit).exp_m1(),
                false => f64::INFINITY,
            };
            [value, special_bound(value, bound, &[(value, 0.0)], false), terms * (unit * value).powi(2) / 3.0]
        })
    }

    /// Running sums of exact values. A parallel scan may form each in any order.
    pub fn cumulative(&self, axis: usize) -> Self {
        assert!(self.bound.is_empty());
        let (rows, len) = self.as_rows(&[axis]);
        let mut sums = rows.into_owned();
        let mut bounds = Vec::new();
        for row in sums.value.chunks_mut(len) {
            let limits = self
                .precision
                .map(|precision| precision.accumulator)
                .map(|sums| (exact_up_to(sums, granule(row)), sums.roundoff()));
            let (mut sum, mut magnitude) = (0.0, 0.0);
            for (terms, value) in (1..).zip(row) {
                (sum, magnitude) = (sum + *value, magnitude + value.abs());
                *value = sum;
                bounds.extend(limits.map(|(exact, roundoff)| match magnitude {
                    _ if magnitude.is_nan() || magnitude <= exact => 0.0,
                    _ => f64::from(terms) * roundoff * magnitude,
                }));
            }
        }
        // The errors of one row's sums are nearly the same, so they say nothing of the typical error.
        let variance = vec![f64::INFINITY; if self.tracks_variance() { bounds.len() } else { 0 }];
        Self { bound: bounds, variance, ..sums }.rows_put_back(&self.shape, &[axis]).after_a_step()
    }
}
