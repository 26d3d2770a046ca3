//! `kernelproof new`.

use std::fs;

use serde_json::Value;

use crate::support::{Folder, in_repository};

#[track_caller]
fn assert_is_example(folder: &Folder, starter: &str, example: &str, files: &[&str]) {
    for file in files {
        let [written, original] =
            [folder.path(starter), in_repository(example)].map(|root| fs::read(root.join(file)).unwrap());
        assert!(written == original, "{file} is not the example's");
    }
}

#[test]
fn the_c_starter_passes_by_its_printed_commands_and_under_ctest() {
    let folder = Folder::new();
    let printed = folder.shell("kernelproof new c 'my kernel'").exits(0).stdout;
    let (commands, with_cmake) = printed.split_once("Next:").unwrap().1.split_once("# or with CMake:").unwrap();
    folder.shell(&format!("{} --budget 2", commands.trim_end())).exits(0).says("c_matmul 0.1.0").says("none failed");
    let with_cmake = with_cmake.replace("-B build", "-B build '-DKERNELPROOF_ARGS=--budget;2'");
    folder.shell(&format!("cd 'my kernel'; {with_cmake}")).exits(0).says("cpu_quick_matmul").says("   Passed");
}

/// The example's own tests show that it passes.
#[test]
fn the_rust_starter_is_the_example_and_depends_on_this_source_or_a_named_one() {
    let folder = Folder::new();
    let dependency = |name: &str, options: &str| {
        let script = format!(
            "kernelproof new rust {name} {options} >&2; cd {name}; cargo metadata --no-deps --format-version 1"
        );
        let mut metadata: Value = serde_json::from_str(&folder.shell(&script).exits(0).stdout).unwrap();
        metadata["packages"][0]["dependencies"][0].take()
    };
    // Another workspace around it must not claim it.
    fs::write(folder.path("Cargo.toml"), "[workspace]\n").unwrap();
    let ours = fs::canonicalize(env!("CARGO_MANIFEST_DIR")).unwrap();
    assert_eq!(dependency("a", "")["path"], ours.to_str().unwrap());
    assert_is_example(&folder, "a", "examples/rust", &["src/lib.rs", "tests/sweep.rs", "tests/combinations.rs"]);
    assert_eq!(dependency("b", &format!("--source '{}'", in_repository("").display()))["path"], ours.to_str().unwrap());
    assert_eq!(dependency("c", "--source file:///mirror/kernelproof")["source"], "git+file:///mirror/kernelproof");

    folder.shell("kernelproof new rust d --source .").exits(2).says("source is not in .");
    assert!(!folder.path("d").exists());
}

#[test]
fn the_cuda_and_python_starters_are_the_examples() {
    let folder = Folder::new();
    folder.shell("kernelproof new cuda").exits(0).says("nvcc");
    assert_is_example(&folder, "kernelproof-cuda", "examples/cuda", &["matmul.cu"]);
    assert_is_example(&folder, "kernelproof-cuda", "", &["include/kernelproof.h", "cmake/Kernelproof.cmake"]);
    folder.shell("kernelproof new python .").exits(0).says("-b python:matmul.py");
    assert_is_example(&folder, ".", "examples/numpy", &["matmul.py"]);
}

#[test]
fn nothing_is_written_if_any_file_exists() {
    let folder = Folder::new();
    fs::write(folder.path("CMakeLists.txt"), "mine").unwrap();
    folder.shell("kernelproof new c .").exits(2).says("CMakeLists.txt exists already");
    assert_eq!(fs::read_to_string(folder.path("CMakeLists.txt")).unwrap(), "mine");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}
