//! A whole matrix product as a series of blocks, in tiles that stay in the cache.

use super::block::{Block, Term};
use super::lanes::{LANES, Lanes, weight};
use crate::matrix::Matrix;
use crate::vectorised;

/// Terms in a tile, which every block size divides. It is also how often cuBLASLt promotes 8-bit sums.
pub(super) const TILE_DEPTH: usize = 128;

/// A factor, and the smallest normal number of its type.
#[derive(Clone, Copy)]
pub(super) struct Factor<'a> {
    pub matrix: &'a Matrix,
    pub min_normal: f64,
}

/// `leftᵀ * right` in row-major order. With `promotes`, each tile starts from zero and is added in f32.
pub(super) fn multiply(block: Block, promotes: bool, left: Factor, right: Factor) -> Vec<f64> {
    let (depth, rows, cols) = (left.matrix.rows(), left.matrix.cols(), right.matrix.cols());
    if cols < LANES && cols < rows {
        // Most lanes would be idle, and the arithmetic is symmetric.
        return Matrix::new(cols, rows, multiply(block, promotes, right, left)).transposed().row_major().into_owned();
    }
    if rows == 0 {
        return Vec::new();
    }
    // One panel of columns after another.
    let mut sums = vec![[0.0; LANES]; cols.div_ceil(LANES) * rows];
    let (mut left_tile, mut right_tile) = (Vec::new(), Vec::new());
    for start in (0..depth).step_by(TILE_DEPTH) {
        let terms = start..depth.min(start + TILE_DEPTH);
        left_tile.clear();
        for row in 0..rows {
            left_tile.extend(terms.clone().map(|term| left.single(term, row)));
        }
        for (panel, sums) in sums.chunks_mut(rows).enumerate() {
            right_tile.clear();
            right_tile.extend(terms.clone().map(|term| right.lanes(term, panel * LANES)));
            add_tile(block, promotes, &left_tile, &right_tile, sums);
        }
    }
    let mut result = Vec::with_capacity(rows * cols);
    for row in 0..rows {
        for (panel, sums) in sums.chunks(rows).enumerate() {
            result.extend(&sums[row][..LANES.min(cols - panel * LANES)]);
        }
    }
    result
}

impl Factor<'_> {
    fn single(self, term: usize, col: usize) -> Term<f64> {
        let value = self.matrix.at(term, col);
        Term { value, weight: weight(value, self.min_normal) }
    }

    /// The columns from `first` on, and zeros past the last.
    fn lanes(self, term: usize, first: usize) -> Term<Lanes> {
        let mut lanes = Term::<Lanes>::default();
        for lane in 0..LANES.min(self.matrix.cols() - first) {
            Term { value: lanes.value[lane], weight: lanes.weight[lane] } = self.single(term, first + lane);
        }
        lanes
    }
}

fn add_tile(block: Block, promotes: bool, left: &[Term<f64>], right: &[Term<Lanes>], totals: &mut [Lanes]) {
    vectorised(
        #[inline(always)]
        move || {
            for (left, totals) in left.chunks(right.len()).zip(totals) {
                let mut sums = if promotes { [0.0; LANES] } else { *totals };
                for (left, right) in left.chunks(block.size).zip(right.chunks(block.size)) {
                    block.add(left, right, &mut sums);
                }
                for (total, sum) in totals.iter_mut().zip(sums) {
                    *total = if promotes { f64::from(*total as f32 + sum as f32) } else { sum };
                }
            }
        },
    );
}
