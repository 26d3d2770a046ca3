//! Picks the calls out of a bench log or a profile log.

use std::collections::HashMap;
use std::path::Path;

use kernelproof_input::{Place, Problem};

use crate::bench;
use crate::routine::{Routine, split_typed};

/// Keys that some routines log in another spelling than suites have. rocBLAS's replay drops them.
const RESPELT: [(&str, &str); 6] =
    [("m", "M"), ("n", "N"), ("k", "K"), ("kl", "KL"), ("ku", "KU"), ("batch", "batch_count")];

enum Call<'a> {
    Bench(Vec<&'a str>),
    /// What follows the opening brace.
    Profile(&'a str),
}

/// A line may start with a prefix, such as a launcher's rank or a time, and end on a shell's redirection.
fn call(line: &str) -> Option<Call<'_>> {
    if line.trim_start().starts_with('#') {
        return None;
    }
    if let Some((_, rest)) = line.split_once("rocblas-bench") {
        let is_flag = |word: &&str| !word.trim_start_matches(['1', '2']).starts_with(['>', '|', '&', ';', '#']);
        let words = Vec::from_iter(rest.strip_prefix(".exe").unwrap_or(rest).split_whitespace().take_while(is_flag));
        if words.first().is_some_and(|word| word.starts_with('-'))
            && words.iter().any(|&word| matches!(word, "-f" | "--function"))
        {
            return Some(Call::Bench(words));
        }
    }
    let at = line.find("rocblas_function:")?;
    line[..at].trim_end().ends_with('{').then(|| Call::Profile(&line[at..]))
}

pub fn is_call(line: &str) -> bool {
    call(line).is_some()
}

/// The fields of a profile's line, and its count.
fn profile_entry(rest: &str) -> Result<(String, u64), String> {
    let (pairs, _) = rest.split_once('}').ok_or("this call is cut short; remove the line")?;
    let (mut fields, mut calls) = (Vec::new(), 1);
    let (function, _) = split_typed(pairs.split(',').next().unwrap_or_default().trim_end_matches(['"', '\'', ' ']));
    let has_order_m = Routine::of(&function).had_order_m();
    for pair in pairs.split(',').filter(|pair| !pair.trim().is_empty()) {
        let parts = pair.split_once(':').filter(|_| !pair.contains(|c: char| c.is_control() && c != '\t'));
        match parts.map(|(key, value)| (key.trim(), value.trim())) {
            None => return Err(format!("expected `key: value`, found `{}`", pair.trim())),
            Some(("call_count", count)) => {
                calls = count.parse().map_err(|_| format!("`{count}` is no count of calls"))?
            }
            Some((key, value)) => {
                let key = RESPELT.iter().find(|keys| keys.0 == key).map_or(key, |keys| keys.1);
                fields.push(format!("{}: {value}", if key == "M" && has_order_m { "N" } else { key }));
            }
        }
    }
    Ok((fields.join(", "), calls))
}

/// The log as a list of tests. Each distinct line is where it first was, with the calls of all its repeats.
pub fn entries(path: &Path, text: &str) -> Result<String, Problem> {
    // The line's number, its fields, its own count, and how often it occurs.
    let mut entries: Vec<(usize, String, u64, u64)> = Vec::new();
    let mut position_of = HashMap::<&str, usize>::new();
    for (index, line) in text.lines().enumerate() {
        if let Some(&position) = position_of.get(line) {
            entries[position].3 += 1;
            continue;
        }
        let entry = match call(line) {
            None => continue,
            Some(Call::Bench(words)) => {
                bench::entry(&words).and_then(|fields| Ok((fields.ok_or("`-f` names no function")?, 1)))
            }
            Some(Call::Profile(rest)) => profile_entry(rest),
        };
        let place = || Place::File { name: path.to_string_lossy().into(), line: index + 1, column: 1 };
        let (fields, calls) = entry.map_err(|message| place().problem(message))?;
        position_of.insert(line, entries.len());
        entries.push((index, fields, calls, 1));
    }
    let (mut yaml, mut line) = (String::new(), 0);
    for (index, fields, calls, repeats) in entries {
        yaml += &"\n".repeat(index - std::mem::replace(&mut line, index));
        yaml += &format!("- {{ {fields}, call_count: {} }}", calls.saturating_mul(repeats).min(i64::MAX as u64));
    }
    Ok(yaml)
}
