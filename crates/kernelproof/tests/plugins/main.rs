//! Bringing your own kernel: C plugins, the CMake helper, the starters and the Rust API.

mod calls;
mod cmake;
mod header;
mod loading;
mod memory;
mod own_op;
mod rust_api;
mod starters;
mod support;
