//! GoogleTest's `POSITIVE:POSITIVE-NEGATIVE:NEGATIVE` globs.
//!
//! Cases hold `:` and `-` themselves. Each stays in its pattern where it reads as part of a case,
//! since splitting there would leave a pattern that no name can match.

use kernelproof_numerics::DType;
use kernelproof_ops::find_op;
use wildmatch::WildMatch;

pub struct GtestFilter {
    /// None admits everything.
    positive: Vec<WildMatch>,
    negative: Vec<WildMatch>,
}

impl GtestFilter {
    pub fn parse(text: &str) -> Self {
        let text = text.trim().to_lowercase();
        let minus = text.match_indices('-').find(|&(at, _)| !is_own_minus(&text[..at], &text[at + 1..]));
        let (positive, negative) = minus.map_or((&text[..], ""), |(at, _)| (&text[..at], &text[at + 1..]));
        Self { positive: patterns(positive), negative: patterns(negative) }
    }

    /// As GoogleTest itself reads it, for names that come from GoogleTest.
    pub fn parse_plain(text: &str) -> Self {
        let (positive, negative) = text.split_once('-').unwrap_or((text, ""));
        let patterns = |text: &str| text.split(':').filter(|glob| !glob.is_empty()).map(WildMatch::new).collect();
        Self { positive: patterns(positive), negative: patterns(negative) }
    }

    /// `names` are the names of one case, in lower case unless the filter is plain.
    pub fn admits(&self, names: &[impl AsRef<str>]) -> bool {
        let any =
            |patterns: &[WildMatch]| patterns.iter().any(|glob| names.iter().any(|name| glob.matches(name.as_ref())));
        (self.positive.is_empty() || any(&self.positive)) && !any(&self.negative)
    }
}

fn patterns(text: &str) -> Vec<WildMatch> {
    let mut patterns: Vec<String> = Vec::new();
    for piece in text.split(':').filter(|piece| !piece.is_empty()) {
        match patterns.last_mut() {
            Some(pattern) if is_own_colon(pattern, piece) => pattern.extend([":", piece]),
            _ => patterns.push(piece.to_owned()),
        }
    }
    patterns.iter().map(|pattern| WildMatch::new(pattern)).collect()
}

/// As in `alpha=-1`, `1-2i`, `1e-12` and `pre-checkin`.
fn is_own_minus(before: &str, after: &str) -> bool {
    let (left, right) = (last_word(before), first_word(after));
    before.ends_with('=') || (!left.is_empty() && !right.is_empty() && find_op(right).is_err())
}

/// After an op or `:TYPE`, and before a type or `key=`.
fn is_own_colon(before: &str, after: &str) -> bool {
    let is_type = |word| DType::ALL.iter().any(|dtype| dtype.name() == word);
    let right = first_word(after);
    find_op(last_word(before)).is_ok()
        || before.rsplit_once(':').is_some_and(|(_, last)| is_type(last))
        || is_type(right)
        || after[right.len()..].starts_with('=')
}

fn is_word_break(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

fn first_word(text: &str) -> &str {
    text.split(is_word_break).next().unwrap_or_default()
}

fn last_word(text: &str) -> &str {
    text.rsplit(is_word_break).next().unwrap_or_default()
}
