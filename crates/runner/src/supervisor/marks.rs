//! What a suite's known bugs and unsupported marks make of a verdict.

use kernelproof_backends::Fault;
use kernelproof_ops::Outcome;
use kernelproof_suite::Mark;

/// The fault to report in place of `fault`, if the mark changes it.
pub fn apply(mark: &Mark, fault: Option<&Fault>) -> Option<Fault> {
    let outcome = fault.map_or(Outcome::Pass, |fault| fault.outcome);
    let stale = |symptom, detail| Some(Fault::new(Outcome::UnexpectedPass, symptom, detail));
    match (mark, fault) {
        (Mark::KnownBug { reason, sometimes: false, .. }, None) => {
            stale("a known bug passes", format!("it passes, and is marked as a known bug: {reason}"))
        }
        (Mark::KnownBug { reason, outcomes, .. }, Some(fault))
            if outcome.is_failure() && (outcomes.is_empty() || outcomes.contains(&outcome)) =>
        {
            Some(Fault::new(Outcome::KnownBug, reason, format!("{reason} ({outcome}: {})", fault.detail)))
        }
        (Mark::Unsupported { reason }, _) if (Outcome::Pass..=Outcome::Inconclusive).contains(&outcome) => {
            stale("an unsupported case runs", format!("it runs, and is marked as unsupported: {reason}"))
        }
        _ => None,
    }
}
