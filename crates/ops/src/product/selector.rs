//! The selector fill: one factor uses every bit, and the other picks one of its terms.

use kernelproof_numerics::{Accumulator, Addend, Arithmetic, Double, Matrix, Oracle, ScaledProduct, Values, pow2};

use super::draft::{Canvas, Draft};
use super::planted::SMALL_OLD;
use crate::recipe::Recipe;

/// Factor `full` gets odd significands of full width. A narrower input format cannot hold them.
pub fn select(mut canvas: Canvas, full: usize) -> Recipe {
    let (product, limits, periods) = (canvas.product, canvas.limits, canvas.periods);
    let (depth, picker, bits) = (product.depth, 1 - full, limits.input_bits[full] as i32);
    // Entries lie below 1, so that a narrower format rounds them and does not overflow.
    let unit = [pow2(-bits), 1.0]
        .into_iter()
        .find(|&unit| limits.is_exact(unit, SMALL_OLD) && limits.result_cap(unit) >= pow2(bits + 1));
    let (exact, unit) = (unit.is_some(), unit.unwrap_or(pow2(-bits)));
    let least = pow2(bits - 1);
    let odd_numbers = ((pow2(bits).min(limits.budget() - SMALL_OLD) - least) / 2.0) as u64;

    let mut draft = Draft::default();
    let (offsets, block) = (canvas.random.permutation(depth), depth + periods[full] - 1);
    draft.factors[full] = canvas.factor(full, offsets, block, |values, _, random| {
        values.extend((0..block).map(|_| {
            let draw = random.signed(odd_numbers);
            unit * (least + (2.0 * draw.abs() - 1.0)).copysign(draw)
        }));
    });
    // Each window of `depth` places holds one ±1, so each row of the picker has exactly one.
    let (offsets, block) = (canvas.random.permutation(depth), depth + periods[picker] - 1);
    let mut term_at = vec![0; depth];
    offsets.iter().enumerate().for_each(|(term, &offset)| term_at[offset as usize] = term);
    draft.factors[picker] = canvas.factor(picker, offsets, block, |values, lane, random| {
        let start = values.len();
        values.resize(start + block, 0.0);
        if lane == 0 {
            values[start..].iter_mut().step_by(depth).for_each(|value| *value = random.signed(1));
        }
    });
    let old_scale = limits.old_scale(unit, SMALL_OLD);
    draft.old = canvas.old(|random| old_scale * random.signed(SMALL_OLD as u64));
    draft.gross_error = limits.alpha * unit * least / 2.0;

    let len = periods[0] * periods[1];
    canvas.finish(draft, |draft, matrices, old| {
        let (entries, signs) = (&draft.factors[full], &draft.factors[picker]);
        let steps = if full == 0 { [periods[1], 1] } else { [1, periods[1]] };
        let picked_lane = |values: &Vec<f64>| {
            let mut picked = vec![0.0; len];
            for line in 0..periods[picker] {
                let place = line.next_multiple_of(depth);
                let sign = signs.lanes[0][matrices[picker] * signs.block + place];
                let start = matrices[full] * entries.block + entries.offsets[term_at[place - line]] as usize;
                for (position, entry) in values[start..][..periods[full]].iter().enumerate() {
                    picked[position * steps[0] + line * steps[1]] = sign * entry;
                }
            }
            Matrix::new(1, len, picked)
        };
        // The other terms are zero and add no error, so each result is a product of depth one.
        let picked: Vec<_> = entries.lanes.iter().map(picked_lane).collect();
        let one = [Matrix::new(1, 1, vec![1.0])];
        product.formula(&Scaling { rounds_in: (!exact).then_some(limits.accumulator) }, len, [&one, &picked], old)
    })
}

/// Arithmetic for products by the 1×1 matrix 1, which are only scalings.
struct Scaling {
    rounds_in: Option<Accumulator>,
}

impl Arithmetic for Scaling {
    fn sum_of_products(&self, len: usize, products: &[ScaledProduct], addends: &[Addend]) -> Values {
        if let Some(accumulator) = self.rounds_in {
            // These errors are not those of zero-mean sums, so they have no use for a variance.
            return Values { variance: Vec::new(), ..Oracle(accumulator).sum_of_products(len, products, addends) };
        }
        let entries: Vec<_> = products.iter().map(|product| product.right.row_major()).collect();
        let scaled = products.iter().zip(&entries).map(|(product, values)| Addend { scale: product.scale, values });
        Double.sum_of_products(len, &[], &scaled.chain(addends.iter().copied()).collect::<Vec<_>>())
    }
}
