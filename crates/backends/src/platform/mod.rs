//! All that depends on the operating system: pages, faults, libraries and processes.
#![allow(unsafe_code)]

mod arena;
mod library;
mod process;
mod trap;

pub use arena::Arena;
pub use library::{SharedLibrary, find_libraries, share_own_symbol};
pub use process::{Channel, become_worker, describe_exit, flush_c_streams, kill_worker, spawn_worker};
pub use trap::{TrapRecord, record_traps_in, take_trap};
