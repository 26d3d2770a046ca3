//! Mistakes in the input, and where they are.

use std::fmt;
use std::sync::Arc;

/// More than a screenful of problems helps nobody.
const MAX_PROBLEMS: usize = 20;

/// Characters kept from each end of a message that quotes an enormous value.
const KEPT_CHARACTERS: usize = 300;

/// Everything found wrong with the suites, cases and selectors, one problem to a line.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", lines.join("\n"))]
pub struct SuiteError {
    lines: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// The message itself names the argument or option.
    CommandLine,
    /// Lines and columns count from 1.
    File { name: Arc<str>, line: usize, column: usize },
}

impl Place {
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { place: self.clone(), message: message.into(), is_fatal: false }
    }

    /// A problem after which reading on would take too long.
    pub fn fatal(&self, message: impl Into<String>) -> Problem {
        Problem { is_fatal: true, ..self.problem(message) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    place: Place,
    message: String,
    is_fatal: bool,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Place::File { name, line, column } = &self.place {
            write!(f, "{}:{line}:{column}: ", printable(name))?;
        }
        f.write_str(&printable(&abridged(&self.message)))
    }
}

/// Collects problems, so that one attempt reports several.
#[derive(Default)]
pub struct Problems {
    found: Vec<Problem>,
    /// Counts repeats too, as when many tests share one faulty anchor.
    reports: usize,
}

impl Problems {
    pub fn report(&mut self, problem: Problem) {
        self.reports += 1;
        if !self.should_stop() && !self.found.contains(&problem) {
            self.found.push(problem);
        }
    }

    /// The value, or else `None` and a report.
    pub fn check<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.report(problem)).ok()
    }

    /// Grows with every report, which tells whether a step went wrong.
    pub fn reports(&self) -> usize {
        self.reports
    }

    pub fn should_stop(&self) -> bool {
        self.found.len() >= MAX_PROBLEMS || self.found.last().is_some_and(|problem| problem.is_fatal)
    }

    pub fn into_result(self) -> Result<(), SuiteError> {
        let mut lines: Vec<String> = self.found.iter().map(Problem::to_string).collect();
        if lines.len() >= MAX_PROBLEMS {
            lines.push(format!("stopped after {MAX_PROBLEMS} problems"));
        }
        if lines.is_empty() { Ok(()) } else { Err(SuiteError { lines }) }
    }
}

/// Escapes what would steer a terminal: control characters and changes of writing direction.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn abridged(message: &str) -> String {
    let starts = || message.char_indices().map(|(start, _)| start);
    match (starts().nth(KEPT_CHARACTERS), starts().nth_back(KEPT_CHARACTERS)) {
        (Some(head), Some(tail)) if head < tail => format!("{} ... {}", &message[..head], &message[tail..]),
        _ => message.to_owned(),
    }
}
