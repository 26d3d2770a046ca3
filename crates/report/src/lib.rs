//! Views of a run's events: for a terminal, as JSON Lines, and as JUnit XML.

mod groups;
mod json;
mod junit;
mod terminal;
mod text;

use std::io;

use kernelproof_runner::Event;

pub use groups::Groups;
pub use json::Json;
pub use junit::Junit;
pub use terminal::Terminal;
pub use text::printable;

/// A view that is complete once it has had the summary.
pub trait Report: Send {
    fn record(&mut self, event: &Event) -> io::Result<()>;
}
