//! A dense matrix of doubles.

use std::borrow::Cow;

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

    pub fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self { data: self.data.iter().map(|&x| f(x)).collect(), ..*self }
    }

    /// `sums += scale * selfᵀ * other` in doubles, in no particular order.
    #[allow(unsafe_code)]
    pub(crate) fn add_product_to(&self, other: &Self, scale: f64, sums: &mut [f64]) {
        let (depth, rows, cols) = (self.rows, self.cols, other.cols);
        assert!(other.rows == depth && sums.len() == rows * cols);
        // The library's packing costs more than a plain loop on few terms or a tiny product.
        if depth <= 2 || rows * cols * depth <= 1024 {
            let entries = &*other.row_major();
            return vectorised(
                #[inline(always)]
                move || {
                    for (row, sums) in sums.chunks_mut(cols.max(1)).enumerate() {
                        for term in 0..depth {
                            let factor = scale * self.at(term, row);
                            for (sum, entry) in sums.iter_mut().zip(&entries[term * cols..]) {
                                *sum += factor * entry;
                            }
                        }
                    }
                },
            );
        }
        let (left, right, out) = (self.data.as_ptr(), other.data.as_ptr(), sums.as_mut_ptr());
        let [(term_step, row_step), (other_step, col_step)] =
            [self, other].map(|matrix| (matrix.steps().0 as isize, matrix.steps().1 as isize));
        // SAFETY: the library takes only raw pointers; the sizes of all three were just checked.
        unsafe {
            matrixmultiply::dgemm(
                rows,
                depth,
                cols,
                scale,
                left,
                row_step,
                term_step,
                right,
                other_step,
                col_step,
                1.0,
                out,
                cols as isize,
                1,
            );
        }
    }
}
