//! Patterns over the text that names a backend.

use std::fmt;
use std::sync::Arc;

use kernelproof_input::{Problem, printable};
use kernelproof_ops::unknown;
use wildmatch::WildMatch;

use crate::yaml::Entry;

/// The kinds that a suite may name. Those that a build lacks are here too, so that suites travel.
pub const BACKEND_KINDS: &[&str] =
    &["reference", "faer", "blas", "onednn", "cuda", "rocblas", "model", "plugin", "python"];

/// The `KIND` of `KIND[:TARGET][,key=value...]`.
pub fn kind_of(backend: &str) -> &str {
    backend.split([':', ',']).next().unwrap_or_default()
}

/// Kinds and globs, of which a backend must match one.
#[derive(Clone)]
pub struct Backends(Arc<[WildMatch]>);

impl Backends {
    pub fn read(entry: &Entry) -> Result<Self, Problem> {
        let patterns = entry.parse_each(|pattern| {
            let kind = kind_of(pattern).to_lowercase();
            if kind.contains(['*', '?']) || BACKEND_KINDS.contains(&kind.as_str()) {
                Ok(WildMatch::new_case_insensitive(pattern))
            } else {
                Err(unknown("backend", kind_of(pattern), BACKEND_KINDS))
            }
        })?;
        Ok(Self(patterns.into()))
    }

    pub fn matches(&self, backend: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(kind_of(backend)) || pattern.matches(backend))
    }
}

impl fmt::Display for Backends {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.0.iter().map(WildMatch::pattern).collect::<Vec<_>>().join(" or ")))
    }
}
