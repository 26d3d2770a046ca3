//! The commands that only print.

use std::fs;

use kernelproof_ops::all_ops;

use crate::support::{in_repository, installed, kernelproof, run, scratch, text};

#[test]
fn backends_lists_what_is_installed() {
    kernelproof(&["backends"])
        .exits(0)
        .says("reference\n")
        .says("faer\n")
        .says(&installed("blas/libblas.so.3"))
        .says("OpenBLAS 0.")
        .says("BLIS ")
        .says("64-bit integers");
}

#[test]
fn backends_says_why_one_is_unavailable() {
    kernelproof(&["backends", "-b", &format!("blas:{}", scratch("absent.so"))]).exits(3).says("unavailable: ");
    kernelproof(&["backends", "-b", "blas:libm.so.6"]).exits(3).says("no BLAS symbol");
}

#[test]
fn suites_can_name_every_kind_of_backend() {
    for family in kernelproof_backends::families() {
        assert!(kernelproof_suite::BACKEND_KINDS.contains(&family.name), "{}", family.name);
    }
}

#[test]
fn ops_lists_every_parameter() {
    let all = kernelproof(&["ops"]).exits(0).stdout;
    for op in all_ops() {
        let listed = kernelproof(&["ops", op.name(), "-b", "faer"]).exits(0).says(op.summary()).stdout;
        let (entry, _table) = listed.split_once("\n\n").unwrap();
        assert!(all.contains(entry) && op.params().iter().all(|param| entry.contains(&format!("  {}=", param.name))));
    }
}

#[test]
fn list_prints_the_cases_that_run() {
    let selection = ["--op", "gemm", "--dtype", "e4m3,u8", "-k", "transa=t and not batch"];
    let listed = kernelproof(&[&["list"], &selection[..]].concat()).exits(0).stdout;
    let counted = kernelproof(&[&["list", "--count"], &selection[..]].concat()).exits(0).stdout;
    let report = run("reference", &[&selection[..], &["-j", "1"]].concat()).exits(0);
    assert_eq!(Vec::from_iter(listed.lines()), Vec::from_iter(report.cases().map(|case| text(case, "id"))));
    assert_eq!(counted, format!("{}\n", listed.lines().count()));
}

#[test]
fn list_takes_a_gtest_filter() {
    let listed = kernelproof(&["list", "gemm:s:k=1", "gemm:d:k=1", "gemm:d:k=2", "--gtest_filter=*f64*-*k=1"]);
    assert_eq!(listed.exits(0).stdout, "gemm:f64:m=128,n=128,k=2\n");
}

#[test]
fn schema_prints_the_published_file() {
    let published = fs::read_to_string(in_repository("schema/suite.schema.json")).unwrap();
    assert!(kernelproof(&["schema"]).exits(0).stdout == published);
}
