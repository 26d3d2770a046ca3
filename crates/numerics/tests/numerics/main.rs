//! Rounding, random streams and the oracle, each against an independent method or known answers.

mod arrays;
mod oracle;
mod random;
mod rounding;
mod slices;

/// Equal bits, or both NaN.
fn same(x: f64, y: f64) -> bool {
    x.to_bits() == y.to_bits() || (x.is_nan() && y.is_nan())
}
