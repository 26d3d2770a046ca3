//! Data for ops that are one sum of products: integers, on which the oracle finds every order exact.
//!
//! Along one axis of the sum, terms come in shuffled triples `a·b₁, a·b₂, a·(−b₁−b₂)`. Those survive
//! padding, stride and dilation. They cancel, so partial sums are large and results are small enough
//! for a narrow output to show one missing product.

use kernelproof_numerics::{Array, DType, Stream, pow2};

use crate::case::Case;
use crate::contract::{Algorithm, Contract};
use crate::recipe::{Aim, Fill};
use crate::tensor::engine::{Data, Inputs, NORMAL, SMALL, compute_type};

const WIDE: [Fill; 2] = [Fill::new("wide", Aim::Precision), Fill::new("wide-t", Aim::Precision)];
const SELECTOR: [Fill; 2] = [Fill::new("selector", Aim::Precision), Fill::new("selector-t", Aim::Precision)];
/// Results with more bits than the output, and no triples.
const ROUND: Fill = Fill::new("round", Aim::Precision);
/// About two products in each sum.
const SPARSE: Fill = Fill::new("sparse", Aim::Structure);

/// Every tap of the last channel and of one other, and zeros in the rest.
const TWO_CHANNELS: Fill = Fill::new("two-channels", Aim::Structure);

pub const DTYPES: &[DType] = &[DType::F32, DType::F64, DType::F16, DType::Bf16, DType::Tf32];

pub fn out_type(case: &Case) -> DType {
    if case.dtype() == DType::Tf32 { DType::F32 } else { case.dtype() }
}

pub fn product_types(case: &Case) -> Option<[DType; 3]> {
    Some([case.dtype(), case.dtype(), compute_type(case.dtype())])
}

fn is_transformed(contract: &Contract) -> bool {
    matches!(contract.algorithm, Algorithm::Winograd | Algorithm::Fft)
}

pub fn fills(contract: &Contract) -> Vec<Fill> {
    if is_transformed(contract) {
        return vec![TWO_CHANNELS, SPARSE, SMALL, NORMAL];
    }
    let mut fills = vec![SMALL, WIDE[0], NORMAL, SELECTOR[0], SELECTOR[1], WIDE[1], SPARSE];
    fills.extend((contract.output_bits < contract.accumulator_bits).then_some(ROUND));
    fills
}

/// A transform spreads the error of each element over its neighbours, so the bound is normwise: the
/// largest of `source`, times the magnitudes in a row of `filter`. The factor is empirical, and leaves
/// room above F(6×6, 3×3). On sparse integers the result must still round to the right one, so a
/// missing tap shows at any size.
pub fn allow_for_transform(result: Array, inputs: &Inputs, source: &Array, filter: &Array) -> Array {
    const GROWTH: f64 = 2048.0;
    let Some((fill, contract)) = inputs.judged.filter(|judged| is_transformed(judged.1)) else { return result };
    let largest = source.value.iter().fold(0.0, |most, value| value.abs().max(most));
    let roundoff = pow2(-(contract.input_bits.min(contract.accumulator().bits) as i32));
    let most = if fill == SPARSE || fill == TWO_CHANNELS { 0.15 } else { f64::INFINITY };
    let totals = filter.abs().sum(&[filter.rank() - 1]);
    result.widened(&totals.mapped(|total| (GROWTH * roundoff * largest * total).min(most)))
}

/// Each factor is an input's name and the axis of it that has the triples. A sum has `terms` in all.
pub fn draw(data: &mut Data, factors: [(&str, usize); 2], terms: f64) {
    let fill = data.fill;
    let depth = data.shape(factors[0].0)[factors[0].1];
    if fill == TWO_CHANNELS {
        // In a weight's gradient the taps are all the positions of an image, which is too many.
        let (live, one_in) = ([data.random.below(depth), depth - 1], (terms / depth as f64 / 32.0).ceil() as usize);
        for (role, (name, axis)) in factors.into_iter().enumerate() {
            data.set_rows(name, &[axis], |row, _, random| {
                live.iter().for_each(|&channel| {
                    row[channel] = f64::from(role == 0 || random.one_in(one_in)) * random.signed(1)
                });
            });
        }
        data.set("bias", |random| random.signed(4));
    } else if fill == SPARSE || SELECTOR.contains(&fill) {
        let sparse = usize::from(fill == SELECTOR[0]);
        let one_in = (terms / 2.0).max(1.0) as usize;
        data.set(factors[sparse].0, |random| if random.one_in(one_in) { random.signed(1) } else { 0.0 });
        if fill == SPARSE {
            data.set(factors[1 - sparse].0, |random| random.signed(2));
            data.set("bias", |random| random.signed(4));
        }
    } else if fill == SMALL || fill == ROUND || WIDE.contains(&fill) {
        let first = if fill == SMALL { data.random.below(2) } else { usize::from(fill == WIDE[1]) };
        plant(data, [factors[first], factors[1 - first]], terms);
    }
}

/// The first factor repeats within a triple, and the second cancels.
fn plant(data: &mut Data, factors: [(&str, usize); 2], terms: f64) {
    let (contract, format) = (data.contract, data.format());
    let depth = data.shape(factors[0].0)[factors[0].1];
    let triples = if depth < 4 || data.fill == ROUND { 0 } else { ((depth - 4) / 3).max(1) };
    let core = depth - 3 * triples;
    let core_terms = terms * core as f64 / depth as f64;
    // The magnitudes of all terms must add up to an exact integer; a sixteenth is left for the bias.
    let budget = pow2(contract.accumulator().bits as i32) * 15.0 / 16.0;
    let exact_up_to = pow2(format.precision as i32).min(format.max());
    let share = |product: f64| {
        let cancelling = exact_up_to.min(product).floor().max(2.0);
        [exact_up_to.min(product / cancelling).floor().max(1.0), cancelling]
    };
    let largest_result =
        if triples > 0 { pow2(contract.output_bits as i32) * core_terms.sqrt() } else { format.max() / 2.0 };
    let (triple_sizes, core_sizes) = match data.fill {
        SMALL => ([1.0, 2.0], [if core_terms > 1000.0 { 1.0 } else { 2.0 }; 2]),
        ROUND => ([0.0; 2], [(budget.min(largest_result) / terms).sqrt().clamp(1.0, exact_up_to).floor(); 2]),
        _ => (share(budget / terms), share((budget / terms).min(largest_result / core_terms))),
    };
    // A narrow accumulator leaves room for only some of the terms.
    let one_in = if 4.0 * terms > budget { (4.0 * terms / budget).ceil() as usize } else { 1 };
    let order = data.random.permutation(depth);
    for (role, (name, axis)) in factors.into_iter().enumerate() {
        let draw = |limit: f64, random: &mut Stream| {
            if role == 1 || random.one_in(one_in) { random.signed(limit as u64) } else { 0.0 }
        };
        data.set_rows(name, &[axis], |row, _, random| {
            order[..core].iter().for_each(|&term| row[term as usize] = draw(core_sizes[role], random));
            for triple in order[core..].chunks(3) {
                let first = draw(triple_sizes[role] / (1 + role) as f64, random);
                let second = if role == 0 { first } else { draw(triple_sizes[role] / 2.0, random).copysign(first) };
                let third = if role == 0 { first } else { -(first + second) };
                triple.iter().zip([first, second, third]).for_each(|(&term, entry)| row[term as usize] = entry);
            }
        });
    }
    let bias = if data.fill == SMALL { 8.0 } else { exact_up_to.min(budget / 16.0) };
    data.set("bias", |random| random.signed(bias as u64));
}
