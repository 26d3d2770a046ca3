//! Finding suite files and reading their text.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use kernelproof_ops::unknown;

use crate::error::{Place, Problem};
use crate::limits::{Budget, MAX_BYTES};

/// The text of `path`, without its byte order mark. `named_at` is where the file was asked for.
pub fn read(path: &Path, named_at: &Place, budget: &mut Budget) -> Result<String, Problem> {
    let shown = format!("`{}`", path.display());
    budget.spend_file(named_at)?;
    if path.is_dir() {
        let example = suites_in(path).into_iter().next().unwrap_or_else(|| "NAME.yaml".into());
        let example = path.join(example);
        return Err(
            named_at.problem(format!("{shown} is a directory; name suite files, as in `{}`", example.display()))
        );
    }
    let mut bytes = Vec::new();
    if let Err(error) = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        let cause = if error.kind() == ErrorKind::NotFound { missing(path) } else { error.to_string() };
        return Err(named_at.problem(format!("cannot read {shown}: {cause}")));
    }
    budget.spend_bytes(bytes.len(), &shown, named_at)?;
    let text = decode(&bytes);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    refuse_binary(text, path)?;
    Ok(text.to_owned())
}

/// The names of the YAML files in `directory`, in order.
pub fn suites_in(directory: &Path) -> Vec<String> {
    let entries = Path::new(".").join(directory).read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<String> = names.filter(|name| has_yaml_extension(name)).collect();
    names.sort();
    names
}

pub fn has_yaml_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| matches!(&*extension.to_ascii_lowercase(), "yaml" | "yml"))
}

fn missing(path: &Path) -> String {
    let neighbours = path.parent().map(suites_in).unwrap_or_default();
    match path.file_name() {
        Some(name) if !neighbours.is_empty() => unknown("file", &name.to_string_lossy(), neighbours),
        _ => "no such file".into(),
    }
}

/// UTF-8, or the UTF-16 that Windows PowerShell writes. What is neither becomes U+FFFD.
fn decode(bytes: &[u8]) -> String {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(bytes).into_owned(),
    };
    let units = bytes.chunks(2).map(|pair| pair.try_into().map_or(0xfffd, unit));
    String::from_utf16_lossy(&units.collect::<Vec<_>>())
}

/// YAML forbids control characters, and the parser would take a NUL for the end of the file.
fn refuse_binary(text: &str, path: &Path) -> Result<(), Problem> {
    let is_forbidden = |&(_, c): &(usize, char)| c.is_control() && !matches!(c, '\t' | '\r');
    for (index, line) in text.lines().enumerate() {
        if let Some((column, character)) = line.chars().enumerate().find(is_forbidden) {
            let place = Place::File { name: path.to_string_lossy().into(), line: index + 1, column: column + 1 };
            return Err(place.problem(format!("found the control character `{character}`; a suite is plain YAML text")));
        }
    }
    Ok(())
}
