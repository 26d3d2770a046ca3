//! Worker processes: what they are told, the loop that they run, and the supervisor's handle.

mod handle;
mod serve;
mod slate;
mod wire;

pub use handle::{Launch, Worker};
pub use serve::serve;
pub use slate::{Phase, Progress};
pub use wire::{Job, Verdict};
