//! Keeping a costly failure from being paid for in case after case.
//!
//! Hangs are costly, and so are deaths of a worker that is slow to start. Only a call that used its
//! whole deadline is a `timeout`. After one, cases of that op and type get a short deadline, and are
//! `skipped` if they miss it. After a dozen costly failures, cases that share all their traits are
//! skipped without a call, but for ever rarer spot checks.

use std::collections::HashMap;
use std::time::Duration;

use kernelproof_backends::Fault;
use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Outcome};

use crate::likeness::Likeness;
use crate::worker::{Deadline, Verdict};

const FAILURES_BEFORE_SKIPPING: u64 = 12;
const SLOW_START: Duration = Duration::from_millis(250);
const SYMPTOM: &str = "like cases that hang or kill their worker";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Full,
    Short,
    None,
}

#[derive(Default)]
struct Group {
    costly: Likeness,
    has_hung: bool,
    /// Cases that `costly` has covered.
    predicted: u64,
}

pub struct CostlyFailures {
    groups: HashMap<(&'static str, DType), Group>,
    deaths_are_costly: bool,
}

pub fn shortened(full: Deadline) -> Deadline {
    let call = (full.call / 40).max(Duration::from_millis(100)).min(full.call);
    Deadline { call, first_call: call.max(Duration::from_millis(500)) }
}

pub fn not_run() -> Fault {
    Fault::new(
        Outcome::Skipped,
        SYMPTOM,
        "not run, since it shares every trait of the cases that hung or killed their worker",
    )
}

pub fn cut_short() -> Fault {
    Fault::new(Outcome::Skipped, SYMPTOM, "stopped early with no answer, since cases like it timed out")
}

impl CostlyFailures {
    pub fn new(start_time: Duration) -> Self {
        Self { groups: HashMap::new(), deaths_are_costly: start_time > SLOW_START }
    }

    pub fn patience(&mut self, case: &Case) -> Patience {
        let Some(group) = self.groups.get_mut(&(case.op().name(), case.dtype())) else { return Patience::Full };
        let is_predicted = group.costly.count() >= FAILURES_BEFORE_SKIPPING && group.costly.covers(case);
        group.predicted += u64::from(is_predicted);
        match group.has_hung {
            _ if is_predicted && !(group.predicted.is_power_of_two() && group.predicted.ilog2() % 2 == 0) => {
                Patience::None
            }
            true => Patience::Short,
            false => Patience::Full,
        }
    }

    pub fn record(&mut self, case: &Case, verdict: &Verdict) {
        let (key, outcome) = ((case.op().name(), case.dtype()), verdict.outcome());
        if outcome == Outcome::Timeout
            || (self.deaths_are_costly && verdict.fault.as_ref().is_some_and(|fault| fault.fatal))
        {
            let group = self.groups.entry(key).or_default();
            group.costly.add(case);
            group.has_hung |= outcome == Outcome::Timeout;
        } else if let Some(group) =
            self.groups.get_mut(&key).filter(|group| outcome == Outcome::Pass && group.costly.covers(case))
        {
            // The shared traits do not predict a failure after all.
            *group = Group { has_hung: group.has_hung, ..Group::default() };
        }
    }
}
