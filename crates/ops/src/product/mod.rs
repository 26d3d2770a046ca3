//! Matrix products: the formula and the fills that every bilinear op shares.

mod dense;
mod draft;
mod explain;
mod fills;
mod limits;
mod periods;
mod planted;
mod selector;
mod sweep;
mod table;
pub mod types;

use kernelproof_numerics::{Addend, Arithmetic, DType, Matrix, ScaledProduct, Values};

pub use sweep::{Sizes, sizes, thinning};

use crate::buffer::{Buffer, MatrixAxes};
use crate::case::Case;
use crate::contract::Contract;
use crate::operand::Operand;
use crate::param::Scalar;
use crate::recipe::Fills;
use fills::ProductFills;
use limits::Limits;

/// What an operand's axis stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Batch(usize),
    Row,
    Col,
    Depth,
}

/// One operand's part in a product.
#[derive(Clone, Debug)]
struct Part {
    operand: usize,
    dtype: DType,
    conjugate: bool,
    /// The meaning and stride of each axis. An axis that is shared or has one element has stride 0.
    axes: Vec<(Dimension, usize)>,
}

impl Part {
    fn stride(&self, dimension: Dimension) -> usize {
        self.axes.iter().find(|axis| axis.0 == dimension).map_or(0, |axis| axis.1)
    }

    fn batch_offset(&self, batch: &[usize]) -> usize {
        batch.iter().enumerate().map(|(axis, position)| position * self.stride(Dimension::Batch(axis))).sum()
    }
}

/// `out = alpha * left * right + beta * out`, for every index of the batch.
///
/// Rows and columns are named so that a row of `out` is its finest axis in memory.
#[derive(Clone, Debug)]
pub struct Product {
    batch: Vec<usize>,
    /// The rows and the columns of the result: the outer sizes of the left and the right factor.
    outer: [usize; 2],
    depth: usize,
    factors: [Part; 2],
    out: Part,
    alpha: Scalar,
    beta: Scalar,
}

const OUTER: [Dimension; 2] = [Dimension::Row, Dimension::Col];
/// The search for a period stops here, since a near miss costs a pass over the operand.
const LONGEST_PERIOD: usize = 300;

/// A real matrix, or the real and imaginary parts of a complex one.
type Lanes<T> = Vec<T>;

impl Product {
    /// `operands` are the left factor, the right factor and the result; `dimensions` name their axes.
    pub fn new(
        operands: &[Operand],
        dimensions: [Vec<Dimension>; 3],
        conjugates: [bool; 2],
        alpha: Scalar,
        beta: Scalar,
    ) -> Self {
        let size = |which: usize, dimension| {
            dimensions[which].iter().position(|&known| known == dimension).map(|axis| operands[which].shape[axis])
        };
        let part = |which: usize, conjugate| {
            let operand = &operands[which];
            let strides =
                operand.shape.iter().zip(&operand.strides).map(|(&size, &stride)| if size > 1 { stride } else { 0 });
            Part {
                operand: which,
                dtype: operand.dtype,
                conjugate,
                axes: dimensions[which].iter().copied().zip(strides).collect(),
            }
        };
        let mut product = Self {
            batch: (0..).map_while(|axis| size(2, Dimension::Batch(axis))).collect(),
            outer: OUTER.map(|dimension| size(2, dimension).unwrap_or(1)),
            depth: size(0, Dimension::Depth).unwrap_or(1),
            factors: [part(0, conjugates[0]), part(1, conjugates[1])],
            out: part(2, false),
            alpha,
            beta,
        };
        let [row_stride, col_stride] = OUTER.map(|dimension| product.out.stride(dimension));
        if row_stride != 0 && (col_stride == 0 || row_stride < col_stride) {
            product.transpose();
        }
        product
    }

    fn transpose(&mut self) {
        self.outer.swap(0, 1);
        self.factors.swap(0, 1);
        for (dimension, _) in self.factors.iter_mut().chain([&mut self.out]).flat_map(|part| &mut part.axes) {
            *dimension = match *dimension {
                Dimension::Row => Dimension::Col,
                Dimension::Col => Dimension::Row,
                other => other,
            };
        }
    }

    fn lanes(&self) -> usize {
        self.out.dtype.lanes()
    }

    fn is_empty(&self) -> bool {
        self.outer.contains(&0) || self.batch.contains(&0)
    }

    /// Whether the factors take part. If not, they must go unread.
    fn multiplies(&self) -> bool {
        self.alpha != Scalar::ZERO && self.depth > 0
    }

    /// Whether the old result takes part. If not, it must go unread.
    fn accumulates(&self) -> bool {
        self.beta != Scalar::ZERO
    }

    /// Conversions to 8 bits may saturate, and complex infinities have no agreed products.
    fn holds_infinity(&self) -> bool {
        let holds = |part: &Part| part.dtype.format().float().is_some_and(|format| format.has_infinity());
        self.lanes() == 1 && self.out.dtype.bytes() > 1 && self.factors.iter().all(holds)
    }

    /// The formula, for `len` results. Each factor has one row for each term of the sum.
    fn formula(
        &self,
        arithmetic: &dyn Arithmetic,
        len: usize,
        [left, right]: [&[Matrix]; 2],
        old: &[Vec<f64>],
    ) -> Lanes<Values> {
        let lane_of_result = |lane: usize| {
            let weight = |scalar, turns| lane_weight(scalar, turns, lane);
            let mut products = Vec::new();
            for (left_lane, left) in left.iter().enumerate() {
                for (right_lane, right) in right.iter().enumerate() {
                    products.push(ScaledProduct { scale: weight(self.alpha, left_lane + right_lane), left, right });
                }
            }
            products.retain(|product| product.scale != 0.0);
            let addends =
                old.iter().enumerate().map(|(turns, values)| Addend { scale: weight(self.beta, turns), values });
            let addends: Vec<_> = addends.filter(|addend| addend.scale != 0.0).collect();
            arithmetic.sum_of_products(len, &products, &addends)
        };
        (0..self.lanes()).map(lane_of_result).collect()
    }

    /// The axes of the result along `side` and across it, of these sizes.
    fn result_axes(&self, side: usize, outer: [usize; 2]) -> MatrixAxes {
        [side, 1 - side].map(|side| (outer[side], self.out.stride(OUTER[side])))
    }

    /// The numbers of rows and of columns after which everything that one result depends on repeats.
    fn periods_in(&self, buffers: &[Buffer], batch: &[usize]) -> [usize; 2] {
        let mut outer = self.outer;
        for (side, factor) in self.factors.iter().enumerate() {
            let size = outer[side];
            let factor_axes = [(size, factor.stride(OUTER[side])), (self.depth, factor.stride(Dimension::Depth))];
            let sources = [
                self.multiplies().then(|| (&buffers[factor.operand], factor.batch_offset(batch), factor_axes)),
                self.accumulates()
                    .then(|| (&buffers[self.out.operand], self.out.batch_offset(batch), self.result_axes(side, outer))),
            ];
            let is_period = |&period: &usize| {
                sources.iter().flatten().all(|&(buffer, offset, axes)| buffer.repeats(offset, axes, period))
            };
            outer[side] = (1..=(size * 3 / 4).min(LONGEST_PERIOD)).find(is_period).unwrap_or(size);
        }
        outer
    }

    /// Equal inputs give equal results in every arithmetic, so those that repeat are worked out once.
    pub fn evaluate(&self, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]) {
        if self.is_empty() {
            return;
        }
        let lanes_if = |used: bool| 0..if used { self.lanes() } else { 0 };
        for batch in indices(&self.batch) {
            let distinct @ [rows, cols] = self.periods_in(buffers, &batch);
            let [left, right] = [0, 1].map(|side| {
                let part = &self.factors[side];
                let axes = [(self.depth, part.stride(Dimension::Depth)), (distinct[side], part.stride(OUTER[side]))];
                let read = |lane| {
                    let matrix = buffers[part.operand].read_matrix(part.batch_offset(&batch), axes, lane);
                    if part.conjugate && lane == 1 { matrix.map(|value| -value) } else { matrix }
                };
                lanes_if(self.multiplies()).map(read).collect::<Vec<_>>()
            });
            let (out, start) = (&mut buffers[self.out.operand], self.out.batch_offset(&batch));
            let corner = self.result_axes(0, distinct);
            let old: Vec<_> = lanes_if(self.accumulates()).map(|lane| out.read_rows(start, corner, lane)).collect();
            for (lane, values) in self.formula(arithmetic, rows * cols, [&left, &right], &old).iter().enumerate() {
                out.write_rows(start, corner, lane, &values.value);
            }
            out.repeat(start, self.result_axes(1, [rows, self.outer[1]]), cols);
            out.repeat(start, self.result_axes(0, self.outer), rows);
        }
    }

    pub fn fills(self, contract: &Contract) -> Box<dyn Fills> {
        Box::new(ProductFills { limits: Limits::new(&self, contract), product: self })
    }

    /// Every fill's tables and pools hold a few words for each term of each distinct matrix, and the
    /// dense fills make three copies of the distinct rows of both factors.
    pub fn recipe_bytes(&self) -> f64 {
        let matrices: f64 = self.batch.iter().map(|&size| size.min(periods::MAX_BATCH) as f64).product();
        let rows: f64 = self.outer.iter().map(|&size| size.min(periods::MAX_DENSE) as f64).sum();
        let depth = if self.is_empty() { 0.0 } else { self.depth as f64 };
        if depth >= f64::from(1 << 30) {
            // Tables hold 32-bit offsets.
            return f64::INFINITY;
        }
        // A batch may also be passed as arrays of pointers.
        let pointers = 32.0 * self.batch.iter().map(|&size| size as f64).product::<f64>();
        8.0 * self.lanes() as f64 * depth * (20.0 * matrices + 3.0 * rows) + pointers
    }
}

/// The real part (lane 0) or the imaginary part of `scalar * i^turns`.
pub fn lane_weight(scalar: Scalar, turns: usize, lane: usize) -> f64 {
    [scalar.re, scalar.im, -scalar.re, -scalar.im][(4 + lane - turns) % 4]
}

/// Real multiply-adds in a product with sizes `m`, `n` and `k`. An empty sum still writes its result.
pub fn work(case: &Case, batch: &[usize]) -> f64 {
    let sizes = [case.integer("m"), case.integer("n"), case.integer("k").max(1), case.dtype().lanes().pow(2)];
    sizes.iter().chain(batch).map(|&size| size as f64).product()
}

/// Every index of an array of this shape, the last axis varying fastest.
fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        let mut index = vec![0; shape.len()];
        for (position, size) in index.iter_mut().zip(shape).rev() {
            (*position, rest) = (rest % size, rest / size);
        }
        index
    })
}
