//! How many distinct rows, columns and matrices a fill has.
//!
//! Data repeats with prime periods, redrawn for each call. So the answer is worked out once for
//! each distinct element, and still every element is compared. No repeat lies at the distance of a
//! tile, and one that hides a misplaced row in one call does not in the next.

use kernelproof_numerics::Stream;

use super::Product;
use super::fills::{INFINITY, INFINITY_CONTROL, PROBE, SMALL};
use crate::recipe::{Fill, Recipe};

const LONG: &[usize] = &[251, 257, 263, 269, 271, 277, 281, 283];
const SHORT: &[usize] = &[5, 7, 11, 13, 17, 19, 23, 29, 37, 47, 59, 71, 89, 101, 131, 137, 139, 263, 269, MAX_DENSE];
const BATCH: &[usize] = &[41, 43, 47, 53, 59, MAX_BATCH];
/// The longest period of a fill whose whole sums are worked out, and of a batch.
pub const MAX_DENSE: usize = 271;
pub const MAX_BATCH: usize = 61;
/// Enough distinct results that a narrow format is sure to round one.
const PLANTED_RESULTS: usize = 128;

/// `size` itself if it is at most the last of `primes`, or else one of them.
fn period(size: usize, primes: &[usize], random: &mut Stream) -> usize {
    if size <= primes[primes.len() - 1] { size.max(1) } else { random.pick(primes) }
}

fn at_least(least: usize, size: usize, random: &mut Stream) -> usize {
    let first = SHORT.partition_point(|&prime| prime < least);
    period(size, &SHORT[first..first + 2], random)
}

/// The periods of the rows and the columns, and of each axis of the batch.
pub fn draw(product: &Product, fill: Fill, random: &mut Stream) -> ([usize; 2], Vec<usize>) {
    let batch: Vec<usize> = product.batch.iter().map(|&size| period(size, BATCH, random)).collect();
    let matrices: usize = batch.iter().product();
    let [rows, cols] = product.outer.map(|size| size.max(1));
    let periods = if fill == Fill::RANDOM {
        [rows, cols]
    } else if fill == INFINITY || fill == INFINITY_CONTROL {
        [1, 1]
    } else if fill == PROBE || product.out.dtype.is_integer() {
        // Each distinct result costs a whole sum, so there are just enough for a root mean square.
        let wanted = Recipe::MIN_SAMPLES.div_ceil(matrices);
        let row_period = at_least(wanted.isqrt().max(wanted.div_ceil(cols)), rows, random);
        [row_period, at_least(wanted.div_ceil(row_period), cols, random)]
    } else if fill == SMALL {
        [period(rows, LONG, random), period(cols, LONG, random)]
    } else {
        // Misplaced elements are the small fill's to find. Columns are contiguous, and so cheap.
        let col_period = period(cols, LONG, random);
        [at_least(PLANTED_RESULTS.div_ceil(matrices * col_period), rows, random), col_period]
    };
    (periods, batch)
}
