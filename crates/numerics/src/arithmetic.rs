//! The primitives that an op's formula is written over.

use crate::matrix::Matrix;

/// `scale * leftᵀ * right`. Both matrices have one row for each term of the sum.
#[derive(Clone, Copy, Debug)]
pub struct ScaledProduct<'a> {
    pub scale: f64,
    pub left: &'a Matrix,
    pub right: &'a Matrix,
}

/// `scale * values`, with one value for each result.
#[derive(Clone, Copy, Debug)]
pub struct Addend<'a> {
    pub scale: f64,
    pub values: &'a [f64],
}

/// Results of a primitive. Only the [`Oracle`](crate::Oracle) fills more than `value`.
#[derive(Clone, Debug, Default)]
pub struct Values {
    pub value: Vec<f64>,
    /// What `value` lacks of the true result.
    pub residual: Vec<f64>,
    /// The furthest that a right kernel's result can be from the true one, before output rounding.
    pub bound: Vec<f64>,
    /// The variance of that error on zero-mean data.
    pub variance: Vec<f64>,
}

/// A way to carry out a formula: in doubles, with error bounds, or as a device does.
pub trait Arithmetic {
    /// The sum of `products` and `addends`, which all have `len` elements in row-major order.
    ///
    /// It is one primitive because a kernel may add these terms in any order.
    fn sum_of_products(&self, len: usize, products: &[ScaledProduct], addends: &[Addend]) -> Values;
}

/// Plain double precision.
#[derive(Clone, Copy, Debug)]
pub struct Double;

impl Arithmetic for Double {
    fn sum_of_products(&self, len: usize, products: &[ScaledProduct], addends: &[Addend]) -> Values {
        let mut value = vec![0.0; len];
        for addend in addends {
            for (sum, term) in value.iter_mut().zip(addend.values) {
                *sum += addend.scale * term;
            }
        }
        for product in products {
            product.left.add_product_to(product.right, product.scale, &mut value);
        }
        Values { value, ..Values::default() }
    }
}
