//! What every reader of input files needs: text, YAML, limits, and problems with their places.

mod error;
mod limits;
mod text;
pub mod yaml;

pub use error::{Place, Problem, Problems, SuiteError, printable};
pub use limits::{Budget, MAX_DEPTH};
pub use text::{OpenFiles, Text};
