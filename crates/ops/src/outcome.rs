//! The verdicts on a case.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Failures come first, in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// An access out of bounds, or a changed input.
    Memory,
    Crash,
    Timeout,
    BadStatus,
    /// The verdict changes between repeats, or the bits do under a deterministic contract.
    Flaky,
    Wrong,
    /// Less precise than its contract.
    Imprecise,
    /// A known bug or an unsupported mark no longer holds.
    UnexpectedPass,
    Pass,
    KnownBug,
    /// The specification is silent, and real libraries disagree.
    Differs,
    Inconclusive,
    Unsupported,
    Skipped,
}

impl Outcome {
    pub const ALL: [Self; 14] = [
        Self::Memory,
        Self::Crash,
        Self::Timeout,
        Self::BadStatus,
        Self::Flaky,
        Self::Wrong,
        Self::Imprecise,
        Self::UnexpectedPass,
        Self::Pass,
        Self::KnownBug,
        Self::Differs,
        Self::Inconclusive,
        Self::Unsupported,
        Self::Skipped,
    ];

    pub fn is_failure(self) -> bool {
        self < Self::Pass
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Crash => "crash",
            Self::Timeout => "timeout",
            Self::BadStatus => "bad-status",
            Self::Flaky => "flaky",
            Self::Wrong => "wrong",
            Self::Imprecise => "imprecise",
            Self::UnexpectedPass => "unexpected-pass",
            Self::Pass => "pass",
            Self::KnownBug => "known-bug",
            Self::Differs => "differs",
            Self::Inconclusive => "inconclusive",
            Self::Unsupported => "unsupported",
            Self::Skipped => "skipped",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
