//! Suites and selectors, through the public API.

mod bad_input;
mod categories;
mod format;
mod imported;
mod marks;
mod published;
mod selectors;

use std::fs;

use kernelproof_suite::{Plan, Selectors};

/// Writes `files` and loads the first. Errors lose the temporary directory's name.
fn load_files(files: &[(&str, impl AsRef<[u8]>)], selectors: &Selectors) -> Result<Plan, String> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let prefix = format!("{}{}", directory.path().display(), std::path::MAIN_SEPARATOR);
    Plan::load(&[format!("{prefix}{}", files[0].0)], selectors).map_err(|error| error.to_string().replace(&prefix, ""))
}

fn load(text: impl AsRef<[u8]>) -> Result<Plan, String> {
    load_files(&[("s.yaml", text)], &Selectors::default())
}

fn texts(plan: &Plan) -> Vec<String> {
    plan.cases(None).map(|planned| planned.case.to_string()).collect()
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.to_owned()).collect()
}
