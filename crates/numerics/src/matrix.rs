//! A dense matrix of doubles.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};

use crate::vectorised;

/// The working form of operands inside formulas.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    cols: usize,
    data: Vec<f64>,
    by_columns: bool,
}

impl Matrix {
    /// From one row after another.
    ///
    /// # Panics
    /// If `data` does not hold `rows * cols` values.
    pub fn new(rows: usize, cols: usize, data: Vec<f64>) -> Self {
        assert_eq!(data.len(), rows * cols);
        Self { rows, cols, data, by_columns: false }
    }

    /// The transpose, with nothing moved.
    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, data: self.data, by_columns: !self.by_columns }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The distance in `data` from one row to the next, and from one column to the next.
    #[inline(always)]
    fn steps(&self) -> (usize, usize) {
        if self.by_columns { (1, self.rows) } else { (self.cols, 1) }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, col: usize) -> f64 {
        self.data[row * self.steps().0 + col * self.steps().1]
    }

    /// The values, one row after another.
    pub fn row_major(&self) -> Cow<'_, [f64]> {
        if !self.by_columns || self.rows <= 1 || self.cols <= 1 {
            return Cow::Borrowed(&self.data);
        }
        let mut data = Vec::with_capacity(self.data.len());
        (0..self.rows).for_each(|row| data.extend(self.data[row..].iter().step_by(self.rows)));
        data.into()
    }

    /// In whichever order they are held.
    pub(crate) fn values(&self) -> &[f64] {
        &self.data
    }

    pub fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self { data: self.data.iter().map(|&x| f(x)).collect(), ..*self }
    }

    /// `sums += scale * selfᵀ * other` in doubles, in no particular order.
    pub(crate) fn add_product_to(&self, other: &Self, scale: f64, sums: &mut [f64]) {
        let (depth, rows, cols) = (self.rows, self.cols, other.cols);
        assert!(other.rows == depth && sums.len() == rows * cols);
        // Tiling costs more than a plain loop on few terms or a tiny product.
        if depth <= 2 || rows * cols * depth <= 256 {
            let entries = &*other.row_major();
            return vectorised(
                #[inline(always)]
                move || {
                    for (row, sums) in sums.chunks_mut(cols.max(1)).enumerate() {
                        for term in 0..depth {
                            add_scaled(scale * self.at(term, row), &entries[term * cols..], sums);
                        }
                    }
                },
            );
        }
        Arch::new().dispatch(Tiled { left: self, right: other, scale, sums });
    }

    /// Copies a block into `target`, whose rows are `width` apart.
    #[inline(always)]
    fn copy_block(&self, rows: Range<usize>, cols: Range<usize>, target: &mut [f64], width: usize) {
        if self.by_columns {
            for (place, col) in cols.enumerate() {
                for (line, &value) in target.chunks_exact_mut(width).zip(&self.data[col * self.rows..][rows.clone()]) {
                    line[place] = value;
                }
            }
            return;
        }
        // A fixed width is quicker to copy, and the surplus goes unused. Only the last rows lack it.
        let (mut lines, mut rows) =
            (target.chunks_exact_mut(width), rows.map(|row| row * self.cols + cols.start).peekable());
        while let Some(start) = rows.next_if(|start| start + width <= self.data.len()) {
            lines.next().expect("the block fits").copy_from_slice(&self.data[start..][..width]);
        }
        for (line, start) in lines.zip(rows) {
            line[..cols.len()].copy_from_slice(&self.data[start..][..cols.len()]);
        }
    }
}

/// A tile of sums is two vectors wide and at most this high, so that it fits in sixteen registers.
const TILE_ROWS: usize = 6;
const TILE_DEPTH: usize = 128;

/// A product in tiles whose height fits the result, since most results here have few rows.
struct Tiled<'a> {
    left: &'a Matrix,
    right: &'a Matrix,
    scale: f64,
    sums: &'a mut [f64],
}

#[inline(always)]
fn blocks(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

impl WithSimd for Tiled<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { left, right, scale, sums } = self;
        let (depth, width) = (left.rows.min(TILE_DEPTH), 2 * S::F64_LANES);
        let height = left.cols.div_ceil(left.cols.div_ceil(TILE_ROWS));
        let mut strips = vec![[0.0; TILE_ROWS]; left.cols.div_ceil(height) * depth];
        let mut panel = vec![[simd.splat_f64s(0.0); 2]; depth];
        for terms in blocks(left.rows, depth) {
            for (rows, strip) in blocks(left.cols, height).zip(strips.chunks_mut(depth)) {
                left.copy_block(terms.clone(), rows, strip.as_flattened_mut(), TILE_ROWS);
            }
            let panel = &mut panel[..terms.len()];
            for cols in blocks(right.cols, width) {
                right.copy_block(terms.clone(), cols.clone(), cast_slice_mut(panel), width);
                for (rows, strip) in blocks(left.cols, height).zip(strips.chunks(depth)) {
                    let add = Tile { simd, strip, panel, scale, cols: cols.len(), step: right.cols };
                    let corner = &mut sums[rows.start * right.cols + cols.start..];
                    match rows.len() {
                        1 => add.to::<1>(corner),
                        2 => add.to::<2>(corner),
                        3 => add.to::<3>(corner),
                        4 => add.to::<4>(corner),
                        5 => add.to::<5>(corner),
                        _ => add.to::<TILE_ROWS>(corner),
                    }
                }
            }
        }
    }
}

struct Tile<'a, S: Simd> {
    simd: S,
    strip: &'a [[f64; TILE_ROWS]],
    panel: &'a [[S::f64s; 2]],
    scale: f64,
    cols: usize,
    /// From one row of the sums to the next.
    step: usize,
}

impl<S: Simd> Tile<'_, S> {
    #[inline(always)]
    fn to<const ROWS: usize>(self, sums: &mut [f64]) {
        let Self { simd, strip, panel, scale, cols, step } = self;
        let mut tile = [[simd.splat_f64s(0.0); 2]; ROWS];
        for (factors, entries) in strip.iter().zip(panel) {
            for (line, &factor) in tile.iter_mut().zip(factors) {
                for (sum, &entry) in line.iter_mut().zip(entries) {
                    *sum = simd.mul_add_e_f64s(simd.splat_f64s(factor), entry, *sum);
                }
            }
        }
        for (row, line) in tile.into_iter().enumerate() {
            let (sums, line) = (&mut sums[row * step..][..cols], cast_slice::<_, f64>(&line));
            // The first call has a length that is known when compiling.
            if cols == line.len() {
                add_scaled(scale, line, &mut sums[..line.len()])
            } else {
                add_scaled(scale, line, sums)
            }
        }
    }
}

#[inline(always)]
fn add_scaled(scale: f64, terms: &[f64], sums: &mut [f64]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += scale * term;
    }
}
