//! Tells whether a compute kernel is right, with no tolerance to choose.

#[doc(hidden)]
pub mod cli;
