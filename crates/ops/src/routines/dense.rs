//! Whole matrices of complex doubles, on which the routines' formulas are written. A vector is a column.

use kernelproof_numerics::{Addend, Arithmetic, Matrix, ScaledProduct};

use crate::param::Scalar;
use crate::product::lane_weight;

#[derive(Clone, Debug, Default)]
pub struct Dense {
    pub rows: usize,
    pub cols: usize,
    /// One row after another.
    pub data: Vec<Scalar>,
    /// How far each part of a right kernel's result can be from `data`. Empty if it must be exact.
    pub bound: Vec<[f64; 2]>,
}

impl Dense {
    pub fn from_fn(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> Scalar) -> Self {
        let mut data = Vec::with_capacity(rows * cols);
        (0..rows).for_each(|row| data.extend((0..cols).map(|col| entry(row, col))));
        Self { rows, cols, data, bound: Vec::new() }
    }

    pub fn column(data: Vec<Scalar>) -> Self {
        Self { rows: data.len(), cols: 1, data, bound: Vec::new() }
    }

    /// One number, with an error of up to `relative` times its size.
    pub fn single(value: impl Into<Scalar>, relative: f64) -> Self {
        let value: Scalar = value.into();
        Self { bound: vec![[relative * value.norm(); 2]], ..Self::column(vec![value]) }
    }

    pub fn at(&self, row: usize, col: usize) -> Scalar {
        self.data[row * self.cols + col]
    }

    pub fn map(&self, function: impl Fn(Scalar) -> Scalar) -> Self {
        Self { data: self.data.iter().map(|&entry| function(entry)).collect(), bound: Vec::new(), ..*self }
    }

    pub fn transposed(&self) -> Self {
        let bound = (0..self.bound.len()).map(|at| self.bound[at % self.rows * self.cols + at / self.rows]).collect();
        Self { bound, ..Self::from_fn(self.cols, self.rows, |row, col| self.at(col, row)) }
    }

    /// Under BLAS's letter: as it is, transposed, or conjugate-transposed.
    pub fn op(&self, letter: &str) -> Self {
        match letter {
            "n" => self.clone(),
            "t" => self.transposed(),
            _ => self.transposed().map(|entry| entry.conj()),
        }
    }

    fn lanes(&self, count: usize) -> Vec<Vec<f64>> {
        (0..count)
            .map(|lane| self.data.iter().map(|entry| if lane == 0 { entry.re } else { entry.im }).collect())
            .collect()
    }
}

/// Forms sums of products, in one arithmetic, for real types (one lane) or complex ones (two).
#[derive(Clone, Copy)]
pub struct Adder<'a> {
    pub arithmetic: &'a dyn Arithmetic,
    pub lanes: usize,
}

impl Adder<'_> {
    /// `Σ scale·left·right + Σ scale·addend`, of this many rows and columns. What a zero scales goes unread.
    pub fn sum(
        self,
        [rows, cols]: [usize; 2],
        products: &[(Scalar, &Dense, &Dense)],
        addends: &[(Scalar, &Dense)],
    ) -> Dense {
        let matrices = |dense: &Dense| {
            dense
                .lanes(self.lanes)
                .into_iter()
                .map(|lane| Matrix::new(dense.rows, dense.cols, lane))
                .collect::<Vec<_>>()
        };
        let live = products.iter().filter(|product| product.0 != Scalar::ZERO && product.1.cols > 0 && rows * cols > 0);
        let factors = Vec::from_iter(live.map(|&(scale, left, right)| {
            (scale, Vec::from_iter(matrices(left).into_iter().map(Matrix::transposed)), matrices(right))
        }));
        let terms = Vec::from_iter(addends.iter().map(|&(scale, addend)| (scale, addend.lanes(self.lanes))));
        let mut sum = Dense::from_fn(rows, cols, |_, _| Scalar::ZERO);
        for lane in 0..self.lanes {
            let (mut products, mut addends) = (Vec::new(), Vec::new());
            for (scale, lefts, rights) in &factors {
                for ((first, left), (second, right)) in
                    lefts.iter().enumerate().flat_map(|left| rights.iter().enumerate().map(move |right| (left, right)))
                {
                    products.push(ScaledProduct { scale: lane_weight(*scale, first + second, lane), left, right });
                }
            }
            for (scale, lanes) in &terms {
                addends.extend(
                    lanes
                        .iter()
                        .enumerate()
                        .map(|(turns, values)| Addend { scale: lane_weight(*scale, turns, lane), values }),
                );
            }
            products.retain(|product| product.scale != 0.0);
            addends.retain(|addend| addend.scale != 0.0);
            let values = self.arithmetic.sum_of_products(rows * cols, &products, &addends);
            for (entry, &value) in sum.data.iter_mut().zip(&values.value) {
                *if lane == 0 { &mut entry.re } else { &mut entry.im } = value;
            }
            sum.bound.resize(sum.bound.len().max(values.bound.len()), [0.0; 2]);
            for (ends, (bound, residual)) in sum.bound.iter_mut().zip(values.bound.iter().zip(&values.residual)) {
                ends[lane] = bound + residual.abs();
            }
        }
        sum
    }
}
