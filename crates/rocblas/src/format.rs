//! Tells rocBLAS's files from their text.

use std::path::{Path, PathBuf};

use kernelproof_input::{Budget, Place, Text};

use crate::log;
use crate::splice::{find, included_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Whole documents.
    Yaml,
    /// What continues the template, which ends on `Tests:`.
    Tests,
    /// A bench log or a profile log, with any other output mixed in.
    Log,
}

/// How far to follow files that start with an include.
const MAX_HOPS: usize = 8;

/// Top-level keys that only rocBLAS's suites have.
const OWN_KEYS: [&str; 6] = ["Arguments", "Datatypes", "Defaults", "Definitions", "Functions", "Known bugs"];

fn is_content(line: &&str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn has_key(line: &str, key: &str) -> bool {
    line.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with(':'))
}

fn names_function(line: &str) -> bool {
    line.match_indices("function").any(|(at, key)| has_key(&line[at..], key))
}

impl Format {
    /// `None` for anything else, such as one of kernelproof's own suites.
    pub fn of(path: &Path, text: &str, search: &[PathBuf]) -> Option<Self> {
        Self::after_hops(path, text, search, 0)
    }

    fn after_hops(path: &Path, text: &str, search: &[PathBuf], hops: usize) -> Option<Self> {
        let lines = || text.lines().filter(is_content);
        let has = |key| lines().any(|line| has_key(line, key));
        if has("tests") || has("known_bugs") {
            return None;
        }
        let first = lines().next()?;
        let is_suite = || has("Tests") || lines().any(|line| included_name(line).is_some());
        if lines().any(log::is_call) && !is_suite() {
            return Some(Self::Log);
        }
        if first.trim_start().starts_with("- ") {
            return lines().any(names_function).then_some(Self::Tests);
        }
        let is_own = OWN_KEYS.into_iter().any(has)
            || (has("Tests") && lines().any(names_function))
            || lines().filter_map(included_name).any(|name| name.ends_with("rocblas_common.yaml"));
        if is_own {
            // With no `---` and no fields of its own, it goes on with the template's document.
            let stands_alone =
                first.starts_with("---") || has("Arguments") || lines().any(|line| included_name(line).is_some());
            return Some(if stands_alone { Self::Yaml } else { Self::Tests });
        }
        let included = find(lines().find_map(included_name).filter(|_| hops < MAX_HOPS)?, path, search)?;
        let text = Text::read_yaml(&included, &Place::CommandLine, &mut Budget::default()).ok()?;
        Self::after_hops(&included, &text, search, hops + 1)
            .map(|format| if format == Self::Log { Self::Tests } else { format })
    }

    /// With includes and aliases written out.
    pub fn max_bytes(self) -> usize {
        if self == Self::Log { 1 << 30 } else { 64 << 20 }
    }
}
