//! The BLAS routines other than gemm, on real libraries. `libraries.rs` runs all of them on Netlib's.

use crate::support::{Report, compile, in_repository, installed, run, text};

const OPENBLAS: &str = "openblas-serial/libopenblas.so.0";

/// Whether some case that starts with `start` has this outcome and this in its evidence.
#[track_caller]
fn assert_finds(report: &Report, start: &str, outcome: &str, evidence: &str) {
    let is_finding = |case: &serde_json::Value| {
        text(case, "id").starts_with(start) && case["outcome"] == outcome && text(case, "detail").contains(evidence)
    };
    assert!(report.cases().any(is_finding), "no {outcome} in {start}: {}", report.terminal);
}

/// The kernels that it chooses wherever there is AVX2.
#[cfg(target_arch = "x86_64")]
#[test]
fn quick_finds_the_faults_of_debians_openblas() {
    let selection = "gemv:c128 or hemv:c128 or scal:c128 or scal:f64 or nrm2:f64 or dsdot";
    let report = run(&installed(OPENBLAS), &["--op", "gemv,hemv,scal,nrm2,dsdot", "-k", selection]).exits(1);
    assert_finds(&report, "gemv:c128", "memory", "past the end of x");
    assert_finds(&report, "hemv:c128", "memory", "past the end of y");
    assert_finds(&report, "scal:c128", "wrong", "must be exactly (NaN, NaN)");
    assert_finds(&report, "dsdot:f32", "imprecise", "fill wide");
    assert_finds(&report, "nrm2:f64", "differs", "an increment that is not positive");
    assert_finds(&report, "scal:f64", "differs", "zero times NaN");
}

#[test]
fn quick_finds_that_atlas_keeps_nan_in_an_empty_update() {
    let report = run(&installed("atlas/libblas.so.3"), &["--op", "syrk", "--dtype", "f64", "-k", "k=0"]).exits(1);
    assert_finds(&report, "syrk:f64", "wrong", "is NaN, and must be exactly 0");
}

#[test]
fn extensions_pass_where_a_library_has_them() {
    for (library, ops) in [(OPENBLAS, "axpby,iamin"), ("blis-serial/libblis.so.4", "gemmt")] {
        let report = run(&installed(library), &["--op", ops, "--dtype", "f32,f64"]).exits(0);
        assert!(report.count("pass") > 300, "{}", report.terminal);
    }
}

#[test]
fn strict_makes_a_difference_a_failure_that_repeats() {
    let (backend, case) = (installed(OPENBLAS), "nrm2:f64:n=2,incx=-1");
    assert_eq!(run(&backend, &[case]).exits(0).outcomes(), ["differs"]);
    let report = run(&backend, &[case, "--strict"]).exits(1);
    assert_eq!(crate::support::repeat(text(report.first_with("repeat"), "repeat")).outcomes(), ["wrong"]);
}

#[test]
fn an_invalid_argument_must_be_named_and_nothing_written() {
    let backend = compile(&[in_repository("crates/kernelproof/tests/command/careless.c").into()], &[]);
    let cases = ["m", "n", "lda", "incx"].map(|argument| format!("invalid:f64:routine=gemv,argument={argument}"));
    let report = run(&backend, &[&cases.each_ref().map(String::as_str)[..], &["gemv:f64:m=9,n=9", "-j", "1"]].concat());
    assert_eq!(report.outcomes(), ["pass", "bad-status", "bad-status", "memory", "bad-status"], "{}", report.terminal);
}
