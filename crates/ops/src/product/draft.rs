//! From a fill's numbers to a [`Recipe`].

use std::sync::Arc;

use kernelproof_numerics::{Float, Matrix, Stream, Values};

use super::limits::Limits;
use super::table::Table;
use super::{Dimension, Lanes, OUTER, Part, Product, indices, periods};
use crate::pattern::{Axis, Pattern, Pool};
use crate::recipe::{Expected, Fill, Recipe, Sample};

/// A factor's numbers. In each distinct matrix, the entry at `outer` and `term` is
/// `block[offsets[term] + outer]`, so a term's entries are a window on a sequence.
#[derive(Clone, Debug, Default)]
pub struct Factor {
    pub offsets: Arc<[u32]>,
    /// The length of one matrix's block.
    pub block: usize,
    /// The blocks, one after another.
    pub lanes: Lanes<Vec<f64>>,
}

impl Factor {
    /// The distinct entries of `terms` in one matrix, a row for each term.
    pub fn gather(
        &self,
        matrix: usize,
        terms: impl ExactSizeIterator<Item = usize> + Clone,
        outer: usize,
    ) -> Lanes<Matrix> {
        let gather_lane = |values: &Vec<f64>| {
            let mut data = Vec::with_capacity(terms.len() * outer);
            for term in terms.clone() {
                data.extend_from_slice(&values[matrix * self.block + self.offsets[term] as usize..][..outer]);
            }
            Matrix::new(terms.len(), outer, data)
        };
        self.lanes.iter().map(gather_lane).collect()
    }
}

/// The old results. In each distinct matrix, row `i` starts `i * row_step` into the block.
#[derive(Clone, Debug, Default)]
pub struct Old {
    row_step: usize,
    block: usize,
    pub lanes: Lanes<Vec<f64>>,
}

/// A call's data. Parts with no lanes must go unread, and get poison.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub factors: [Factor; 2],
    pub old: Old,
    pub gross_error: f64,
}

/// What one recipe is drawn on.
pub struct Canvas<'a> {
    pub product: &'a Product,
    pub limits: &'a Limits,
    pub random: Stream,
    /// The number of distinct rows and of distinct columns.
    pub periods: [usize; 2],
    pub batch_periods: Vec<usize>,
}

impl<'a> Canvas<'a> {
    pub fn new(product: &'a Product, limits: &'a Limits, fill: Fill, mut random: Stream) -> Self {
        let (periods, batch_periods) = periods::draw(product, fill, &mut random);
        Self { product, limits, random, periods, batch_periods }
    }

    /// For each batch axis, how far one step moves among `part`'s distinct matrices; and their number.
    fn matrix_steps(&self, part: &Part) -> (Vec<usize>, usize) {
        let (mut steps, mut count) = (vec![0; self.batch_periods.len()], 1);
        for (axis, step) in steps.iter_mut().enumerate().rev() {
            if part.stride(Dimension::Batch(axis)) != 0 {
                *step = count;
                count *= self.batch_periods[axis];
            }
        }
        (steps, count)
    }

    /// Builds a factor. `draw` appends one block of one lane to its first argument.
    pub fn factor(
        &mut self,
        side: usize,
        offsets: Vec<u32>,
        block: usize,
        mut draw: impl FnMut(&mut Vec<f64>, usize, &mut Stream),
    ) -> Factor {
        let matrices = self.matrix_steps(&self.product.factors[side]).1;
        let mut draw_lane = |lane| {
            let mut values = Vec::with_capacity(matrices * block);
            for _ in 0..matrices {
                draw(&mut values, lane, &mut self.random);
            }
            debug_assert_eq!(values.len(), matrices * block);
            values
        };
        Factor { offsets: offsets.into(), block, lanes: (0..self.product.lanes()).map(&mut draw_lane).collect() }
    }

    /// Draws the old results, if they take part.
    pub fn old(&mut self, mut draw: impl FnMut(&mut Stream) -> f64) -> Old {
        if !self.product.accumulates() {
            return Old::default();
        }
        let [rows, cols] = self.periods;
        let row_step = self.random.between(2, 5).min(cols);
        let block = (rows - 1) * row_step + cols;
        let len = block * self.matrix_steps(&self.product.out).1;
        let lanes = (0..self.product.lanes()).map(|_| (0..len).map(|_| draw(&mut self.random)).collect()).collect();
        Old { row_step, block, lanes }
    }

    fn axes(&self, part: &Part, block: usize, mut matrix_axis: impl FnMut(Dimension) -> Axis) -> Vec<Axis> {
        let steps = self.matrix_steps(part).0;
        let axis = |&(dimension, _): &(Dimension, usize)| match dimension {
            Dimension::Batch(axis) => Axis::Cycle { period: self.batch_periods[axis], step: steps[axis] * block },
            _ => matrix_axis(dimension),
        };
        part.axes.iter().map(axis).collect()
    }

    fn result_axes(&self, block: usize, row_step: usize) -> Vec<Axis> {
        self.axes(&self.product.out, block, |dimension| match dimension {
            Dimension::Row => Axis::Cycle { period: self.periods[0], step: row_step },
            _ => Axis::Cycle { period: self.periods[1], step: 1 },
        })
    }

    /// Every operand's contents, in the op's order.
    pub fn patterns(&self, Draft { factors, old, .. }: Draft) -> Vec<Pattern> {
        let product = self.product;
        let pattern = |part: &Part, mut lanes: Lanes<Vec<f64>>, axes: &dyn Fn() -> Vec<Axis>| {
            if lanes.is_empty() {
                return Pattern::poison(part.dtype, part.axes.len());
            }
            if let (true, Some(imaginary)) = (part.conjugate, lanes.get_mut(1)) {
                imaginary.iter_mut().for_each(|value| *value = -*value);
            }
            Pattern { pool: Pool::encode(part.dtype, &lanes), axes: axes() }
        };
        let mut patterns = Vec::with_capacity(3);
        for (side, Factor { offsets, block, lanes }) in factors.into_iter().enumerate() {
            let part = &product.factors[side];
            patterns.push(pattern(part, lanes, &|| {
                self.axes(part, block, |dimension| match dimension {
                    Dimension::Depth => Axis::Table(offsets.clone()),
                    _ => Axis::Cycle { period: self.periods[side], step: 1 },
                })
            }));
        }
        patterns.swap(0, product.factors[0].operand);
        patterns.push(pattern(&product.out, old.lanes, &|| self.result_axes(old.block, old.row_step)));
        patterns
    }

    /// Poison everywhere. It suits an empty product, and otherwise every result is NaN.
    pub fn all_poison(self) -> Recipe {
        let before = self.patterns(Draft::default());
        let after = vec![None, None, Some(Expected { low: before[2].clone(), high: None })];
        Recipe::new(before, after)
    }

    /// Completes a recipe. `answer` gets the numbers of a left and a right matrix and the old
    /// results that go with them, and gives the distinct results; those with no bound are exact.
    pub fn finish(mut self, draft: Draft, answer: impl Fn(&Draft, [usize; 2], &[Vec<f64>]) -> Lanes<Values>) -> Recipe {
        let product = self.product;
        let [rows, cols] = self.periods;
        let steps = product.factors.each_ref().map(|part| self.matrix_steps(part).0);
        let mut table = Table::new(product.lanes());
        let mut samples = Vec::new();
        for (matrix, batch) in indices(&self.batch_periods.clone()).enumerate() {
            let unfold = |values: &Vec<f64>| {
                let mut unfolded = Vec::with_capacity(rows * cols);
                for row in 0..rows {
                    unfolded.extend_from_slice(&values[matrix * draft.old.block + row * draft.old.row_step..][..cols]);
                }
                unfolded
            };
            let old: Vec<_> = draft.old.lanes.iter().map(unfold).collect();
            let matrices =
                steps.each_ref().map(|steps| steps.iter().zip(&batch).map(|(step, position)| step * position).sum());
            for (lane, values) in answer(&draft, matrices, &old).into_iter().enumerate() {
                self.add_samples(&batch, lane, &values, &mut samples);
                table.add(lane, values, self.limits);
            }
        }
        if samples.len() < Recipe::MIN_SAMPLES {
            samples.clear();
        }
        let zero_score = || samples.iter().map(|sample| sample.value.powi(2) / sample.variance).sum::<f64>();
        let is_all_zero = !product.multiplies() && !product.accumulates();
        let conclusive = table.high[0].is_empty()
            || is_all_zero
            || table.excludes_zero
            || zero_score() > Recipe::MAX_RMS.powi(2) * samples.len() as f64;
        let low =
            Pattern { pool: Pool::encode(product.out.dtype, &table.low), axes: self.result_axes(rows * cols, cols) };
        let high = (!table.high[0].is_empty()).then(|| Pool::encode(product.out.dtype, &table.high));
        let gross_error = draft.gross_error;
        let plain = Recipe::new(self.patterns(draft), vec![None, None, Some(Expected { low, high })]);
        Recipe { samples, gross_error, conclusive, ..plain }
    }

    /// Picks one element for each distinct result that has a variance.
    fn add_samples(&mut self, batch: &[usize], lane: usize, values: &Values, samples: &mut Vec<Sample>) {
        if values.variance.is_empty() {
            return;
        }
        let (product, limits) = (self.product, self.limits);
        // Half come from the last repeat, where a kernel's edge code runs.
        let [row_offsets, col_offsets] = [0, 1].map(|side| {
            let (period, stride) = (self.periods[side], product.out.stride(OUTER[side]));
            let offset = |first: usize| {
                let last_repeat = (product.outer[side] - 1 - first) / period;
                (first + period * if self.random.coin() { last_repeat } else { self.random.below(last_repeat + 1) })
                    * stride
            };
            (0..period).map(offset).collect::<Vec<_>>()
        });
        samples.reserve(values.value.len());
        let start = product.out.batch_offset(batch);
        let offsets = row_offsets.iter().flat_map(|row| col_offsets.iter().map(move |col| start + row + col));
        let ((least, most), output) = (limits.result_range(), Float { precision: limits.output_bits, ..limits.output });
        for (position, offset) in offsets.enumerate() {
            let (value, bound) = (values.value[position], values.bound[position]);
            let flushed = if limits.flushes && value.abs() - bound < least { least * least } else { 0.0 };
            let variance = values.variance[position] + output.ulp(value).powi(2) * (1.0 / 12.0) + flushed;
            if variance.is_normal() && value.abs() + bound < most {
                let (offset, residual) = (offset * product.lanes() + lane, values.residual[position]);
                samples.push(Sample { operand: product.out.operand, offset, value, residual, variance });
            }
        }
    }
}
