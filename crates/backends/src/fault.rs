//! A verdict other than `pass`, with its evidence.

use kernelproof_ops::{Case, Outcome};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub outcome: Outcome,
    /// What went wrong, with no sizes or values, so that like failures share it.
    pub symptom: String,
    pub detail: String,
    /// The process cannot be trusted with another call.
    pub fatal: bool,
}

impl Fault {
    pub fn new(outcome: Outcome, symptom: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { outcome, symptom: symptom.into(), detail: detail.into(), fatal: false }
    }

    /// A fault whose symptom says it all.
    pub fn plain(outcome: Outcome, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::new(outcome, reason.clone(), reason)
    }

    pub fn unsupported(reason: impl Into<String>) -> Self {
        Self::plain(Outcome::Unsupported, reason)
    }

    /// All the ops that a library lacks share one symptom.
    pub fn lacks_op(library: &str, case: &Case) -> Self {
        Self::new(
            Outcome::Unsupported,
            format!("{library} lacks these ops"),
            format!("{library} has no {}", case.op().name()),
        )
    }

    pub fn fatal(self) -> Self {
        Self { fatal: true, ..self }
    }
}
