//! Planted cancellation: data on which every product is non-zero and the answer is still known.
//!
//! The terms of the sum are shuffled triples `a·b₁, a·b₂, a·(−b₁−b₂)`, which cancel, and a core of
//! at most six, which gives the answer. All are integers, and no partial sum in any order leaves
//! the accumulator's exact range, so a right kernel gives exactly the rounded core product.

use kernelproof_numerics::{Double, Stream, exponent, pow2};

use super::draft::{Canvas, Draft, Factor};
use super::fills::{RANGE, ROUND, SPECIAL, SPIKE, SUBNORMAL, TIE, WIDE, ZEROS};
use super::limits::{Limits, floor_pow2, magnitude};
use crate::recipe::{Aim, Fill, Recipe};

/// Old results in the small fills are integers up to this.
pub const SMALL_OLD: f64 = 8.0;
/// Six products of entries up to 2.
const SMALL_CORE: f64 = 24.0;
const MAX_SPIKES: usize = 8;

/// How the terms of the sum are shared out.
#[derive(Clone, Copy, Debug)]
struct Terms {
    triples: usize,
    core: usize,
    spike_pairs: usize,
}

impl Terms {
    fn new(depth: usize, spiked: bool) -> Self {
        let spike_pairs = if spiked { ((depth - 1) / 2).min(depth.div_ceil(4)).min(MAX_SPIKES) } else { 0 };
        let rest = depth - 2 * spike_pairs;
        let triples = if rest < 4 { 0 } else { ((rest - 4) / 3).max(1) };
        Self { triples, core: rest - 3 * triples, spike_pairs }
    }
}

/// How many times its largest product a partial sum of this many triples can reach.
///
/// A triple adds at most one largest product to any partial sum, with a random sign. Past 81
/// triples, Hoeffding's inequality leaves a chance of 2·exp(−81/2) ≈ 5e-18 to exceed 9√n.
fn reach(triples: usize) -> f64 {
    (triples as f64).min(9.0 * (triples as f64).sqrt())
}

/// The sizes of one fill's integers. Pairs are for the repeating and the cancelling factor.
#[derive(Clone, Copy, Debug)]
struct Sizes {
    core: [f64; 2],
    triple: [f64; 2],
    /// Powers of two on the triples alone.
    triple_scale: [f64; 2],
    /// Only one in this many triples is non-zero in a row.
    spacing: usize,
    old: f64,
    /// No partial sum of products exceeds this.
    peak: f64,
}

impl Sizes {
    fn new(limits: &Limits, fill: Fill, terms: Terms, sides: [usize; 2], accumulates: bool) -> Self {
        let budget = limits.budget() / if fill == SPIKE { 2.0 } else { 1.0 };
        let exact_up_to = sides.map(|side| pow2(limits.input_bits[side] as i32));
        // A kernel may fold alpha into a factor.
        let range = sides.map(|side| limits.inputs[side].max() / limits.alpha.max(1.0) / limits.growth.min(2.0));
        let output_exact = pow2(limits.output_bits as i32);
        let cap = match fill {
            _ if WIDE.contains(&fill) => Some(output_exact.min(budget / 4.0)),
            ROUND => Some(budget / 2.0),
            TIE => Some((8.0 * output_exact).min(budget / 2.0)),
            _ => None,
        };
        let (core, old) = match cap.map(|cap| cap.min(limits.result_cap(1.0))) {
            None => ([(SMALL_CORE / terms.core.max(1) as f64).sqrt().floor(); 2], SMALL_OLD),
            Some(cap) => {
                let share = if accumulates { cap / 2.0 } else { cap };
                let entry = (share / (limits.growth * terms.core as f64)).sqrt().floor();
                let limit = if WIDE.contains(&fill) { exact_up_to } else { range };
                (limit.map(|limit| entry.min(limit.floor()).max(1.0)), share.floor())
            }
        };
        let core_peak = limits.growth * terms.core as f64 * core[0] * core[1];
        let room = (budget - core_peak - if accumulates { old } else { 0.0 }) / limits.growth;
        let mut sizes = Self { core, triple: [1.0, 2.0], triple_scale: [1.0; 2], spacing: 1, old, peak: 0.0 };
        let mut live = terms.triples;
        let largest_product = room / reach(terms.triples).max(1.0);
        if largest_product < 2.0 {
            live = ((room / 2.0).max((room / 18.0).powi(2)) as usize).clamp(1, terms.triples.max(1));
            sizes.spacing = terms.triples.div_ceil(live).max(1);
        } else if WIDE.contains(&fill) {
            let cancelling = exact_up_to[1].min(largest_product).floor();
            let repeating = exact_up_to[0].min(largest_product / cancelling).floor();
            sizes.triple = [repeating, cancelling];
            let mut spare = floor_pow2(largest_product / (repeating * cancelling));
            for (side, most) in [spare.sqrt(), spare].into_iter().enumerate() {
                sizes.triple_scale[side] = floor_pow2(most.min(spare).min(range[side] / sizes.triple[side])).max(1.0);
                spare /= sizes.triple_scale[side];
            }
        }
        let triple_product: f64 = sizes.triple.iter().chain(&sizes.triple_scale).product();
        sizes.peak = core_peak + limits.growth * reach(live) * triple_product;
        sizes
    }
}

/// The factors of a spike, whose product is half the accumulator's range.
fn spike_heights(limits: &Limits) -> [f64; 2] {
    let bits = limits.accumulator.bits as i32 - 1;
    [pow2(bits - bits / 2), pow2(bits / 2)]
}

/// The scale on each factor that brings a spike into its format's range, if there is one.
pub fn spike_unit(limits: &Limits) -> Option<f64> {
    let [left, right] = limits.inputs;
    let scale = floor_pow2(left.max().min(right.max()) / spike_heights(limits)[0]).min(1.0);
    (scale >= left.min_normal().max(right.min_normal()) && limits.is_exact(scale * scale, SMALL_OLD)).then_some(scale)
}

/// Scales that make factor `side` subnormal, and its products normal.
pub fn subnormal_scales(limits: &Limits, side: usize) -> Option<[f64; 2]> {
    // Narrow inputs lose their low bits below the normal range too.
    let small = limits.inputs[side].min_normal() * pow2(1 - limits.input_bits[side] as i32);
    let large = floor_pow2(limits.inputs[1 - side].max() / (8.0 * limits.alpha)).min(pow2(60));
    let scales = if side == 0 { [small, large] } else { [large, small] };
    let fits = limits.alpha >= 1.0 && large >= limits.inputs[1 - side].min_normal();
    (fits && limits.is_exact(small * large, SMALL_OLD)).then_some(scales)
}

/// Scales far from 1: opposite ones, or like ones that make the results large or small too.
fn range_scales(limits: &Limits, random: &mut Stream) -> [f64; 2] {
    let headroom = |side: usize| {
        let format = limits.inputs[side];
        (exponent(format.max()) - 4).min(-format.min_exponent) - exponent(limits.alpha).abs()
    };
    let far = headroom(0).min(headroom(1)).clamp(0, if limits.accumulator.bits > 24 { 400 } else { 100 });
    let sign = random.pick(&[-1, 1]);
    let together = [far / 2, far / 3, far / 8].map(|exponent| pow2(sign * exponent));
    match together.into_iter().find(|scale| limits.is_exact(scale * scale, SMALL_OLD)) {
        Some(scale) if random.one_in(3) => [scale; 2],
        _ => [pow2(sign * far), pow2(-sign * far)],
    }
}

/// Drops the bits of `x` past the first `bits`.
fn truncate(x: f64, bits: u32) -> f64 {
    f64::from_bits(x.to_bits() & u64::MAX << (53 - bits))
}

pub fn plant(mut canvas: Canvas, fill: Fill) -> Recipe {
    let (product, limits) = (canvas.product, canvas.limits);
    let depth = if product.multiplies() { product.depth } else { 0 };
    let terms = Terms::new(depth, fill == SPIKE);
    let repeating = WIDE.iter().position(|&wide| wide == fill).unwrap_or_else(|| canvas.random.below(2));
    let sides = [repeating, 1 - repeating];
    let sizes = Sizes::new(limits, fill, terms, sides, product.accumulates());
    let scales = match fill {
        RANGE => range_scales(limits, &mut canvas.random),
        SPIKE => [spike_unit(limits).unwrap_or(1.0); 2],
        SUBNORMAL => subnormal_scales(limits, repeating).or(subnormal_scales(limits, 0)).unwrap_or([1.0; 2]),
        _ => [1.0; 2],
    };
    let unit = scales[0] * scales[1];
    let exact = limits.is_exact(unit, sizes.old);

    // The core comes first in `order`, then the spikes, then the triples.
    let order = canvas.random.permutation(depth);
    let mut draft = Draft::default();
    if depth > 0 {
        for (role, side) in sides.into_iter().enumerate() {
            let planter = Planter {
                terms,
                sizes,
                role,
                outer: canvas.periods[side],
                scale: scales[side],
                zeros: fill == ZEROS,
                bits: limits.input_bits[side],
                spike: spike_heights(limits)[role],
            };
            draft.factors[side] =
                canvas.factor(side, planter.offsets(&order), planter.block(), |block, lane, random| {
                    planter.draw(block, lane, random)
                });
        }
    }
    let old_scale = limits.old_scale(unit, sizes.old);
    draft.old = canvas.old(|random| {
        if fill == ZEROS && random.one_in(4) {
            0.0
        } else {
            old_scale * truncate(random.signed(sizes.old as u64), limits.output_bits)
        }
    });
    let has_infinity = fill == SPECIAL && add_specials(&mut canvas, &mut draft, terms.core);
    draft.gross_error = match fill.aim {
        Aim::Precision => f64::INFINITY,
        _ if exact => 0.0,
        // Half of the smallest term.
        _ => limits.alpha.min(limits.beta * old_scale) / 2.0,
    };

    // With other scalars each step rounds, by at most u times the largest partial sum and the
    // errors so far. The factor 2 is for the roundings of the terms themselves.
    let steps = (depth * product.lanes().pow(2) + 4) as f64;
    let sums = limits.accumulator.range();
    let largest = 2.0 * (limits.alpha * sizes.peak + magnitude(product.beta) * old_scale * sizes.old);
    let bound = match exact {
        true => 0.0,
        false if largest >= sums.max() => f64::INFINITY,
        false => (steps * limits.accumulator.roundoff()).exp_m1() * largest + 8.0 * steps * sums.min_normal(),
    };
    let [rows, cols] = canvas.periods;
    let core = order[..terms.core].iter().map(|&term| term as usize);
    canvas.finish(draft, |draft, matrices, old| {
        let [left, right] =
            [(0, rows), (1, cols)].map(|(side, outer)| draft.factors[side].gather(matrices[side], core.clone(), outer));
        let mut results = product.formula(&Double, rows * cols, [&left, &right], old);
        if !exact || has_infinity {
            // Doubles round the answer too, by no more than a kernel may.
            let bound = if limits.accumulator.bits > 32 { 2.0 * bound } else { bound };
            results.iter_mut().for_each(|lane| lane.bound = vec![bound; rows * cols]);
        }
        results
    })
}

/// Draws one factor. Its block holds the core's windows, the spikes', then the triples'.
struct Planter {
    terms: Terms,
    sizes: Sizes,
    /// 0 for the factor that repeats in a triple, 1 for the one that cancels.
    role: usize,
    outer: usize,
    scale: f64,
    zeros: bool,
    bits: u32,
    spike: f64,
}

impl Planter {
    /// The length of a sequence that has `count` distinct windows.
    fn sequence(&self, count: usize) -> usize {
        if count == 0 { 0 } else { count + self.outer - 1 }
    }

    fn block(&self) -> usize {
        let Terms { triples, core, spike_pairs } = self.terms;
        core * self.outer + (1 + self.role) * self.sequence(spike_pairs) + (1 + 2 * self.role) * self.sequence(triples)
    }

    fn offsets(&self, order: &[u32]) -> Vec<u32> {
        let mut offsets = vec![0; order.len()];
        let mut order = order.iter();
        let mut place =
            |offset: usize| offsets[*order.next().expect("one place for each term") as usize] = offset as u32;
        (0..self.terms.core).for_each(|term| place(term * self.outer));
        let mut start = self.terms.core * self.outer;
        for (count, members) in [(self.terms.spike_pairs, 2), (self.terms.triples, 3)] {
            // The members of a group share a window in one factor, and have one each in the other.
            let member_step = self.role * self.sequence(count);
            for group in 0..count {
                (0..members).for_each(|member| place(start + member * member_step + group));
            }
            start += (members - 1) * member_step + self.sequence(count);
        }
        offsets
    }

    fn draw(&self, block: &mut Vec<f64>, lane: usize, random: &mut Stream) {
        let Self { terms, sizes, role, .. } = *self;
        let first = block.len();
        let core_limit = sizes.core[role] as u64;
        block.extend((0..terms.core * self.outer).map(|_| truncate(random.signed(core_limit), self.bits)));
        if self.zeros {
            block[first..].iter_mut().filter(|_| random.one_in(3)).for_each(|entry| *entry = 0.0);
        }

        let spikes = self.sequence(terms.spike_pairs);
        let start = block.len();
        if role == 0 {
            // Each window of the sequence holds one spike, so each row activates one pair.
            block.extend((0..spikes).map(|position| {
                if lane == 0 && position % terms.spike_pairs == 0 { self.spike * random.signed(1) } else { 0.0 }
            }));
        } else {
            block.extend((0..spikes).map(|_| self.spike * random.signed(1)));
            (start..start + spikes).for_each(|position| block.push(-block[position]));
        }

        let (triples, scale) = (self.sequence(terms.triples), sizes.triple_scale[role]);
        let limit = sizes.triple[role] as u64 / (1 + role as u64);
        let start = block.len();
        block.extend((0..triples).map(|_| scale * random.signed(limit)));
        if role == 0 && (self.zeros || sizes.spacing > 1) {
            for (position, entry) in block[start..].iter_mut().enumerate() {
                if position % sizes.spacing != 0 || (self.zeros && random.one_in(3)) {
                    *entry = 0.0;
                }
            }
        } else if role == 1 {
            (start..start + triples)
                .for_each(|position| block.push((scale * random.signed(limit)).copysign(block[position])));
            (start..start + triples).for_each(|position| block.push(-(block[position] + block[position + triples])));
        }
        if self.scale != 1.0 {
            block[first..].iter_mut().for_each(|entry| *entry *= self.scale);
        }
    }
}

/// Puts NaN and infinity in the core and the old results, and says whether there is an infinity.
///
/// Each must reach exactly its row, column or element. They never meet a zero, on which
/// libraries differ.
fn add_specials(canvas: &mut Canvas, draft: &mut Draft, core: usize) -> bool {
    let random = &mut canvas.random;
    let mut has_infinity = false;
    // A special value in a factor with one row reaches every result, and would hide the others.
    let thin = canvas.periods.map(|outer| outer == 1);
    let chosen = random.below(3);
    for (side, Factor { block, lanes, .. }) in draft.factors.iter_mut().enumerate() {
        if lanes.is_empty() || (thin[side] && chosen != side) {
            continue;
        }

        let mut specials = vec![f64::NAN];
        if canvas.product.holds_infinity() {
            specials.push(f64::INFINITY * random.signed(1));
            random.shuffle(&mut specials);
            specials.truncate(if canvas.periods[side] > 2 { 2 } else { 1 });
        }
        for special in specials {
            has_infinity |= special.is_infinite();
            let (lane, matrix) = (random.below(lanes.len()), random.below(lanes[0].len() / *block));
            lanes[lane][matrix * *block + random.below(core * canvas.periods[side])] = special;
        }
    }
    if let Some(len) = draft.old.lanes.first().map(Vec::len) {
        // Both parts, since a kernel may or may not multiply by a real beta's zero imaginary part.
        let position = random.below(len);
        draft.old.lanes.iter_mut().for_each(|lane| lane[position] = f64::NAN);
    }
    has_infinity
}
