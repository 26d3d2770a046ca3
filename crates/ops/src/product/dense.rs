//! Fills with no planted answer. They have few distinct rows and columns, on which the formula runs.

use kernelproof_numerics::{Arithmetic, Double, Format, Oracle, Stream, Values, pow2};

use super::draft::{Canvas, Draft};
use super::fills::{FULL_RANGE, SAME_SIGN, ZEROS};
use super::limits::magnitude;
use super::{Lanes, OUTER};
use crate::recipe::{Fill, Recipe, Sample};

/// Draws both factors, if they take part. `draw` gets the side that it draws for.
fn draw_factors(canvas: &mut Canvas, draw: impl Fn(usize, &mut Stream) -> f64) -> Draft {
    let mut draft = Draft::default();
    let depth = canvas.product.depth;
    for side in (0..2).filter(|_| canvas.product.multiplies()) {
        let (offsets, block) = (canvas.random.permutation(depth), depth + canvas.periods[side] - 1);
        draft.factors[side] = canvas
            .factor(side, offsets, block, |values, _, random| values.extend((0..block).map(|_| draw(side, random))));
    }
    draft
}

fn finish(canvas: Canvas, draft: Draft, arithmetic: &dyn Arithmetic, adjust: impl Fn(&mut Lanes<Values>)) -> Recipe {
    let (product, periods) = (canvas.product, canvas.periods);
    canvas.finish(draft, |draft, matrices, old| {
        let [left, right] =
            [0, 1].map(|side| draft.factors[side].gather(matrices[side], 0..product.depth, periods[side]));
        let mut results = product.formula(arithmetic, periods[0] * periods[1], [&left, &right], old);
        adjust(&mut results);
        results
    })
}

/// `x` with at most `bits` bits, or zero if it would be subnormal in `format`.
fn narrow(x: f64, bits: u32, min_normal: f64) -> f64 {
    // Veltkamp's splitting rounds to nearest.
    let spread = x * (pow2(53 - bits as i32) + 1.0);
    let rounded = if bits >= 53 { x } else { spread - (spread - x) };
    if rounded.abs() < min_normal { 0.0 } else { rounded }
}

/// The rounding probe: normal data, which shows how the accumulator rounds.
pub fn probe(mut canvas: Canvas) -> Recipe {
    let (product, limits) = (canvas.product, canvas.limits);
    let least = limits.inputs.map(|format| format.min_normal());
    let mut draft =
        draw_factors(&mut canvas, |side, random| narrow(random.normal(), limits.input_bits[side], least[side]));
    let (old_scale, least_old) = (limits.old_scale(1.0, 8.0), limits.result_range().0);
    let old_bits = limits.output_bits.min(limits.accumulator.bits);
    draft.old = canvas.old(|random| narrow(old_scale * random.normal(), old_bits, least_old));
    let terms = if product.multiplies() { product.depth as f64 } else { 0.0 };
    draft.gross_error = (limits.alpha * terms + magnitude(product.beta) * old_scale) / 4.0;
    finish(canvas, draft, &Oracle(limits.accumulator), |lanes| {
        // 3M forms (a+a')(b+b') and two plain products, and each part of the result draws on all
        // three. Their magnitudes add up to at most twice those of both parts' own terms.
        if let (true, [re, im]) = (limits.three_m, &mut lanes[..]) {
            re.bound.iter_mut().zip(&im.bound).for_each(|(own, other)| *own = 3.0 * (*own + other));
            re.variance.iter_mut().zip(&im.variance).for_each(|(own, other)| *own = 4.0 * (*own + other));
            im.bound.clone_from(&re.bound);
            im.variance.clone_from(&re.variance);
        }
    })
}

/// Ones, with infinity in the last term alone or in all the others. Every result is infinite.
///
/// Compensated and split sums turn any infinity into NaN, and so fail both ways. A kernel that
/// fails only on the last term multiplies that term by its own zero padding.
pub fn infinities(mut canvas: Canvas, in_last_term: bool) -> Recipe {
    let product = canvas.product;
    let mut draft = Draft::default();
    for side in 0..2 {
        let offsets = (1..=product.depth).map(|term| u32::from((term == product.depth) == in_last_term)).collect();
        draft.factors[side] = canvas.factor(side, offsets, 2, |values, _, _| values.extend([1.0, f64::INFINITY]));
    }
    draft.old = canvas.old(|random| random.signed(8));
    canvas.finish(draft, |_, _, _| vec![Values { value: vec![f64::INFINITY * product.alpha.re], ..Values::default() }])
}

pub fn sum_of(mut canvas: Canvas, terms: &[(usize, [f64; 2])]) -> Recipe {
    let product = canvas.product;
    let mut draft = Draft::default();
    for side in 0..2 {
        let mut offsets = vec![terms.len() as u32; product.depth];
        terms.iter().enumerate().for_each(|(number, term)| offsets[term.0] = number as u32);
        draft.factors[side] = canvas.factor(side, offsets, terms.len() + 1, |values, lane, _| {
            values.extend(terms.iter().map(|term| if lane == 0 { term.1[side] } else { 0.0 }).chain([0.0]));
        });
    }
    draft.old = canvas.old(|_| 0.0);
    let last: usize = [0, 1].map(|side| (product.outer[side] - 1) * product.out.stride(OUTER[side])).iter().sum();
    let samples = [0, last].map(|offset| Sample::unjudged(product.out.operand, offset * product.lanes())).into();
    Recipe { samples, ..unjudged(&canvas, draft) }
}

fn unjudged(canvas: &Canvas, draft: Draft) -> Recipe {
    Recipe::new(canvas.patterns(draft), vec![None; 3])
}

/// Integer products are exact in any order, so any data will do whose sums fit the result.
pub fn integers(mut canvas: Canvas, fill: Fill) -> Recipe {
    let product = canvas.product;
    let formats = product.factors.each_ref().map(|part| part.dtype.format());
    let half = (pow2(canvas.limits.output_bits as i32) - 1.0) / 2.0;
    let room = (half / (magnitude(product.alpha).max(1.0) * product.depth.max(1) as f64)).sqrt().floor();
    let wide = fill == FULL_RANGE || fill == SAME_SIGN;
    let limit = if wide { room } else { room.min(3.0) };
    let mut draft = draw_factors(&mut canvas, |side, random| {
        let (low, high) = (formats[side].min().max(-limit), formats[side].max().min(limit));
        let draw = random.signed(high.max(1.0) as u64);
        match fill {
            // Sums this deep must be sparse to fit.
            _ if high < 1.0 => {
                f64::from(random.one_in((magnitude(product.alpha) * product.depth as f64 / half) as usize * 4 + 1))
            }
            // The extremes show saturation in 16 bits; large sums of one sign show a float accumulator.
            FULL_RANGE if random.one_in(4) => random.pick(&[low, high]),
            SAME_SIGN => high - (draw.abs() / 4.0).floor(),
            ZEROS if random.one_in(3) => 0.0,
            _ if low < 0.0 => draw,
            _ => draw.abs(),
        }
    });
    let old_limit = if wide { half / magnitude(product.beta).max(1.0) } else { 8.0 };
    draft.old = canvas.old(|random| random.signed(old_limit as u64));
    draft.gross_error = if wide { f64::INFINITY } else { 0.0 };
    finish(canvas, draft, &Double, |_| {})
}

/// Normal data (uniform for integers) in which no row or column repeats, with no expected result.
pub fn random(mut canvas: Canvas) -> Recipe {
    let product = canvas.product;
    let draw = |format: Format, random: &mut Stream| match format {
        Format::Float(_) => random.normal(),
        Format::Int { .. } => random.signed(127),
    };
    let mut draft = draw_factors(&mut canvas, |side, random| draw(product.factors[side].dtype.format(), random));
    draft.old = canvas.old(|random| draw(product.out.dtype.format(), random));
    unjudged(&canvas, draft)
}
