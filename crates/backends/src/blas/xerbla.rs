//! Hearing a library's complaints about its arguments.
//!
//! BLAS reports an invalid argument by calling `xerbla`, which a program may replace. Ours takes a
//! note and returns, where the library's own may print and end the process.

use std::sync::atomic::{AtomicI64, Ordering};

use kernelproof_ops::Outcome;

use crate::fault::Fault;

const SILENCE: i64 = i64::MIN;
static COMPLAINT: AtomicI64 = AtomicI64::new(SILENCE);

/// What the functions that [`export_xerbla!`](crate::export_xerbla) defines do.
pub fn complain(argument: i32) {
    COMPLAINT.store(argument.into(), Ordering::Relaxed);
}

/// The number of the argument in the last complaint since the last time, if there was one.
pub fn take() -> Option<i64> {
    Some(COMPLAINT.swap(SILENCE, Ordering::Relaxed)).filter(|&argument| argument != SILENCE)
}

/// Defines the replacements. It is for a program's own crate, which must also export them, so that a
/// test binary that links a BLAS statically keeps that library's.
#[macro_export]
macro_rules! export_xerbla {
    () => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn xerbla_(_routine: *const u8, argument: &i32) {
            $crate::complain(*argument);
        }

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn cblas_xerbla(argument: i32) {
            $crate::complain(argument);
        }
    };
}

/// Compares a call's complaint with the argument that it had to refuse. CBLAS's numbers are not
/// fixed, since libraries count the layout or not, and exchange arguments for row-major.
pub fn judge(invalid: Option<usize>, is_cblas: bool) -> Result<(), Fault> {
    let (symptom, detail) = match (invalid, take()) {
        (None, Some(given)) => {
            ("valid arguments were refused", format!("it called xerbla about argument {given}, and all are valid"))
        }
        (Some(wanted), None) => {
            ("an invalid argument was accepted", format!("argument {wanted} is invalid, and it did not call xerbla"))
        }
        (Some(wanted), Some(given)) if !is_cblas && given != wanted as i64 => (
            "the wrong argument was refused",
            format!("argument {wanted} is invalid, and it called xerbla about argument {given}"),
        ),
        _ => return Ok(()),
    };
    Err(Fault::new(Outcome::BadStatus, symptom, detail))
}
