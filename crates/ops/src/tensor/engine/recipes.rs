//! Drawing a fill, running the oracle on it, and packing both as a [`Recipe`].

use std::borrow::Cow;
use std::sync::Arc;

use kernelproof_numerics::{Accumulator, Array, Double, Float, Precision, Stream};

use super::audits::{Ties, Ulps};
use super::data::Data;
use super::expect::{Target, gross_error, tells_zero};
use super::form::{Repeat, Tensor};
use super::pooling::{Placing, repeated};
use super::problem::{Inputs, Problem};
use super::{EXHAUSTIVE, NORMAL, SMALL, SPECIAL, UNORDERED};
use crate::contract::Contract;
use crate::operand::Operand;
use crate::pattern::{Pattern, Pool};
use crate::recipe::{Aim, Expected, Fill, Fills, Recipe, Sample};

const ALL_NAN: Fill = Fill::new("all-nan", Aim::Soiling);
/// The errors of one row have much in common, so the typical error is judged only over this many rows.
const TYPICAL_ROWS: usize = 16;
/// Samples from each output, and the work that may go into their variances.
const MAX_SAMPLES: usize = 1024;
const MAX_SAMPLE_WORK: f64 = (1 << 24) as f64;

pub struct TensorFills {
    pub problem: Problem,
    pub operands: Vec<Operand>,
    pub contract: Contract,
}

impl Fills for TensorFills {
    fn list(&self) -> Vec<Fill> {
        let Self { problem, contract, .. } = self;
        if problem.is_empty() {
            return vec![NORMAL];
        }
        let mut fills = problem.definition.fills(&problem.case, contract);
        fills.extend((!self.operands[0].dtype.is_integer()).then_some(ALL_NAN));
        fills.retain(|fill| !(contract.finite_only && [SPECIAL, UNORDERED, ALL_NAN].contains(fill)));
        fills
    }

    fn recipe(&self, fill: Fill, mut random: Stream) -> Recipe {
        let poison = |operand: &Operand| Pattern::poison(operand.dtype, operand.shape.len());
        let mut recipe = Recipe::new(self.operands.iter().map(poison).collect(), vec![None; self.operands.len()]);
        if self.problem.is_empty() {
            // A kernel may still look at its offsets and scales.
            for (pattern, operand) in recipe.before.iter_mut().zip(&self.operands) {
                pattern.pool = Pool::of_one(operand.dtype, f64::from(!operand.dtype.is_integer()).into());
            }
            return recipe;
        }
        let pooled = if fill == Fill::RANDOM { self.problem.clone() } else { self.problem.pooled(&mut random) };
        let is_judged = fill != Fill::RANDOM && fill != ALL_NAN;
        let mut data = Data::new(&pooled, if is_judged { fill } else { NORMAL }, &self.contract, random);
        pooled.definition.draw(&mut data);
        let may_flush = data.keeps_subnormals && self.contract.flushes_subnormals;
        let mut arrays = data.finish();
        let placing =
            |index: usize| Placing::new(&self.operands[index], &self.problem.tensors[index], &pooled.tensors[index]);
        for (index, array) in arrays.iter().enumerate().skip(usize::from(fill == ALL_NAN)) {
            let placing = placing(index);
            let pool = Pool::encode(self.operands[index].dtype, &[placing.arrange(Cow::Borrowed(&array.value))]);
            recipe.before[index] = Pattern { pool, axes: placing.axes };
        }
        if !is_judged {
            return recipe;
        }

        let precision = self.precision();
        for (array, tensor) in arrays.iter_mut().zip(&pooled.tensors) {
            array.precision = Some(precision);
            let least = tensor.dtype.format().float().map_or(0.0, Float::min_normal);
            if may_flush && array.value.iter().any(|&value| value != 0.0 && value.abs() < least) {
                array.bound =
                    array.value.iter().map(|value| if value.abs() < least { value.abs() } else { 0.0 }).collect();
            }
        }
        let arrays = Vec::from_iter(arrays.into_iter().map(Cow::Owned));
        let judged = Some((fill, &self.contract));
        let inputs = Inputs {
            case: &pooled.case,
            arithmetic: &Double,
            judged,
            precision: Some(precision),
            tensors: &pooled.tensors,
            arrays: &arrays,
        };
        let mut results = pooled.evaluate(&inputs);
        let best = results.split_off(pooled.outputs().len()).pop();
        if fill == EXHAUSTIVE {
            self.measure_ulps(&arrays[0], &results[0], &mut recipe);
        } else if let Some((along, best)) = pooled.definition.picks_along(&pooled.case).zip(best) {
            if results.last().is_some_and(|positions| positions.bound.iter().any(|bound| bound.is_infinite())) {
                self.audit_ties(&pooled, along, arrays[0].clone().into_owned(), best, &mut recipe);
            }
        } else if fill == NORMAL && results.iter().any(|result| !result.bound.is_empty()) {
            recipe.samples = self.samples(&pooled, &inputs);
        }

        let (first_output, slack) = (pooled.input_count(), precision.slack());
        recipe.bitwise = pooled.definition.is_bitwise(&pooled.case);
        recipe.conclusive = results.iter().any(|result| tells_zero(result, slack)) || recipe.audit.is_some();
        recipe.gross_error = match fill.aim {
            Aim::Precision => f64::INFINITY,
            _ if recipe.bitwise || (fill == SMALL && results[0].bound.is_empty()) => 0.0,
            _ => gross_error(&results[0], self.operands[first_output].dtype),
        };
        for (index, result) in (first_output..).zip(results) {
            let (placing, target) = (placing(index), self.target(index));
            let encode = |values: Vec<f64>| Pool::encode(target.dtype, &[placing.arrange(values.into())]);
            let (low, high) = if recipe.bitwise {
                (encode(result.value), None)
            } else {
                let [low, high] = target.ends(result, slack).map(encode);
                let is_exact = low.bytes() == high.bytes();
                (low, (!is_exact).then_some(high))
            };
            recipe.after[index] = Some(Expected { low: Pattern { pool: low, axes: placing.axes }, high });
        }
        recipe
    }
}

impl TensorFills {
    fn precision(&self) -> Precision {
        let (contract, is_one_product) = (&self.contract, self.problem.definition.is_one_product());
        let own = Accumulator { bits: contract.accumulator_bits, truncates: contract.truncates };
        let bits = contract.intermediate_bits;
        // Of the formats in use with fewer bits than f32, only f16 has less range.
        let range = if bits == 11 && self.problem.case.dtype().bytes() == 2 { Float::F16 } else { own.range() };
        Precision {
            accumulator: if is_one_product { contract.accumulator() } else { own },
            intermediate: (bits < own.bits && !is_one_product).then_some(Float { precision: bits, ..range }),
            absolute_functions: contract.absolute_functions,
            tracks_variance: false,
        }
    }

    fn target(&self, operand: usize) -> Target {
        Target::new(self.operands[operand].dtype, self.problem.outputs()[0].dtype, &self.contract)
    }

    /// Runs the oracle again on the first rows, with variances.
    fn samples(&self, pooled: &Problem, inputs: &Inputs) -> Vec<Sample> {
        let count = |tensor: &Tensor, keep: fn(Repeat) -> bool| {
            tensor.form.iter().filter(|dim| keep(dim.repeat)).map(|dim| dim.size).product::<usize>()
        };
        let output = &pooled.outputs()[0];
        let (elements, all_rows) =
            (count(output, |_| true), count(output, |repeat| matches!(repeat, Repeat::Rows { .. })));
        // The results of a product err apart from one another, whatever their rows.
        let is_product = pooled.definition.product_types(&pooled.case).is_some();
        let rows = if is_product { elements / output.form.last().map_or(1, |dim| dim.size.min(16)) } else { all_rows };
        if rows < TYPICAL_ROWS || elements < Recipe::MIN_SAMPLES {
            return Vec::new();
        }
        let share = (2.0 * TYPICAL_ROWS as f64 / rows as f64).max(MAX_SAMPLES as f64 / elements as f64).min(1.0);
        let first_rows = pooled.longest_rows().map(|(label, size)| (label, 0..(share * size as f64).ceil() as usize));
        let kept = pooled
            .longest_rows()
            .zip(first_rows.as_ref())
            .map_or(1.0, |(all, first)| first.1.len() as f64 / all.1 as f64);
        if kept * elements as f64 * pooled.definition.terms(&pooled.case) > MAX_SAMPLE_WORK {
            return Vec::new();
        }
        let precision = Some(Precision { tracks_variance: true, ..self.precision() });
        let results = pooled.evaluate_rows(&Inputs { precision, ..*inputs }, first_rows);
        // Doubles err as much as a kernel that works in them.
        let errors = if self.contract.accumulator_bits > 32 { 2.0 } else { 1.0 };
        let mut samples = Vec::new();
        for (index, result) in (pooled.input_count()..self.operands.len()).zip(&results) {
            let (target, form) = (self.target(index), &self.problem.tensors[index].form);
            let axes = Vec::from_iter(result.shape.iter().zip(form).map(|(&size, dim)| (size, dim.size)));
            let most = target.dtype.format().max() / 2.0;
            for at in (0..result.variance.len())
                .step_by((result.len() / MAX_SAMPLES) | 1)
                .filter(|_| !target.dtype.is_integer())
            {
                let (value, variance) =
                    (result.value[at], errors * result.variance[at] + target.variance(result.value[at]));
                if variance.is_normal() && value.abs() + result.bound_at(at) < most {
                    let offset = self.operands[index].nth_offset(repeated(at, &axes));
                    samples.push(Sample { operand: index, offset, value, residual: 0.0, variance });
                }
            }
        }
        if samples.len() < Recipe::MIN_SAMPLES { Vec::new() } else { samples }
    }

    fn audit_ties(&self, pooled: &Problem, along: usize, input: Array, best: Array, recipe: &mut Recipe) {
        let last = self.operands.len() - 1;
        let positions = self.operands[last].clone();
        let forms = self.problem.tensors[last].form.iter().zip(&pooled.tensors[last].form);
        let axes = forms.map(|(full, pooled)| (full.size, pooled.size)).collect();
        recipe.samples =
            (0..positions.len()).map(|number| Sample::unjudged(last, positions.nth_offset(number))).collect();
        recipe.audit = Some(Arc::new(Ties { positions, axes, along, input, best }));
    }

    /// What may be flushed, and what overflows, is left out.
    fn measure_ulps(&self, input: &Array, result: &Array, recipe: &mut Recipe) {
        let index = self.problem.input_count();
        let target = self.target(index);
        let Some(format) = target.dtype.format().float() else { return };
        let counts = |&at: &usize| {
            let size = result.value[at].abs();
            input.bound_at(at) == 0.0
                && result.bound_at(at).is_finite()
                && (target.least..=format.max()).contains(&size)
        };
        let sample = |at: usize| {
            (
                Sample::unjudged(index, self.operands[index].nth_offset(at)),
                (result.value[at], format.ulp(result.value[at])),
            )
        };
        let (samples, truths) = (0..result.len()).filter(counts).map(sample).unzip();
        recipe.samples = samples;
        recipe.audit = Some(Arc::new(Ulps(truths)));
    }
}
