//! Exit statuses, and input that is mistaken or too large.

use std::fs;

use crate::support::{kernelproof, run, scratch, seeded, suite, text};

const CASE: &str = "gemm:f32:m=2,n=2,k=2";

#[test]
fn mistakes_on_the_command_line_exit_2_with_a_remedy() {
    let mistakes: &[(&[&str], &str)] = &[
        (&["run", "gem:f32"], "did you mean `gemm`?"),
        (&["run", "gemm:bf61"], "did you mean `bf16`?"),
        (&["list", "gemm:f32:alhpa=2"], "did you mean `alpha`?"),
        (&["run", "gemm:f32:m=4,lda=3"], "at least 4"),
        (&["run", "--op", "gem"], "did you mean `gemm`?"),
        (&["run", "--dtype", "f33"], "did you mean `f32`?"),
        (&["run", "--category", "quik"], "did you mean `quick`?"),
        (&["run", "-k", "f32 and"], "f32 and"),
        (&["run", "-b", "fear"], "did you mean `faer`?"),
        (&["run", "-b", "libblas.so.3"], "did you mean `blas:libblas.so.3`?"),
        (&["run", "-b", "blas"], "needs a path"),
        (&["run", "-b", "blas:x.so,entyr=cblas"], "did you mean `entry`?"),
        (&["run", "-b", "faer,contract.input_bits=99"], "from 3 to 53"),
        (&["run", "--timeout", "0"], "positive"),
        (&["run", "-j", "0"], "--jobs"),
        (&["run", "absent.yaml"], "absent.yaml"),
        (&["ops", "gem"], "did you mean `gemm`?"),
        (&["rnu"], "--help"),
    ];
    for (arguments, remedy) in mistakes {
        assert_eq!(kernelproof(arguments).exits(2).says(remedy).stdout, "");
    }
}

#[test]
fn a_mistake_in_a_suite_is_located_before_anything_runs() {
    let suite = suite("tests:\n  - gemm:f32:m=1\n  - op: gemm\n    dtype: f32\n    trasna: t\n");
    let finished =
        kernelproof(&["run", &suite]).exits(2).says(&format!("{suite}:5:")).says("`trasna`").says("`transa`");
    assert_eq!(finished.stdout, "");
}

#[test]
fn a_report_never_replaces_an_input_or_another_report() {
    let (suite, report) = (suite("tests: [\"gemm:f32:m=1\"]"), scratch("report"));
    kernelproof(&["run", &suite, "--json", &suite]).exits(2);
    assert_eq!(fs::read_to_string(&suite).unwrap(), "tests: [\"gemm:f32:m=1\"]");
    kernelproof(&["run", CASE, "--json", &report, "--junit", &report]).exits(2);
    kernelproof(&["run", CASE, "--json", &scratch("absent/run.jsonl")]).exits(2).says("cannot write");
}

#[test]
fn checking_nothing_exits_3() {
    kernelproof(&["run", CASE, "--dtype", "f64"]).exits(3).says("matches no case");
    kernelproof(&["list", CASE, "-k", "f64"]).exits(3).says("matches no case");
    assert_eq!(run(&seeded("blocked"), &["gemm:e4m3:m=2,n=2,k=2"]).exits(3).outcomes(), ["unsupported"]);
    assert_eq!(run("reference", &["gemm:f16:m=4,n=4,k=4,alpha=1e-20"]).exits(3).outcomes(), ["inconclusive"]);
}

#[test]
fn an_unavailable_backend_exits_3_unless_another_fails() {
    let absent = format!("blas:{}", scratch("absent.so"));
    let not_a_library = format!("blas:{}", suite("tests: []"));
    for backend in [&absent, &not_a_library, "blas:libm.so.6"] {
        kernelproof(&["run", CASE, "-b", backend, "-b", "faer"]).exits(3).says("is unavailable").says("1 passed");
    }
    kernelproof(&["run", CASE, "-b", &absent, "-b", &seeded("tf32_inputs")]).exits(1);
}

#[test]
fn a_case_too_large_for_memory_is_skipped_with_its_size() {
    for huge in [
        "gemm:f64:m=4000000,n=4000000,k=1",
        "gemm:f32:m=1,n=1,k=1000000000000",
        "gemm:f32:m=1000,n=1000,k=1,batch=1000000000",
        "gemm:c128:m=1152921504606846976,n=1152921504606846976,k=1152921504606846976",
    ] {
        let report = run("reference", &[huge, CASE, "-j", "1"]).exits(0);
        assert_eq!(report.outcomes(), ["skipped", "pass"]);
        assert!(text(report.first_with("detail"), "detail").contains("GiB"), "{}", report.terminal);
    }
}

#[test]
fn a_stride_beyond_the_address_space_is_no_failure() {
    let report = run("reference", &["gemm:f32:m=2,n=2,k=2,ldc=1152921504606846976", CASE, "-j", "1"]).exits(0);
    assert_eq!(report.outcomes(), ["skipped", "pass"]);
}

#[test]
fn a_mistaken_report_name_loses_no_file() {
    let (earlier, text) = (crate::support::scratch("earlier.jsonl"), "tests: [gemm:f32]");
    let suite = crate::support::suite(text);
    std::fs::write(&earlier, "kept").unwrap();
    kernelproof(&["run", "--json", &suite]).exits(2).says("will not write a report over the suite");
    kernelproof(&["run", &suite, "--json", &earlier, "--junit", "/no/such/folder/report.xml"]).exits(2);
    assert_eq!([&suite, &earlier].map(|path| std::fs::read_to_string(path).unwrap()), [text, "kept"]);
}
