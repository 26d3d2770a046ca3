//! The events of a run. Every report is a view of them, and their JSON form is a stored format.

use std::collections::BTreeMap;

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Outcome};
use serde::{Serialize, Serializer};

/// Raised when a key changes its meaning or goes away. New keys and events may appear at any time.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    Run {
        format_version: u32,
        kernelproof: &'static str,
        seed: u64,
        /// Selected cases, for each backend.
        cases: u64,
        backends: usize,
    },
    /// Comes before a backend's cases.
    Backend {
        backend: String,
        available: bool,
        /// What it is, or why it is unavailable.
        detail: String,
        /// It differs from the run's where sweeps were fitted to a kernel's limits.
        cases: u64,
    },
    Case(Box<CaseResult>),
    #[serde(rename = "case")]
    Unmapped(Unmapped),
    Summary(Summary),
}

fn as_text<S: Serializer>(case: &Case, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(case)
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn as_words<S: Serializer>(words: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(words.split(' '))
}

/// Empty text and lists are left out of the JSON form.
#[derive(Clone, Debug, Serialize)]
pub struct CaseResult {
    #[serde(rename = "id", serialize_with = "as_text")]
    pub case: Case,
    /// The gtest name of the rocBLAS case that it stands for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// How often a log has the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u64>,
    pub backend: String,
    pub op: &'static str,
    pub dtype: DType,
    pub outcome: Outcome,
    /// Shared by like results, whatever their sizes.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub symptom: String,
    /// The evidence for a failure, or the reason for any other outcome but `pass`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Checked calls.
    pub calls: u64,
    pub kernel_seconds: f64,
    /// When the result came, from the start of the run.
    pub at_seconds: f64,
    /// Outputs that equal those of the backend given to `--against`.
    #[serde(skip_serializing_if = "is_zero")]
    pub compared: u64,
    /// Over every input of an exhaustive case, in units of the last place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_ulps: Option<f64>,
    /// The names of the fills that ran, with spaces between them.
    #[serde(skip_serializing_if = "String::is_empty", serialize_with = "as_words")]
    pub fills: String,
    /// The variants that ran. After a failure, the last is the one that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<String>,
    /// What the kernel printed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// Whether a failure came back in a fresh worker, if it was replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reproduced: Option<bool>,
    /// The case that must run just before this one for it to fail.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub predecessor: String,
    #[serde(flatten)]
    pub shrunk: Option<Shrunk>,
    /// A command that repeats a failure.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub repeat: String,
}

/// A rocBLAS case that maps to none of ours, so that no backend is asked.
#[derive(Clone, Debug, Serialize)]
pub struct Unmapped {
    /// The name again, since every case has an `id`.
    pub id: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u64>,
    pub backend: String,
    pub outcome: Outcome,
    pub detail: String,
}

/// The simplest case found with the same symptom.
#[derive(Clone, Debug, Serialize)]
pub struct Shrunk {
    #[serde(rename = "smallest")]
    pub case: String,
    #[serde(rename = "smallest_detail")]
    pub detail: String,
    #[serde(rename = "smallest_output", skip_serializing_if = "String::is_empty")]
    pub output: String,
    #[serde(rename = "smallest_repeat")]
    pub repeat: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub counts: BTreeMap<Outcome, u64>,
    /// Checked calls: distinct data, every element compared. Repeats do not count.
    pub calls: u64,
    pub kernel_seconds: f64,
    #[serde(skip_serializing_if = "is_zero")]
    pub compared: u64,
    pub seconds: f64,
    pub unavailable: Vec<String>,
    /// Whether the run was stopped before its last case.
    pub interrupted: bool,
}

impl Summary {
    pub fn count(&self, outcome: Outcome) -> u64 {
        self.counts.get(&outcome).copied().unwrap_or(0)
    }

    pub fn failures(&self) -> u64 {
        self.counts.iter().filter(|(outcome, _)| outcome.is_failure()).map(|(_, count)| count).sum()
    }

    /// Whether any case reached a verdict on its kernel.
    pub fn checked_anything(&self) -> bool {
        self.counts.keys().any(|&outcome| outcome < Outcome::Inconclusive)
    }

    pub(crate) fn add(&mut self, result: &CaseResult) {
        *self.counts.entry(result.outcome).or_default() += 1;
        self.compared += result.compared;
        self.calls += result.calls;
        self.kernel_seconds += result.kernel_seconds;
    }
}
