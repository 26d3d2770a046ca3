//! The format's own keys, and sorting a mapping's entries into those and the rest.

use kernelproof_input::{Problem, Problems};
use kernelproof_ops::unknown;

use crate::yaml::Entry;

/// The spellings of one key. Messages suggest the first.
pub type Key = &'static [&'static str];

pub const BACKENDS: Key = &["backends", "backend"];
pub const CASE: Key = &["case"];
pub const CATEGORY: Key = &["category", "categories"];
pub const CONTRACT: Key = &["contract"];
pub const DEFINITIONS: Key = &["definitions"];
pub const DTYPE: Key = &["dtype", "dtypes"];
pub const INCLUDE: Key = &["include", "includes"];
pub const KNOWN_BUGS: Key = &["known_bugs", "known_bug"];
pub const NAME: Key = &["name"];
pub const OP: Key = &["op", "ops"];
pub const OUTCOMES: Key = &["outcomes", "outcome"];
pub const REASON: Key = &["reason"];
pub const SOMETIMES: Key = &["sometimes"];
pub const TESTS: Key = &["tests"];
pub const TYPE_SETS: Key = &["type_sets"];
pub const UNSUPPORTED: Key = &["unsupported"];
pub const VERSION: Key = &["version"];
pub const WHEN: Key = &["when"];

pub const FILE_KEYS: &[Key] =
    &[VERSION, INCLUDE, DEFINITIONS, TYPE_SETS, CATEGORY, BACKENDS, CONTRACT, TESTS, KNOWN_BUGS, UNSUPPORTED];
pub const TEST_KEYS: &[Key] = &[OP, CASE, NAME, CATEGORY, BACKENDS, CONTRACT, KNOWN_BUGS, UNSUPPORTED];
pub const KNOWN_BUG_KEYS: &[Key] = &[OP, CASE, WHEN, REASON, BACKENDS, OUTCOMES, SOMETIMES];
pub const UNSUPPORTED_KEYS: &[Key] = &[OP, CASE, WHEN, REASON, BACKENDS];

pub struct Fields<'a> {
    keys: &'static [Key],
    own: Vec<(Key, &'a Entry)>,
    /// In a test or a rule, these are the type and the op's parameters.
    pub rest: Vec<&'a Entry>,
}

impl<'a> Fields<'a> {
    pub fn sort(entries: &'a [Entry], keys: &'static [Key], problems: &mut Problems) -> Self {
        let mut fields = Self { keys, own: Vec::new(), rest: Vec::new() };
        for entry in entries {
            let Some(&key) = keys.iter().find(|key| key.contains(&entry.key.as_str())) else {
                fields.rest.push(entry);
                continue;
            };
            if let Some(first) = fields.get(key) {
                problems.report(entry.place.problem(format!("`{}` repeats `{}`; keep one", entry.key, first.key)));
            }
            fields.own.push((key, entry));
        }
        fields
    }

    pub fn get(&self, key: Key) -> Option<&'a Entry> {
        self.own.iter().find(|(own, _)| *own == key).map(|&(_, entry)| entry)
    }

    /// Says that `name`, in `entry`'s key, is none of the format's keys and none of `others`.
    pub fn unknown(&self, what: &str, entry: &Entry, name: &str, others: &[&str]) -> Problem {
        let known = others.iter().copied().chain(self.keys.iter().map(|key| key[0]));
        entry.place.problem(unknown(what, name, known))
    }
}
