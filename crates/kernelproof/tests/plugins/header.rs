//! `include/kernelproof.h`.

use std::fs;

use crate::support::{Ended, Folder, in_repository};

#[test]
fn the_header_is_what_the_rust_definitions_give() {
    let source = |name| in_repository("crates/backends/src/plugin").join(name);
    let mut config = cbindgen::Config::from_file(source("cbindgen.toml")).unwrap();
    config.trailer = Some(fs::read_to_string(source("helpers.h")).unwrap());
    let mut generated = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src(source("abi.rs")).generate().unwrap().write(&mut generated);
    let header = in_repository("include/kernelproof.h");
    if std::env::var_os("KERNELPROOF_UPDATE_HEADER").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    assert!(fs::read(header).unwrap() == generated, "it is stale; run this test with KERNELPROOF_UPDATE_HEADER=1");
}

#[test]
fn the_header_is_strict_c99_and_cpp11_and_may_be_included_twice() {
    let folder = Folder::new();
    fs::write(folder.path("twice.c"), "#include <kernelproof.h>\n#include <kernelproof.h>\n").unwrap();
    for (compiler, language, standard) in [("cc", "c", "-std=c99"), ("c++", "c++", "-std=c++11")] {
        let mut command = folder.command(compiler);
        command.args([
            standard,
            "-x",
            language,
            "-pedantic",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-fsyntax-only",
            "twice.c",
        ]);
        Ended::of(command.arg("-I").arg(in_repository("include"))).exits(0);
    }
}

#[test]
fn the_example_exports_the_same_plugin_from_c99_and_from_cpp() {
    let folder = Folder::new();
    for (compiler, language, standard) in [("cc", "c", "-std=c99"), ("c++", "c++", "-std=c++20")] {
        let mut command = folder.command(compiler);
        command.args([
            standard,
            "-x",
            language,
            "-pedantic",
            "-Wall",
            "-Werror",
            "-shared",
            "-fPIC",
            "-o",
            "example.so",
        ]);
        Ended::of(command.arg(in_repository("examples/c/matmul.c")).arg("-I").arg(in_repository("include"))).exits(0);
        folder.run("-b plugin:c_matmul matmul:f32:m=3,n=4,k=5,view_a=stepped").exits(0);
    }
}
