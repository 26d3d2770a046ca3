//! Checks cases in isolated workers, and turns what happens into a stream of events.

mod check;
mod event;
mod likeness;
mod supervisor;
mod worker;

pub use check::Measured;
pub use event::{CaseResult, Event, FORMAT_VERSION, Shrunk, Summary, Unmapped};
pub use likeness::Likeness;
pub use supervisor::{Inquiry, Launch, Repeat, Settings, Target, quoted, run};
pub use worker::{Profile, serve, still_compiling};
