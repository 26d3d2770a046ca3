//! rocBLAS's formats, through the public API.

mod dialect;
mod logs;
mod published;

use std::fs;
use std::path::{Path, PathBuf};

use kernelproof_input::{Place, Text};
use kernelproof_rocblas::{Format, Record, Suite};

fn load(path: &Path, search: &[PathBuf]) -> Result<Suite, String> {
    let file = Text::read(path, &Place::CommandLine, 1 << 30, |_| 0).unwrap();
    let format = Format::of(path, &file.text, search).ok_or("not recognised")?;
    Suite::load(file, format, search).map_err(|problem| problem.to_string())
}

/// Writes `files`, with `include` as the include directory, and describes each record of the first.
/// A line for each dropped name follows.
fn describe(files: &[(&str, &str)], mut describe: impl FnMut(Record) -> String) -> Result<Vec<String>, String> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut lines = Vec::new();
    let dropped = load(&directory.path().join(files[0].0), &[directory.path().join("include")])
        .and_then(|suite| suite.walk(|record| lines.push(describe(record))).map_err(|problem| problem.to_string()))
        .map_err(|message| message.replace(&format!("{}/", directory.path().display()), ""))?;
    lines.extend(dropped.iter().map(|dropped| format!("dropped {} {}", dropped.what, dropped.name)));
    Ok(lines)
}

/// The stored values of `keys`, with spaces between them.
fn stored(record: Record, keys: &str) -> String {
    Vec::from_iter(keys.split(' ').map(|key| record.stored(key).unwrap())).join(" ")
}
