//! Turns suite files, typed cases and the built-in sweeps into a lazy, selected stream of cases.
//!
//! [`Plan::load`] finds every mistake in the input, so iterating over a plan cannot fail.
//! `docs/suites.md` describes the format, and `docs/rocblas.md` what is read of rocBLAS's.

mod argument;
mod axis;
mod backend;
mod fields;
mod grid;
mod imported;
mod limits;
mod plan;
mod reader;
mod rule;
mod schema;
mod select;
mod source;
mod test;
mod type_sets;
mod yaml;

pub use backend::BACKEND_KINDS;
pub use imported::Origin;
pub use kernelproof_input::SuiteError;
pub use plan::{Plan, Planned};
pub use rule::Mark;
pub use schema::schema;
pub use select::Selectors;
