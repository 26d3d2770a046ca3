//! Matrix products: the formula and the fills that every bilinear op shares.

mod dense;
mod draft;
mod explain;
mod limits;
mod planted;
mod selector;
mod sweep;
pub mod types;

use kernelproof_numerics::{Addend, Arithmetic, DType, Matrix, ScaledProduct, Values};

pub use sweep::{Sizes, sizes, thinning};

use crate::buffer::Buffer;
use crate::contract::{Algorithm, Contract};
use crate::operand::Operand;
use crate::param::Scalar;
use crate::recipe::{Aim, Fill, Recipe, Request};
use draft::Canvas;
use limits::Limits;

const SMALL: Fill = Fill::new("small", Aim::Structure);
const ZEROS: Fill = Fill::new("zeros", Aim::Structure);
const SPECIAL: Fill = Fill::new("special", Aim::Structure);
const WIDE: [Fill; 2] = [Fill::new("wide", Aim::Precision), Fill::new("wide-t", Aim::Precision)];
const SELECTOR: [Fill; 2] = [Fill::new("selector", Aim::Precision), Fill::new("selector-t", Aim::Precision)];
const SPIKE: Fill = Fill::new("spike", Aim::Precision);
const ROUND: Fill = Fill::new("round", Aim::Precision);
const TIE: Fill = Fill::new("tie", Aim::Precision);
const PROBE: Fill = Fill::new("probe", Aim::Precision);
const RANGE: Fill = Fill::new("range", Aim::Range);
const SUBNORMAL: Fill = Fill::new("subnormal", Aim::Precision);
const FULL_RANGE: Fill = Fill::new("full-range", Aim::Precision);
const SAME_SIGN: Fill = Fill::new("same-sign", Aim::Precision);
const ALL_NAN: Fill = Fill::new("all-nan", Aim::Soiling);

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

    /// The formula, for `len` results. Each factor has one row for each term of the sum.
    fn formula(
        &self,
        arithmetic: &dyn Arithmetic,
        len: usize,
        [left, right]: [&[Matrix]; 2],
        old: &[Vec<f64>],
    ) -> Lanes<Values> {
        let lane_of_result = |lane: usize| {
            // The real or imaginary part of `scalar * i^turns`.
            let weight =
                |scalar: Scalar, turns: usize| [scalar.re, scalar.im, -scalar.re, -scalar.im][(4 + lane - turns) % 4];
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

    pub fn evaluate(&self, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]) {
        if self.is_empty() {
            return;
        }
        let [rows, cols] = self.outer;
        let [row_stride, col_stride] = OUTER.map(|dimension| self.out.stride(dimension));
        for batch in indices(&self.batch) {
            let read = |part: &Part, (slow, lines): (Dimension, usize), (fast, len): (Dimension, usize), lane| {
                let (start, slow, fast) = (part.batch_offset(&batch), part.stride(slow), part.stride(fast));
                let mut values = vec![0.0; lines * len];
                for (line, values) in values.chunks_mut(len).enumerate() {
                    buffers[part.operand].read(start + line * slow, fast, lane, values);
                }
                if part.conjugate && lane == 1 {
                    values.iter_mut().for_each(|value| *value = -*value);
                }
                values
            };
            let lanes_if = |used: bool| 0..if used { self.lanes() } else { 0 };
            let [left, right] = [0, 1].map(|side| {
                let outer = (OUTER[side], self.outer[side]);
                let matrix = |lane| {
                    Matrix::new(
                        self.depth,
                        outer.1,
                        read(&self.factors[side], (Dimension::Depth, self.depth), outer, lane),
                    )
                };
                lanes_if(self.multiplies()).map(matrix).collect::<Vec<_>>()
            });
            let old = lanes_if(self.accumulates())
                .map(|lane| read(&self.out, (Dimension::Row, rows), (Dimension::Col, cols), lane));
            let result = self.formula(arithmetic, rows * cols, [&left, &right], &old.collect::<Vec<_>>());
            let start = self.out.batch_offset(&batch);
            for (lane, values) in result.iter().enumerate() {
                for (row, values) in values.value.chunks(cols).enumerate() {
                    buffers[self.out.operand].write(start + row * row_stride, col_stride, lane, values);
                }
            }
        }
    }

    pub fn fills(&self, contract: &Contract) -> Vec<Fill> {
        if self.is_empty() {
            return vec![SMALL, SPECIAL];
        }
        if self.out.dtype.is_integer() {
            return vec![SMALL, FULL_RANGE, SAME_SIGN, ZEROS];
        }
        if !self.multiplies() {
            return vec![SMALL, PROBE, SPECIAL];
        }
        let limits = Limits::new(self, contract);
        let exact = limits.is_exact(1.0, planted::SMALL_OLD);
        let direct = contract.algorithm == Algorithm::Direct || self.lanes() == 1;
        let narrows = limits.output.precision < limits.accumulator.bits;
        let offered = [
            (SMALL, true),
            (WIDE[0], exact),
            (PROBE, true),
            (SPECIAL, true),
            (SELECTOR[0], direct),
            (SELECTOR[1], direct),
            (WIDE[1], exact),
            (SPIKE, direct && self.depth >= 3 && planted::spike_unit(&limits).is_some()),
            (ROUND, exact && narrows),
            (TIE, exact && narrows),
            (ZEROS, true),
            (RANGE, exact),
            (SUBNORMAL, !contract.flushes_subnormals && planted::subnormal_scales(&limits, 0).is_some()),
            (ALL_NAN, true),
        ];
        offered.into_iter().filter_map(|(fill, applies)| applies.then_some(fill)).collect()
    }

    pub fn recipe(&self, request: Request) -> Recipe {
        let fill = request.fill;
        let canvas = Canvas::new(self, request);
        if self.is_empty() || fill == ALL_NAN {
            canvas.all_poison()
        } else if fill == Fill::RANDOM {
            dense::random(canvas)
        } else if self.out.dtype.is_integer() {
            dense::integers(canvas, fill)
        } else if fill == PROBE {
            dense::probe(canvas)
        } else if let Some(side) = SELECTOR.iter().position(|&selector| selector == fill) {
            selector::select(canvas, side)
        } else {
            planted::plant(canvas, fill)
        }
    }

    /// Tables and pools hold a few doubles for each term of each distinct matrix, and the dense
    /// fills hold three copies of the distinct rows of both factors.
    pub fn recipe_bytes(&self) -> f64 {
        let matrices: f64 = self.batch.iter().map(|&size| size.min(draft::MAX_BATCH_PERIOD) as f64).product();
        let rows: f64 = self.outer.iter().map(|&size| size.min(dense::MAX_PERIOD) as f64).sum();
        let depth = if self.is_empty() { 0.0 } else { self.depth as f64 };
        if depth >= f64::from(1 << 30) {
            // Tables hold 32-bit offsets.
            return f64::INFINITY;
        }
        8.0 * self.lanes() as f64 * depth * (4.0 * matrices + 3.0 * rows)
    }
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
