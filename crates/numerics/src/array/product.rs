//! Matrix products of arrays.

use super::steps::all_finite;
use super::sums::total;
use super::{Array, Precision};
use crate::arithmetic::{Addend, Arithmetic, Double, ScaledProduct};
use crate::exact::{exact_up_to, granule, largest};
use crate::matrix::Matrix;
use crate::vectorised;

/// What else a kernel may add in among a product's terms.
#[derive(Clone, Copy, Debug, Default)]
pub struct MoreTerms<'a> {
    /// Exact values that broadcast to the result, such as a bias.
    pub addend: Option<&'a Array>,
    /// The number of terms in other blocks of the same sum.
    pub elsewhere: usize,
}

/// One matrix of an array's batch.
struct Factor<'a> {
    rows: usize,
    cols: usize,
    value: &'a [f64],
    bound: &'a [f64],
    variance: &'a [f64],
}

impl<'a> Factor<'a> {
    /// The matrix that result number `number` of `batch` uses.
    fn of(array: &'a Array, batch: &[usize], mut number: usize) -> Self {
        let (own, &[rows, cols]) = array.shape.split_last_chunk().expect("a factor is a matrix");
        let (mut start, mut step) = (0, rows * cols);
        for (&own, &size) in own.iter().rev().zip(batch.iter().rev()) {
            start += number % size % own * step;
            (number, step) = (number / size, step * own);
        }
        let part = |all: &'a [f64]| all.get(start..start + rows * cols).unwrap_or_default();
        Self { rows, cols, value: part(&array.value), bound: part(&array.bound), variance: part(&array.variance) }
    }

    fn matrix(&self, data: Vec<f64>) -> Matrix {
        Matrix::new(self.rows, self.cols, data)
    }

    /// The largest magnitudes that a kernel's entries can have.
    fn reaches(&self) -> Vec<f64> {
        let mut reaches: Vec<f64> = self.value.iter().map(|value| value.abs()).collect();
        reaches.iter_mut().zip(self.bound).for_each(|(reach, bound)| *reach += bound);
        reaches
    }

    fn squares(&self) -> Matrix {
        self.matrix(self.value.iter().map(|value| value * value).collect())
    }
}

fn multiply(arithmetic: &dyn Arithmetic, left: Matrix, right: &Matrix, addends: &[Addend]) -> Vec<f64> {
    let len = left.rows() * right.cols();
    arithmetic.sum_of_products(len, &[ScaledProduct { scale: 1.0, left: &left.transposed(), right }], addends).value
}

fn add_product(sums: &mut [f64], left: Matrix, right: &Matrix) {
    left.transposed().add_product_to(right, 1.0, sums);
}

/// One matrix product with what is added to it.
struct Terms<'a> {
    left: Factor<'a>,
    right: Factor<'a>,
    addend: &'a [f64],
    elsewhere: usize,
    precision: Precision,
}

impl Terms<'_> {
    /// Sums whose magnitude is at most this are exact.
    fn exact_limit(&self) -> f64 {
        if !(self.left.bound.is_empty() && self.right.bound.is_empty() && self.elsewhere == 0) {
            return 0.0;
        }
        let step = (granule(self.left.value) * granule(self.right.value)).min(granule(self.addend));
        exact_up_to(self.precision.accumulator, step)
    }

    // As in `Oracle`, n terms err by at most about n·u·Σ|t|. Zeros are not counted in n. Nor, unless
    // sums truncate, are entries below u times their row's total: each is taken as error in full.
    #[inline(always)]
    fn bounds(&self, values: &[f64]) -> Vec<f64> {
        let Self { left, right, addend, .. } = self;
        let (accumulator, exact_limit) = (self.precision.accumulator, self.exact_limit());
        let row_total = |row: &[f64]| total(row, row, |value, _| value.abs());
        if exact_limit > 0.0 {
            let row_totals: Vec<f64> = left.value.chunks(left.cols).map(row_total).collect();
            if largest(&row_totals) * largest(right.value) + largest(addend) <= exact_limit {
                return vec![0.0; values.len()];
            }
        }
        let (reaches, right_reaches) = (left.reaches(), right.reaches());
        let mut col_terms = vec![0.0; right.cols];
        for row in right_reaches.chunks(right.cols) {
            col_terms.iter_mut().zip(row).for_each(|(terms, &reach)| *terms += f64::from(reach != 0.0));
        }
        let has_errors = left.bound.iter().any(|&bound| bound != 0.0);
        let (mut errors, mut row_terms) = (if has_errors { left.bound.to_vec() } else { Vec::new() }, Vec::new());
        for (row, reaches) in reaches.chunks(left.cols).enumerate() {
            let negligible =
                if has_errors && !accumulator.truncates { accumulator.roundoff() * row_total(reaches) } else { 0.0 };
            row_terms.push(total(reaches, reaches, |reach, _| f64::from(reach > negligible)));
            for (error, &reach) in errors.get_mut(row * left.cols..).unwrap_or_default().iter_mut().zip(reaches) {
                *error += if reach <= negligible { reach } else { 0.0 };
            }
        }
        let (right_reaches, mut bounds) = (right.matrix(right_reaches), vec![0.0; values.len()]);
        if has_errors {
            add_product(&mut bounds, left.matrix(errors), &right_reaches);
        }
        if right.bound.iter().any(|&bound| bound != 0.0) {
            add_product(&mut bounds, left.matrix(reaches.clone()), &right.matrix(right.bound.into()));
        }
        let mut magnitudes = multiply(&Double, left.matrix(reaches), &right_reaches, &[]);
        magnitudes.iter_mut().zip(*addend).for_each(|(magnitude, addend)| *magnitude += addend.abs());
        let (range, worst_each) = (accumulator.range(), accumulator.worst(1.0));
        let (most, least_normal, other_roundings) = (range.max(), range.min_normal(), 3.0 + self.elsewhere as f64);
        let rows = bounds.chunks_mut(right.cols).zip(magnitudes.chunks(right.cols));
        for ((bounds, magnitudes), row_terms) in rows.zip(row_terms) {
            for ((bound, &magnitude), &col_terms) in bounds.iter_mut().zip(magnitudes).zip(&col_terms) {
                let roundings = other_roundings + if col_terms < row_terms { col_terms } else { row_terms };
                let own = roundings * (worst_each * magnitude + least_normal);
                *bound += if magnitude <= exact_limit {
                    0.0
                } else if magnitude < most {
                    own
                } else {
                    f64::INFINITY
                };
            }
        }
        // Among exact values, only a NaN among the terms makes the magnitude NaN, and must get through.
        if !all_finite(&bounds, &bounds) {
            let is_certain = left.bound.iter().chain(right.bound).all(|bound| bound.is_finite());
            for (bound, magnitude) in bounds.iter_mut().zip(&magnitudes).filter(|(bound, _)| !bound.is_finite()) {
                *bound = if magnitude.is_nan() && is_certain { 0.0 } else { f64::INFINITY };
            }
        }
        bounds
    }

    fn variances(&self) -> Vec<f64> {
        let Self { left, right, addend, .. } = self;
        let typical = self.precision.accumulator.typical((left.cols + self.elsewhere) as f64, 3.0);
        let mut spread: Vec<f64> = left.value.iter().map(|value| typical * value * value).collect();
        spread.iter_mut().zip(left.variance).for_each(|(spread, variance)| *spread += variance);
        let mut variances = multiply(&Double, left.matrix(spread), &right.squares(), &[]);
        if !right.variance.is_empty() {
            add_product(&mut variances, left.squares(), &right.matrix(right.variance.into()));
        }
        variances.iter_mut().zip(*addend).for_each(|(variance, addend)| *variance += 2.0 * typical * addend * addend);
        variances
    }
}

impl Array {
    /// The product over the last two axes. The others broadcast. Neither factor may hold an infinity.
    pub fn matmul(&self, right: &Self, arithmetic: &dyn Arithmetic, more: MoreTerms) -> Self {
        let batch = Self::joint_shape(&[&self.shape[..self.rank() - 2], &right.shape[..right.rank() - 2]]);
        let [rows, cols] = [self.shape[self.rank() - 2], right.shape[right.rank() - 1]];
        let mut result =
            Self { shape: [&batch[..], &[rows, cols]].concat(), precision: self.precision, ..Self::default() };
        let addend = more.addend.map(|addend| addend.broadcast(&result.shape));
        let append = |all: &mut Vec<f64>, part: Vec<f64>| if all.is_empty() { *all = part } else { all.extend(part) };
        for number in 0..batch.iter().product() {
            let (left, right) = (Factor::of(self, &batch, number), Factor::of(right, &batch, number));
            let addend = addend.as_ref().map_or(&[][..], |addend| &addend.value[number * rows * cols..][..rows * cols]);
            let addends = Vec::from_iter((!addend.is_empty()).then_some(Addend { scale: 1.0, values: addend }));
            let values =
                multiply(arithmetic, left.matrix(left.value.into()), &right.matrix(right.value.into()), &addends);
            if let Some(precision) = self.precision {
                let terms = Terms { left, right, addend, elsewhere: more.elsewhere, precision };
                append(
                    &mut result.bound,
                    vectorised(
                        #[inline(always)]
                        || terms.bounds(&values),
                    ),
                );
                append(&mut result.variance, if precision.tracks_variance { terms.variances() } else { Vec::new() });
            }
            append(&mut result.value, values);
        }
        result.after_a_step()
    }
}
