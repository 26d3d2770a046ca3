//! Tells whether an argument is a suite's path or a case's text, even when it is a faulty one.

use std::path::Path;

use kernelproof_ops::{Case, Tier, all_ops, find_op, unknown};

use crate::backend::{BACKEND_KINDS, kind_of};
use crate::source::{has_yaml_extension, suites_in};

pub enum Argument<'a> {
    Suite(&'a Path),
    Case(Case),
}

impl<'a> Argument<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let path = Path::new(text);
        let head = text.split(':').next().unwrap_or_default();
        let (has_colon, is_op) = (head != text, find_op(head.trim()).is_ok());
        let case = || text.parse().map(Self::Case).map_err(|error| format!("case `{text}`: {error}"));
        // A directory named after an op is more likely a neighbour than what was meant.
        if is_op && (has_colon || !path.is_file()) {
            case()
        } else if path.exists() {
            Ok(Self::Suite(path))
        } else if BACKEND_KINDS.contains(&kind_of(text)) {
            Err(format!("`{text}` is a backend, not a suite or a case; write `-b {text}`"))
        } else if Tier::ALL.iter().any(|tier| tier.name().eq_ignore_ascii_case(text)) {
            Err(format!("`{text}` is a category, not a suite or a case; write `--category {text}`"))
        } else if has_yaml_extension(text) || text.contains(['/', '\\']) || head.contains('.') {
            Ok(Self::Suite(path))
        } else if has_colon {
            case()
        } else {
            Err(neither(text))
        }
    }
}

fn neither(word: &str) -> String {
    let suites = suites_in(Path::new("."));
    let has_stem = |name: &&String| Path::new(name).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(word));
    if let Some(suite) = suites.iter().find(has_stem) {
        return format!("cannot read `{word}`: no such file; did you mean `{suite}`?");
    }
    let known = all_ops().into_iter().map(|op| op.name().to_owned()).chain(suites);
    format!("{} (an argument is a suite file, or a case such as `gemm:f32:m=8`)", unknown("op or file", word, known))
}
