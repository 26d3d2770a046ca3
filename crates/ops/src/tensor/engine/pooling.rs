//! Large cases repeat their data along the axes that the formula treats apart.
//!
//! The oracle then runs on the distinct rows alone, and still every element is compared. Periods are
//! odd primes, redrawn for each call, so no repeat lies at the distance of a tile.

use std::borrow::Cow;
use std::sync::Arc;

use kernelproof_numerics::{Array, Stream};

use super::form::{Repeat, Tensor};
use super::problem::Problem;
use crate::operand::Operand;
use crate::pattern::Axis;

/// Rows are distinct until they amount to this much work, and columns until a case does.
const DISTINCT_ROW_WORK: f64 = (1 << 19) as f64;
const DISTINCT_COLUMN_WORK: f64 = (1 << 23) as f64;

/// One of the first two primes from `least` up that are not `taken`; or `size`, if that is no larger.
fn period(size: usize, least: usize, taken: &mut Vec<usize>, random: &mut Stream) -> usize {
    let is_prime = |number: &usize| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
    let primes = (least.max(3)..).filter(is_prime).filter(|prime| !taken.contains(prime));
    // Among the smallest primes, the next is much more work.
    let prime = primes.take(1 + usize::from(least > 3 && random.coin())).last().unwrap_or(size);
    taken.extend((prime < size).then_some(prime));
    prime.min(size)
}

impl Problem {
    /// The problem on the distinct data.
    pub fn pooled(&self, random: &mut Stream) -> Self {
        let mut dims =
            Vec::from_iter(self.outputs().iter().flat_map(|tensor| &tensor.form).filter(|dim| dim.label().is_some()));
        dims.sort_by_key(|dim| (dim.size, dim.label()));
        dims.dedup();
        let (rows, columns): (Vec<_>, Vec<_>) =
            dims.into_iter().partition(|dim| matches!(dim.repeat, Repeat::Rows { .. }));
        let (work, all_rows) = (self.work(), rows.iter().map(|dim: &&super::Dim| dim.size as f64).product::<f64>());
        let mut wanted = (DISTINCT_ROW_WORK * all_rows / work).max(self.definition.least_rows() as f64);
        let (mut pooled, mut taken, mut share_kept) = (self.clone(), Vec::new(), 1.0);
        let is_worthwhile = all_rows > 1.25 * wanted;
        for (number, dim) in rows.iter().enumerate().filter(|_| is_worthwhile) {
            let share = wanted.powf(1.0 / (rows.len() - number) as f64).ceil();
            let size = period(dim.size, share as usize, &mut taken, random);
            (wanted, share_kept) = (wanted / size as f64, share_kept * size as f64 / dim.size as f64);
            pooled = pooled.resized(dim.label().unwrap_or_default(), size);
        }
        for dim in columns.iter().filter(|_| work * share_kept > DISTINCT_COLUMN_WORK) {
            if let Repeat::Columns { label, least } = dim.repeat {
                pooled = pooled.resized(label, period(dim.size, least, &mut taken, random));
            }
        }
        pooled
    }

    pub fn recipe_bytes(&self) -> f64 {
        if self.is_empty() {
            return 0.0;
        }
        let pooled = self.pooled(&mut Stream::new("", 0));
        let distinct = |tensor: &Tensor| tensor.form.iter().map(|dim| dim.size as f64).product::<f64>();
        let stored: f64 = pooled.tensors.iter().map(distinct).sum();
        // Tables hold 32-bit offsets.
        if stored >= f64::from(1 << 30) {
            return f64::INFINITY;
        }
        // A case's fills keep their pools together, and a formula has some 40 temporaries.
        let chunk = pooled.largest_array() / pooled.longest_rows().map_or(1.0, |rows| rows.1 as f64);
        8.0 * (16.0 * stored + 40.0 * chunk / self.definition.unfolding(&self.case) + 6.0 * chunk)
    }
}

/// Where the elements of an operand lie in its pool, which follows the operand's order in memory.
pub struct Placing {
    /// The pool's size along each of the operand's axes.
    sizes: Vec<usize>,
    order: Vec<usize>,
    pub axes: Vec<Axis>,
}

impl Placing {
    pub fn new(operand: &Operand, full: &Tensor, pooled: &Tensor) -> Self {
        let splits = full.splits();
        let sizes = Vec::from_iter(
            splits.iter().map(|run| pooled.form[run.clone()].iter().map(|dim| dim.size).product::<usize>()),
        );
        let mut order = Vec::from_iter(0..sizes.len());
        order.sort_by_key(|&axis| std::cmp::Reverse(operand.strides[axis]));
        let axis = |(axis, run): (usize, std::ops::Range<usize>)| {
            let step: usize =
                order.iter().rev().take_while(|&&finer| finer != axis).map(|&finer| sizes[finer]).product();
            let dims =
                Vec::from_iter(run.map(|dim| (full.form[dim].size, pooled.form[dim].size)).filter(|dim| dim.0 > 1));
            if dims.iter().skip(1).all(|(size, period)| size == period) {
                return Axis::Cycle { period: sizes[axis], step };
            }
            Axis::Table(Arc::from_iter(
                (0..operand.shape[axis]).map(|position| (step * repeated(position, &dims)) as u32),
            ))
        };
        let axes = splits.into_iter().enumerate().map(axis).collect();
        Self { sizes, order, axes }
    }

    /// Puts values that are in the order of the form into the order of the pool.
    pub fn arrange<'a>(&self, values: Cow<'a, [f64]>) -> Cow<'a, [f64]> {
        let is_in_order = self.order.iter().filter(|&&axis| self.sizes[axis] > 1).is_sorted();
        if is_in_order {
            values
        } else {
            Array::new(self.sizes.clone(), values.into()).permuted(&self.order).value.into()
        }
    }
}

/// The number of the distinct element that element `number` repeats. Each axis is a size and a period.
pub fn repeated(mut number: usize, axes: &[(usize, usize)]) -> usize {
    let (mut distinct, mut step) = (0, 1);
    for &(size, period) in axes.iter().rev() {
        distinct += number % size % period * step;
        (number, step) = (number / size, step * period);
    }
    distinct
}
