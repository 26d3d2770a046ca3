//! Tells whether a compute kernel is right, with no tolerance to choose.
//!
//! A kernel is checked from an ordinary test. It runs in worker processes, so a crash or a hang is
//! one result, and each failure is shrunk to the smallest case.
//!
//! ```
//! use kernelproof::{Check, DType, Kernel, tensors};
//!
//! let matmul = Kernel::new("matmul", &[DType::F32], |call| {
//!     let [a, b, mut out] = tensors::<f32, 3>(call);
//!     for (i, j) in (0..out.shape[0]).flat_map(|i| (0..b.shape[1]).map(move |j| (i, j))) {
//!         out[[i, j]] = (0..a.shape[1]).map(|k| a[[i, k]] * b[[k, j]]).sum();
//!     }
//! });
//! Check::new().assert(matmul.limits("batch == none, m <= 9, n <= 9, k <= 9"));
//! ```
//!
//! [`Tests`] runs one declaration over several types, parameter sets and backends. Implement
//! [`backend::Backend`] for a library or a device, and [`op::Op`] for an op of your own.

mod check;
#[doc(hidden)]
pub mod cli;
mod findings;
mod kernel;
mod reentry;
mod subject;
mod tensor;
mod tests;

pub use check::Check;
pub use findings::{Failure, Findings};
pub use kernel::Kernel;
pub use kernelproof_backends::Call;
pub use kernelproof_numerics::DType;
pub use kernelproof_ops::{Case, Outcome};
pub use subject::Subject;
pub use tensor::{Tensor, tensors};
pub use tests::{Test, Tests};

/// For adapters to libraries and devices, and for mocks.
pub mod backend {
    pub use kernelproof_backends::{Backend, Call, Fault, Offer, Variant, cuda, memory};
}

/// For ops of your own. [`op::register_op`] makes one known.
pub mod op {
    pub use kernelproof_numerics::{Addend, Arithmetic, Double, Format, Matrix, Oracle, ScaledProduct, Stream, Values};
    pub use kernelproof_ops::*;
}
