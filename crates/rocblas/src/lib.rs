//! Reads rocBLAS's test suites and logs into the records that its own test client would run.
//!
//! A record is rocBLAS's idea of a case. This crate knows nothing of our ops. See `docs/rocblas.md`.

mod bench;
mod derive;
mod expand;
mod field;
mod format;
mod known_bugs;
mod log;
mod names;
mod record;
mod routine;
mod scalar;
mod schema;
mod splice;
mod suite;
mod tree;

pub use field::Field;
pub use format::Format;
pub use names::Namer;
pub use record::Record;
pub use routine::{Batching, Routine, Variant};
pub use splice::find;
pub use suite::{Dropped, Suite};
