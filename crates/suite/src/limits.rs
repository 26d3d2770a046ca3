//! The bound on cases, which keeps loading quick whatever a suite holds.

use kernelproof_input::{Place, Problem};

/// Cases in one run's suites. Loading builds each of them once, to check it.
pub const MAX_CASES: u64 = 1_000_000;

/// The cases that one run's suites have so far.
#[derive(Default)]
pub struct CaseBudget {
    cases: u64,
}

impl CaseBudget {
    /// `cases` saturates at `u64::MAX`.
    pub fn spend(&mut self, cases: u64, place: &Place) -> Result<(), Problem> {
        self.cases = self.cases.saturating_add(cases);
        if self.cases <= MAX_CASES {
            return Ok(());
        }
        let total = if self.cases == u64::MAX { "over 10^19".into() } else { self.cases.to_string() };
        let remedy = "use larger steps, tie keys together (`m=n=k: 1..64`), or run the suites one at a time";
        Err(place.fatal(format!("this test brings the run to {total} cases, and the limit is {MAX_CASES}; {remedy}")))
    }
}
