//! The text of files, and the chain of includes that leads to one.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Place, Problem};
use crate::limits::{Budget, MAX_DEPTH};

/// A file's text, without its byte order mark.
pub struct Text {
    pub path: PathBuf,
    pub text: String,
    /// As stored. Reading stops one byte past its limit.
    bytes: usize,
}

impl Text {
    /// Reads up to `limit` bytes. If there are more, `new_limit` may allow them, given the text so far.
    pub fn read(
        path: &Path,
        named_at: &Place,
        limit: usize,
        new_limit: impl Fn(&str) -> usize,
    ) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|mut file| {
            if file.by_ref().take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
                file.take(new_limit(&decode(&bytes)).saturating_sub(limit) as u64).read_to_end(&mut bytes)?;
            }
            Ok(())
        });
        read.map_err(|error| named_at.problem(format!("cannot read `{}`: {error}", path.display())))?;
        Ok(Self { path: path.to_owned(), text: decode(&bytes), bytes: bytes.len() })
    }

    pub fn read_yaml(path: &Path, named_at: &Place, budget: &mut Budget) -> Result<String, Problem> {
        Self::read(path, named_at, budget.max_bytes(), |_| 0)?.into_yaml(named_at, budget)
    }

    pub fn charge(&self, named_at: &Place, budget: &mut Budget) -> Result<(), Problem> {
        budget.spend_file(named_at)?;
        budget.spend_bytes(self.bytes, &format!("`{}`", self.path.display()), named_at)
    }

    /// The text, if the budget allows it and a YAML parser can take it.
    pub fn into_yaml(self, named_at: &Place, budget: &mut Budget) -> Result<String, Problem> {
        self.charge(named_at, budget)?;
        refuse_binary(&self.text, &self.path)?;
        Ok(self.text)
    }
}

/// The files being read, outermost first: where each really is, and how it was named.
#[derive(Default)]
pub struct OpenFiles(Vec<(PathBuf, PathBuf)>);

impl OpenFiles {
    /// Refuses a file that closes a cycle or lies too deep.
    pub fn enter(&mut self, path: &Path, named_at: &Place) -> Result<(), Problem> {
        // A pipe has no real path, and reading reports a missing file.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(first) = self.0.iter().position(|(open, _)| *open == real) {
            let names = self.0[first..].iter().map(|(_, named)| named.as_path()).chain([path]);
            let cycle: Vec<_> = names.map(Path::to_string_lossy).collect();
            return Err(named_at.fatal(format!("include cycle: {}; remove one include", cycle.join(" -> "))));
        }
        if self.0.len() > MAX_DEPTH {
            return Err(named_at.fatal(format!("includes nest deeper than the limit of {MAX_DEPTH} levels")));
        }
        self.0.push((real, path.to_owned()));
        Ok(())
    }

    pub fn leave(&mut self) {
        self.0.pop();
    }
}

/// UTF-8, or the UTF-16 that Windows PowerShell writes. What is neither becomes U+FFFD.
fn decode(bytes: &[u8]) -> String {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).into_owned(),
    };
    let units = bytes[2..].chunks(2).map(|pair| pair.try_into().map_or(0xfffd, unit));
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
