//! Checks cases in isolated workers, and turns what happens into a stream of events.

mod check;
mod event;
mod likeness;
mod supervisor;
mod worker;

pub use event::{CaseResult, Event, FORMAT_VERSION, Shrunk, Summary};
pub use likeness::Likeness;
pub use supervisor::{Launch, Repeat, Settings, Target, describe, run};
pub use worker::serve;
