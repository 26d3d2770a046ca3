//! The `kernelproof` command, on real libraries and on ones with seeded faults. `scripts/test` installs them.

mod accidents;
mod catalog;
mod devices;
mod groups;
mod libraries;
mod marks;
mod numerics;
mod onednn;
mod reports;
mod routines;
mod seeded;
mod support;
mod tensor_ops;
mod usage;
