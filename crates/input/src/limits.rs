//! Bounds on the input, which keep loading quick whatever a file holds.

use crate::error::{Place, Problem};

/// Bytes in one key or value. Finding a suggestion takes time in proportion to them.
pub const MAX_VALUE_BYTES: usize = 4096;

/// Files read for one run, counting a file at each include.
pub const MAX_FILES: usize = 1000;

/// Levels of lists and mappings, and of includes. Both are read by recursion.
pub const MAX_DEPTH: usize = 32;

/// What one run's suites have used so far.
pub struct Budget {
    /// Counting a file at each include and an anchor at each alias.
    max_bytes: usize,
    bytes: usize,
    files: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self::of_bytes(4 << 20)
    }
}

impl Budget {
    pub fn of_bytes(max_bytes: usize) -> Self {
        Self { max_bytes, bytes: 0, files: 0 }
    }

    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// `what` is the file or alias that takes the bytes.
    pub fn spend_bytes(&mut self, bytes: usize, what: &str, place: &Place) -> Result<(), Problem> {
        self.bytes += bytes;
        if self.bytes <= self.max_bytes {
            return Ok(());
        }
        let limit = format!("the limit of {} MiB, with includes and aliases written out", self.max_bytes >> 20);
        Err(place.fatal(format!("{what} takes the suites past {limit}; lists and ranges say more in less")))
    }

    pub fn spend_file(&mut self, place: &Place) -> Result<(), Problem> {
        self.files += 1;
        if self.files <= MAX_FILES {
            return Ok(());
        }
        Err(place.fatal(format!("the suites come to more than the limit of {MAX_FILES} files; include each file once")))
    }
}
