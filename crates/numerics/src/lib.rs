//! Number formats, correct rounding, random streams, and the arithmetics that formulas run in.

mod arithmetic;
mod array;
mod codec;
mod device;
mod dtype;
mod exact;
mod format;
mod matrix;
mod oracle;
mod random;

pub use arithmetic::{Addend, Arithmetic, Double, ScaledProduct, Values};
pub use array::{Array, MoreTerms, Precision};
pub use codec::Lane;
pub use device::{DEVICE_MODELS, DeviceModel, Unit};
pub use dtype::DType;
pub use format::{Float, Format, Specials, exponent, pow2};
pub use matrix::Matrix;
pub use oracle::{Accumulator, ExactOr, Oracle};
pub use random::Stream;

/// Runs `work` compiled for the widest vectors that this processor has.
///
/// Only code inlined into the closure benefits, so mark it and its callees `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
