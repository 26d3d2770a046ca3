//! A device's way to multiply one combination of types, scales and addends included.

use super::block::Block;
use super::tiling::{self, Factor, TILE_DEPTH};
use crate::arithmetic::{Addend, Arithmetic, Double, ScaledProduct, Values};
use crate::format::Float;
use crate::matrix::Matrix;
use crate::oracle::Accumulator;
use crate::vectorised;

/// The arithmetic of one device for one combination of types.
///
/// It fills only [`Values::value`], with results in the compute type. Factors must hold values of the input types.
#[derive(Clone, Copy, Debug)]
pub struct Unit(pub(super) Method);

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Integers,
    /// One fused multiply-add for each term, in order.
    Chain(Float),
    Blocks {
        block: Block,
        inputs: [Float; 2],
        /// Whether the sum moves to an f32 register at intervals.
        promotes: bool,
        /// Whether an addend with scale 1 is added in a step of its own, after the product's scale.
        adds_apart: bool,
    },
}

impl Unit {
    /// The contract that this unit keeps.
    pub fn accumulator(&self) -> Accumulator {
        match self.0 {
            Method::Integers => Accumulator { bits: Float::F64.precision, truncates: false },
            Method::Chain(format) => Accumulator { bits: format.precision, truncates: false },
            Method::Blocks { block: Block { register, fraction_bits, .. }, .. } => {
                // Alignment always truncates, but only shows if it keeps about as few bits as the sum does.
                let truncates = register.truncates || fraction_bits <= register.bits as i32;
                Accumulator { bits: register.bits, truncates }
            }
        }
    }

    /// The arithmetic in one line.
    pub fn describe(&self) -> String {
        match self.0 {
            Method::Integers => "exact integer sums".into(),
            Method::Chain(format) => format!("sequential fused multiply-adds with {} bits", format.precision),
            Method::Blocks { block: Block { size, fraction_bits, register, .. }, promotes, .. } => format!(
                "blocks of {size} products aligned to {fraction_bits} fraction bits, sums {} to {} bits{}",
                if register.truncates { "truncated" } else { "rounded" },
                register.bits,
                if promotes { format!(" and promoted to f32 every {TILE_DEPTH} terms") } else { String::new() },
            ),
        }
    }

    fn multiply(&self, left: &Matrix, right: &Matrix) -> Vec<f64> {
        assert_eq!(left.rows(), right.rows());
        match self.0 {
            Method::Blocks { block, inputs, promotes, .. } => {
                let factor = |matrix, format: Float| Factor { matrix, min_normal: format.min_normal() };
                tiling::multiply(block, promotes, factor(left, inputs[0]), factor(right, inputs[1]))
            }
            Method::Chain(format) => chain(format, left, right),
            Method::Integers => chain(Float::F64, left, right),
        }
    }
}

impl Arithmetic for Unit {
    // cuBLAS rounds beta·C, then adds alpha·sum to it in one fused step.
    fn sum_of_products(&self, len: usize, products: &[ScaledProduct], addends: &[Addend]) -> Values {
        let (format, adds_apart) = match self.0 {
            Method::Integers => return Double.sum_of_products(len, products, addends),
            Method::Chain(format) => (format, false),
            Method::Blocks { block, adds_apart, .. } => (block.register.format, adds_apart),
        };
        // Without C, the kernels still add a positive zero, except those that sum in f16. A negative
        // zero stands for adding nothing, since it leaves the sign of either zero alone.
        let adds_zero = addends.is_empty() && (format != Float::F16 || products.is_empty());
        let mut value = vec![if adds_zero { 0.0 } else { -0.0 }; len];
        let (before, after) = match addends {
            [Addend { scale: 1.0, .. }] if adds_apart => (&[][..], addends),
            _ => (addends, &[][..]),
        };
        for addend in before {
            add_scaled(format, addend.scale, addend.values, &mut value);
        }
        for product in products {
            add_scaled(format, product.scale, &self.multiply(product.left, product.right), &mut value);
        }
        for addend in after {
            add_scaled(format, addend.scale, addend.values, &mut value);
        }
        Values { value, ..Values::default() }
    }
}

fn chain(format: Float, left: &Matrix, right: &Matrix) -> Vec<f64> {
    let (cols, entries) = (right.cols(), &*right.row_major());
    let mut result = vec![0.0; left.cols() * cols];
    let sums = &mut result[..];
    vectorised(
        #[inline(always)]
        move || {
            for (row, sums) in sums.chunks_mut(cols.max(1)).enumerate() {
                for (term, entries) in entries.chunks(cols).enumerate() {
                    multiply_add(format, left.at(term, row), entries, sums);
                }
            }
        },
    );
    result
}

fn add_scaled(format: Float, scale: f64, terms: &[f64], sums: &mut [f64]) {
    let scale = format.decode(format.encode(scale));
    vectorised(
        #[inline(always)]
        move || multiply_add(format, scale, terms, sums),
    );
}

/// `sums += factor * terms`, with one rounding to `format`.
#[inline(always)]
fn multiply_add(format: Float, factor: f64, terms: &[f64], sums: &mut [f64]) {
    let pairs = sums.iter_mut().zip(terms);
    if format == Float::F64 {
        for (sum, term) in pairs {
            *sum = factor.mul_add(*term, *sum);
        }
    } else if format == Float::F32 {
        for (sum, term) in pairs {
            *sum = f64::from((factor as f32).mul_add(*term as f32, *sum as f32));
        }
    } else {
        // With f16 operands, a double is exact wherever the result is near a tie.
        for (sum, term) in pairs {
            *sum = format.decode(format.encode(factor * term + *sum));
        }
    }
}
