//! The result of a check, for code to look at.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use kernelproof_ops::Outcome;
use kernelproof_report::{Report, Terminal};
use kernelproof_runner::{Event, Settings, Target};
use kernelproof_suite::Plan;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// The number of cases with each outcome.
    pub counts: BTreeMap<Outcome, u64>,
    /// Checked calls.
    pub calls: u64,
    /// One for each symptom.
    pub failures: Vec<Failure>,
    /// Why the backend could not be used, if so.
    pub unavailable: Option<String>,
    /// Whether something was checked and nothing failed.
    pub passed: bool,
    /// What the command would print.
    pub report: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub outcome: Outcome,
    /// The simplest case found with this symptom.
    pub smallest: String,
    pub detail: String,
}

impl Findings {
    pub fn count(&self, outcome: Outcome) -> u64 {
        self.counts.get(&outcome).copied().unwrap_or(0)
    }

    /// Runs a plan on one backend.
    #[doc(hidden)]
    pub fn of_run(target: Target, plan: &Plan, settings: &Settings, stop: &AtomicBool) -> Self {
        let (mut text, mut unavailable) = (Vec::new(), None);
        let mut terminal = Terminal::new(&mut text, false, false).without_progress();
        let summary = kernelproof_runner::run(&[target], plan, settings, stop, &mut |event| {
            if let Event::Backend { available: false, detail, .. } = event {
                unavailable = Some(detail.clone());
            }
            terminal.record(event).expect("memory can be written");
        });
        let failure = |example: &kernelproof_runner::CaseResult| match &example.shrunk {
            Some(shrunk) => {
                Failure { outcome: example.outcome, smallest: shrunk.case.clone(), detail: shrunk.detail.clone() }
            }
            None => {
                Failure { outcome: example.outcome, smallest: example.case.to_string(), detail: example.detail.clone() }
            }
        };
        let failures = terminal.groups().examples().map(failure).collect();
        drop(terminal);
        let passed = summary.failures() == 0 && summary.checked_anything() && !summary.interrupted;
        Self {
            counts: summary.counts,
            calls: summary.calls,
            failures,
            unavailable,
            passed,
            report: String::from_utf8_lossy(&text).into(),
        }
    }
}
