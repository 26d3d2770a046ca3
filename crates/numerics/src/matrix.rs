//! A dense row-major matrix of doubles.

/// The working form of operands inside formulas.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    cols: usize,
    data: Vec<f64>,
}

impl Matrix {
    /// # Panics
    /// If `data` does not hold `rows * cols` values.
    pub fn new(rows: usize, cols: usize, data: Vec<f64>) -> Self {
        assert_eq!(data.len(), rows * cols);
        Self { rows, cols, data }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub fn data(&self) -> &[f64] {
        &self.data
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.data[row * self.cols..][..self.cols]
    }

    pub fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self { data: self.data.iter().map(|&x| f(x)).collect(), ..*self }
    }

    /// `sums += scale * selfᵀ * other` in doubles, in no particular order.
    #[allow(unsafe_code)]
    pub(crate) fn add_product_to(&self, other: &Self, scale: f64, sums: &mut [f64]) {
        let (depth, rows, cols) = (self.rows, self.cols, other.cols);
        assert!(other.rows == depth && sums.len() == rows * cols);
        let (left, right, out) = (self.data.as_ptr(), other.data.as_ptr(), sums.as_mut_ptr());
        let (left_step, right_step) = (rows as isize, cols as isize);
        // SAFETY: the library takes only raw pointers; the sizes of all three were just checked.
        unsafe {
            matrixmultiply::dgemm(
                rows, depth, cols, scale, left, 1, left_step, right, right_step, 1, 1.0, out, right_step, 1,
            );
        }
    }
}
