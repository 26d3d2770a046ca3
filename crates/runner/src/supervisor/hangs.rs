//! Keeping many hangs from costing as many deadlines.
//!
//! Only a call that used its whole deadline is a `timeout`. After one, cases of that op and type
//! get a short deadline, and are `skipped` if they miss it. After a dozen, those that share all
//! their traits are skipped without a call, but for ever rarer spot checks.

use std::collections::HashMap;
use std::time::Duration;

use kernelproof_backends::Fault;
use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Outcome};

use crate::likeness::Likeness;

const HANGS_BEFORE_SKIPPING: u64 = 12;
const SYMPTOM: &str = "like cases that hang";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Full,
    Short,
    None,
}

#[derive(Default)]
struct Group {
    hung: Likeness,
    /// Cases that `hung` has covered.
    predicted: u64,
}

#[derive(Default)]
pub struct Hangs(HashMap<(&'static str, DType), Group>);

pub fn short_deadline(full: Duration) -> Duration {
    (full / 40).max(Duration::from_millis(100)).min(full)
}

pub fn not_run() -> Fault {
    Fault::new(Outcome::Skipped, SYMPTOM, "not run, since it shares every trait of the cases that hung")
}

pub fn cut_short(deadline: Duration) -> Fault {
    Fault::new(
        Outcome::Skipped,
        SYMPTOM,
        format!("stopped after {:.3} s with no answer, since cases like it timed out", deadline.as_secs_f64()),
    )
}

impl Hangs {
    pub fn patience(&mut self, case: &Case) -> Patience {
        let Some(group) = self.0.get_mut(&(case.op().name(), case.dtype())) else { return Patience::Full };
        if group.hung.count() < HANGS_BEFORE_SKIPPING || !group.hung.covers(case) {
            return Patience::Short;
        }
        group.predicted += 1;
        if group.predicted.is_power_of_two() { Patience::Short } else { Patience::None }
    }

    pub fn record(&mut self, case: &Case, outcome: Outcome) {
        let key = (case.op().name(), case.dtype());
        if outcome == Outcome::Timeout {
            self.0.entry(key).or_default().hung.add(case);
        } else if let Some(group) =
            self.0.get_mut(&key).filter(|group| outcome == Outcome::Pass && group.hung.covers(case))
        {
            // The shared traits do not predict a hang after all.
            *group = Group::default();
        }
    }
}
