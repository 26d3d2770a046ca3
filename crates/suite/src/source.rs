//! Finding suite files.

use std::path::Path;

use kernelproof_input::{Place, Problem};
use kernelproof_ops::unknown;

/// Refuses a path that is no file, with what may have been meant. `named_at` is where it was asked for.
pub fn expect_file(path: &Path, named_at: &Place) -> Result<(), Problem> {
    let shown = format!("`{}`", path.display());
    if path.is_dir() {
        let example = suites_in(path).into_iter().next().unwrap_or_else(|| "NAME.yaml".into());
        let example = path.join(example);
        return Err(
            named_at.problem(format!("{shown} is a directory; name suite files, as in `{}`", example.display()))
        );
    }
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Err(named_at.problem(format!("cannot read {shown}: {}", missing(path))));
    }
    Ok(())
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
