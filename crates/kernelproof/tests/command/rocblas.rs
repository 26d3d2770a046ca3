//! rocBLAS's logs and flags on the command line.

use crate::support::{installed, junit_counts, kernelproof, run, scratch, suite, text};

const LOG: &str = "\
./rocblas-bench -f gemm -r s -m 3 -n 4 -k 5
some other output
./rocblas-bench -f gemm -r s -m 3 -n 4 -k 5
./rocblas-bench --api 1 -f gemm -r s -m 3 -n 4 -k 5
./rocblas-bench -f geam_ex
./rocblas-bench -f gemv -r d -m 200
";

#[test]
fn a_log_runs_each_distinct_case_once_and_reports_every_call() {
    let junit = scratch("junit.xml");
    let report = run(&installed("blas/libblas.so.3"), &[&suite(LOG), "-j", "1", "--junit", &junit]).exits(0);
    let results = Vec::from_iter(report.cases().map(|case| {
        assert!(text(case, "name").starts_with("_/ge"));
        (text(case, "outcome"), case["weight"].as_u64().unwrap(), case["calls"].as_u64().is_some_and(|calls| calls > 0))
    }));
    assert_eq!(results, [("unsupported", 1, false), ("pass", 2, true), ("pass", 1, false), ("pass", 1, true)]);
    assert_eq!((report.summary()["counts"]["pass"].as_u64(), junit_counts(&junit)[0]), (Some(3), 4));
}

#[test]
fn bench_flags_name_a_case_or_a_suite() {
    let log = suite(LOG);
    kernelproof(&["list", "--", "-f", "gemm", "-r", "f64_r", "-k", "4096"])
        .exits(0)
        .says("gemm:f64:m=128,n=128,k=4096\t_/");
    kernelproof(&["list", "--", "-f", "gemv", "-m", "8192"])
        .exits(0)
        .says("warning: these flags give an invalid `lda`");
    kernelproof(&["list", "--", "-m", "8"]).exits(2).says("name a function");
    assert_eq!(kernelproof(&["list", "--count", "--yaml", &log]).exits(0).stdout, "4\n");
    assert_eq!(kernelproof(&["list", "--count", "--", "--yaml", &log, "-i", "5"]).exits(0).stdout, "4\n");
    kernelproof(&["list", "--set", "smoke"]).exits(2).says("cannot find `rocblas_smoke.yaml`");
}
