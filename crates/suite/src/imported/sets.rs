//! The sets of rocBLAS's `rtest.py`.

use std::path::{Path, PathBuf};

use kernelproof_ops::unknown;

#[derive(Clone, Copy)]
pub struct Set {
    name: &'static str,
    file: &'static str,
    /// One of these must be in a case's gtest name, if there are any.
    words: &'static [&'static str],
}

const WHOLE_SUITE: &str = "rocblas_gtest.yaml";

const SETS: [Set; 4] = [
    Set { name: "smoke", file: "rocblas_smoke.yaml", words: &[] },
    Set { name: "psdb", file: WHOLE_SUITE, words: &["quick", "pre_checkin"] },
    Set { name: "osdb", file: WHOLE_SUITE, words: &["nightly"] },
    Set { name: "cqe", file: WHOLE_SUITE, words: &["quick", "pre_checkin", "nightly"] },
];

impl Set {
    pub fn named(name: &str) -> Result<Self, String> {
        let found = SETS.into_iter().find(|set| set.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| unknown("set", name, SETS.map(|set| set.name)))
    }

    /// Whether the set is a file of its own, and no selection from whatever suite is named.
    pub fn is_a_file(self) -> bool {
        self.words.is_empty()
    }

    /// Looks beside the first named suite, in the include directories, and where rocBLAS's tree has it.
    pub fn file(self, named: Option<&Path>, include: &[PathBuf]) -> Result<PathBuf, String> {
        let in_tree = include.iter().map(|directory| directory.join("../gtest"));
        let search = Vec::from_iter(include.iter().cloned().chain(in_tree));
        kernelproof_rocblas::find(self.file, named.unwrap_or(Path::new("suite")), &search)
            .ok_or_else(|| format!("cannot find `{}`; name its directory with `-I DIR`", self.file))
    }

    /// Only these two parts of a gtest name can hold the words.
    pub fn admits(self, category: &str, name: &str) -> bool {
        let has = |word: &&str| category.contains(word) || name.contains(word);
        self.is_a_file() || (self.words.iter().any(has) && !has(&"known_bug"))
    }
}
