//! `cmake/Kernelproof.cmake`, through CMake and CTest themselves.

use serde_json::Value;

use crate::support::{Ended, Folder, in_repository};

/// The names of the tests that CTest has with this label.
fn labelled(folder: &Folder, label: &str) -> Vec<String> {
    let listing = folder.shell(&format!("cd build; ctest --show-only=json-v1 -L '^{label}$'")).exits(0).stdout;
    let listing: Value = serde_json::from_str(&listing).unwrap();
    listing["tests"].as_array().unwrap().iter().map(|test| test["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_shown(ended: &Ended, test: &str, result: &str) {
    let is_shown = ended.text.lines().any(|line| line.contains(&format!(" {test} ..")) && line.contains(result));
    assert!(is_shown, "{test} is not {result} in:\n{}", ended.text);
}

#[test]
fn suites_become_named_and_labelled_tests_that_pass_fail_skip_or_are_disabled() {
    let folder = Folder::new();
    let project = in_repository("crates/kernelproof/tests/plugins/project");
    Ended::of(folder.command("cmake").args(["-B", "build", "-S"]).arg(project)).exits(0);

    // Nothing is built yet, so the check target must build the plugin.
    let quick = folder.shell("cmake --build build --target quick-check").exits(0);
    assert_shown(&quick, "cpu_quick_products", "Passed");
    assert_shown(&quick, "model_quick_products", "Passed");
    assert_shown(&quick, "gpu_quick_products", "Skipped");
    assert!(!quick.text.contains("nightly_products") && !quick.text.contains("checked calls"), "{}", quick.text);
    folder.shell("cmake --build build --target smoke-check-verbose").exits(0).says("1 passed, none failed");
    let failing = folder.shell("! cmake --build build --target default-check").exits(0).says("--seed 7");
    assert_shown(&failing, "cpu_default_faulty", "Failed");

    assert_eq!(labelled(&folder, "standard"), ["cpu_quick_products", "model_quick_products", "gpu_quick_products"]);
    assert_eq!(labelled(&folder, "gpu"), ["gpu_quick_products", "gpu_nightly_products", "gpu_smoke_products"]);
    assert_eq!(["nightly", "smoke", "blas"].map(|label| labelled(&folder, label).len()), [6, 3, 9]);

    let narrowed = folder.shell("cmake '-DKERNELPROOF_ENABLED_TARGETS=cpu;gpuu' build").exits(0);
    narrowed.says("products is disabled on model").says("names `gpuu`, which no suite has");
    let nightly = folder.shell("cmake --build build --target nightly-check-verbose").exits(0).says("5 passed");
    assert_shown(&nightly, "model_nightly_products", "Disabled");
}
