//! Bounds on the input, which keep loading quick whatever a file holds.

use crate::error::{Place, Problem};

/// Cases in one run's suites. Loading builds each of them once, to check it.
pub const MAX_CASES: u64 = 1_000_000;

/// Bytes in one run's suites, counting a file at each include and an anchor at each alias.
pub const MAX_BYTES: usize = 4 << 20;

/// Bytes in one key or value. Finding a suggestion takes time in proportion to them.
pub const MAX_VALUE_BYTES: usize = 4096;

/// Files read for one run, counting a file at each include.
pub const MAX_FILES: usize = 1000;

/// Levels of lists and mappings, and of includes. Both are read by recursion.
pub const MAX_DEPTH: usize = 32;

/// What one run's suites have used so far.
#[derive(Default)]
pub struct Budget {
    cases: u64,
    bytes: usize,
    files: usize,
}

impl Budget {
    /// `cases` saturates at `u64::MAX`.
    pub fn spend_cases(&mut self, cases: u64, place: &Place) -> Result<(), Problem> {
        self.cases = self.cases.saturating_add(cases);
        if self.cases <= MAX_CASES {
            return Ok(());
        }
        let total = if self.cases == u64::MAX { "over 10^19".into() } else { self.cases.to_string() };
        let remedy = "use larger steps, tie keys together (`m=n=k: 1..64`), or run the suites one at a time";
        Err(place.fatal(format!("this test brings the run to {total} cases, and the limit is {MAX_CASES}; {remedy}")))
    }

    /// `what` is the file or alias that takes the bytes.
    pub fn spend_bytes(&mut self, bytes: usize, what: &str, place: &Place) -> Result<(), Problem> {
        self.bytes += bytes;
        if self.bytes <= MAX_BYTES {
            return Ok(());
        }
        let limit = format!("the limit of {} MiB, with includes and aliases written out", MAX_BYTES >> 20);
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
