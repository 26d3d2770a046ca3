//! Results grouped by symptom, and each group in words.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use kernelproof_numerics::DType;
use kernelproof_ops::Outcome;
use kernelproof_runner::{CaseResult, Likeness};

use crate::text::counted;

/// The most reasons listed for each outcome that is no failure.
const MAX_REASONS: usize = 4;
const MAX_OUTPUT_LINES: usize = 8;

/// A backend's position in the run, an op and a type.
type Subject = (usize, &'static str, DType);

struct Group {
    /// The member that says most: a shrunk one, or else one that was reproduced.
    example: CaseResult,
    members: Likeness,
}

/// The results of a run, in memory that does not grow with the number of cases.
#[derive(Default)]
pub struct Groups {
    backends: Vec<String>,
    failures: BTreeMap<(Subject, Outcome, String), Group>,
    checked: HashMap<Subject, Likeness>,
    /// For each backend and outcome that is neither a pass nor a failure: symptoms, their counts and a detail.
    others: BTreeMap<(usize, Outcome), HashMap<String, (u64, String)>>,
}

impl Groups {
    /// Adds a result, and says whether it is the first failure with its symptom.
    pub fn add(&mut self, result: &CaseResult) -> bool {
        if result.outcome > Outcome::Pass {
            self.add_reason(&result.backend, result.outcome, &result.symptom, &result.detail);
            return false;
        }
        let subject = (self.position_of(&result.backend), result.op, result.dtype);
        self.checked.entry(subject).or_default().add(&result.case);
        if result.outcome == Outcome::Pass {
            return false;
        }
        let key = (subject, result.outcome, result.symptom.clone());
        let group =
            self.failures.entry(key).or_insert_with(|| Group { example: result.clone(), members: Likeness::default() });
        let worth = |result: &CaseResult| (result.shrunk.is_some(), result.reproduced);
        if worth(result) > worth(&group.example) {
            group.example = result.clone();
        }
        group.members.add(&result.case);
        group.members.count() == 1
    }

    /// Adds a result that is neither a pass nor a failure.
    pub fn add_reason(&mut self, backend: &str, outcome: Outcome, symptom: &str, detail: &str) {
        let key = (self.position_of(backend), outcome);
        self.others.entry(key).or_default().entry(symptom.into()).or_insert_with(|| (0, detail.into())).0 += 1;
    }

    fn position_of(&mut self, backend: &str) -> usize {
        if self.backends.last().is_none_or(|last| last != backend) {
            self.backends.push(backend.into());
        }
        self.backends.len() - 1
    }

    /// The most telling failure of each symptom.
    pub fn examples(&self) -> impl Iterator<Item = &CaseResult> {
        self.failures.values().map(|group| &group.example)
    }

    /// A paragraph for each symptom.
    pub fn failures(&self) -> Vec<String> {
        self.failures.iter().map(|((subject, ..), group)| group.paragraph(&self.checked[subject])).collect()
    }

    /// Lines that say why cases reached neither a pass nor a failure.
    pub fn reasons(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (&(backend, outcome), reasons) in &self.others {
            let backend = &self.backends[backend];
            let mut reasons: Vec<_> = reasons.iter().collect();
            reasons.sort_by_key(|&(symptom, (count, _))| (std::cmp::Reverse(*count), symptom));
            for (symptom, (count, detail)) in reasons.iter().take(MAX_REASONS) {
                let reason = if *count == 1 || matches!(outcome, Outcome::Skipped | Outcome::Inconclusive) {
                    detail
                } else {
                    *symptom
                };
                let such_as = if *count > 1 && reason != *symptom { "for one, " } else { "" };
                lines.push(format!("{outcome}  {backend}  {}: {such_as}{reason}", counted(*count, "case")));
            }
            if let Some(rest) = reasons.get(MAX_REASONS..).filter(|rest| !rest.is_empty()) {
                let cases = counted(rest.iter().map(|(_, (count, _))| count).sum(), "case");
                lines.push(format!(
                    "{outcome}  {backend}  {cases} for {}, which --verbose lists",
                    counted(rest.len() as u64, "other reason")
                ));
            }
        }
        lines
    }
}

impl Group {
    fn paragraph(&self, checked: &Likeness) -> String {
        let example = &self.example;
        let CaseResult { outcome, backend, op, dtype, .. } = example;
        let mut text = format!(
            "FAIL {outcome}  {backend}  {op}:{dtype}  ({} with this symptom)",
            counted(self.members.count(), "case")
        );
        let mut line = |label: &str, body: &str| {
            let indent = if label.is_empty() { "\n  " } else { "\n            " };
            let _ = write!(text, "\n  {label:width$}{}", body.replace('\n', indent), width = indent.len() - 3);
        };
        let (detail, output, repeat) = if let Some(shrunk) = &example.shrunk {
            line("smallest", &shrunk.case);
            (&shrunk.detail, &shrunk.output, &shrunk.repeat)
        } else {
            line("case", &example.case.to_string());
            (&example.detail, &example.output, &example.repeat)
        };
        line("", detail);
        if !example.name.is_empty() {
            line("found by", &example.name);
        }
        if !example.predecessor.is_empty() {
            line("", &format!("it fails only after another case, here {}", example.predecessor));
        } else if example.reproduced == Some(false) {
            line("", "it did not fail like this in a fresh worker, alone or after its predecessor");
        }
        // The smallest case belongs to the group too, though the run may not have had it.
        let mut members = self.members.clone();
        example.shrunk.iter().filter_map(|shrunk| shrunk.case.parse().ok()).for_each(|case| members.add(&case));
        if let Some(traits) = members.contrast(checked) {
            line("all have", &traits);
        }
        if !output.is_empty() {
            let mut lines: Vec<&str> = output.lines().collect();
            lines.dedup();
            line("printed", &lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..].join("\n"));
        }
        if !repeat.is_empty() {
            line("repeat", repeat);
        }
        text
    }
}
