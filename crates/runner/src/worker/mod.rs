//! Worker processes: what they are told, the loop that they run, and the supervisor's handle.

mod handle;
mod serve;
mod slate;
mod wire;

pub use handle::{Deadline, Launch, Worker};
pub use serve::{serve, still_compiling};
pub use slate::{Phase, Progress};
pub use wire::{Capture, Job, Profile, Task, Verdict};
