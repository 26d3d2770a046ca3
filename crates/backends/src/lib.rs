//! Guarded memory, and thin adapters to the things under test. No verdict is reached here.

mod backend;
mod blas;
mod catalog;
pub mod cuda;
mod faer;
mod fault;
pub mod memory;
mod model;
mod offer;
mod onednn;
pub mod platform;
mod plugin;
mod python;
mod reference;
mod rig;
mod spec;

pub use backend::{Backend, Call, Variant};
#[doc(hidden)]
pub use blas::xerbla::complain;
pub use catalog::{EMBEDDED, Family, discover, families};
pub use fault::Fault;
pub use offer::Offer;
pub use python::python_arguments;
pub use rig::{Conditions, Rig};
pub use spec::Spec;
