//! Real libraries, and the ways in which their symbols are spelt.

use std::collections::HashSet;

use kernelproof_ops::{BlasCall, Case, Op, all_ops};

use crate::support::{Report, build_seeded, in_repository, installed, kernelproof, run, text};

const NETLIB: &str = "blas/libblas.so.3";
const OPENBLAS: &str = "openblas-serial/libopenblas.so.0";

/// The kernels for Haswell, which need AVX2.
#[cfg(target_arch = "x86_64")]
#[test]
fn blis_reads_past_c_and_rejects_valid_groups() {
    let backend = format!("{},env.BLIS_ARCH_TYPE=3", installed("blis-serial/libblis.so.4"));
    let report = run(&backend, &["--op", "gemm"]).exits(1);
    assert_eq!(Vec::from_iter(report.failures()), ["bad-status", "memory"], "{}", report.terminal);
    for case in report.cases().filter(|case| case["outcome"] == "bad-status") {
        assert!(text(case, "detail").contains("among other groups"), "{case}");
        assert!(text(case, "detail").contains("called xerbla"), "{case}");
    }
    let is_finding = |case: &&serde_json::Value| {
        case["dtype"] == "f32"
            && case["smallest_detail"].as_str().is_some_and(|text| text.contains("past the end of C"))
    };
    let finding = report.cases().find(is_finding).unwrap_or_else(|| panic!("{}", report.terminal));
    let smallest: Case = text(finding, "smallest").parse().unwrap();
    assert!(["m", "n", "k"].iter().all(|size| smallest.integer(size) <= 4), "{smallest}");
    assert_eq!(crate::support::repeat(text(finding, "smallest_repeat")).exits(1).outcomes(), ["memory"]);
}

fn assert_passes_quick(backend: &str, selection: &[&str]) -> Report {
    let report = run(backend, selection).exits(0);
    // Cases like one that hung are skipped.
    let hangs_alike = |case: &&serde_json::Value| case["outcome"] == "skipped" && text(case, "id").contains(":m=0,");
    let settled = ["pass", "unsupported", "known-bug"].map(|outcome| report.count(outcome));
    assert_eq!(settled.iter().sum::<usize>() + report.cases().filter(hangs_alike).count(), report.cases().count());
    for case in report.cases().filter(|case| ["f32", "f64", "c64", "c128"].contains(&text(case, "dtype"))) {
        assert!(case["outcome"] == "pass" || case["op"] != "gemm" || text(case, "id").contains("batch"), "{case}");
    }
    report
}

#[test]
fn netlib_fails_only_on_known_bugs() {
    let bugs = in_repository("known-bugs/netlib.yaml");
    let report = assert_passes_quick(&installed(NETLIB), &["--strict", "--timeout", "10", "--known-bugs", &bugs]);
    assert!(report.count("known-bug") > 0);
    let passed =
        HashSet::<_>::from_iter(report.cases().filter(|case| case["outcome"] == "pass").map(|case| text(case, "op")));
    let is_routine =
        |op: &&'static dyn Op| Case::of(*op, op.dtypes()[0], []).is_ok_and(|case| BlasCall::of(&case).is_some());
    let lacking =
        Vec::from_iter(all_ops().into_iter().filter(is_routine).map(|op| op.name()).filter(|op| !passed.contains(op)));
    assert_eq!(lacking, ["axpby", "iamin", "syrkx", "herkx", "gemmt", "trtri", "geam", "dgmm"]);
}

#[test]
fn openblas_passes() {
    assert_passes_quick(&installed(OPENBLAS), &["--op", "gemm"]);
}

#[test]
fn openblas_3m_routines_pass_under_their_own_contract_only() {
    let backend = format!("{},algorithm=3m", installed(OPENBLAS));
    let cases = ["gemm:c64:m=17,n=19,k=33", "gemm:c128:m=20,n=18,k=7,transa=c,alpha=1i,beta=-1"];
    assert_eq!(run(&backend, &cases).outcomes(), ["pass"; 2]);
    assert_eq!(run(&format!("{backend},contract.algorithm=direct"), &cases).exits(1).count("pass"), 0);
}

#[test]
fn the_embedded_backends_pass() {
    let report = Report::of(kernelproof(&["run", "--json", "-"])).exits(0);
    let outcomes = |backend| report.cases().filter(move |case| case["backend"] == backend).map(|case| &case["outcome"]);
    assert!(outcomes("reference").all(|outcome| outcome == "pass"), "{}", report.terminal);
    assert!(outcomes("faer").all(|outcome| outcome == "pass" || outcome == "unsupported"), "{}", report.terminal);
    assert!(outcomes("faer").filter(|&outcome| outcome == "pass").count() > 5000);
}

#[test]
fn the_example_suite_passes_everywhere() {
    for backend in ["reference", "faer", &installed(NETLIB), &installed(OPENBLAS)] {
        let report = run(backend, &[&in_repository("examples/suites/gemm.yaml")]).exits(0);
        assert_eq!(report.count("pass"), report.cases().count(), "{}", report.terminal);
    }
}

#[test]
fn only_64_bit_integers_take_strides_past_32_bits() {
    let (wide, case) = (installed("blas64/libblas64.so.3"), "gemm:f32:m=3,n=2,k=2,beta=1,ldc=4294967301");
    assert_eq!(run(&wide, &[case]).outcomes(), ["pass"]);
    assert_eq!(run(&format!("{wide},int=32"), &[case]).exits(3).outcomes(), ["unsupported"]);
    assert_eq!(run(&installed(NETLIB), &[case]).exits(3).outcomes(), ["unsupported"]);
    run(&wide, &[&in_repository("examples/suites/gemm.yaml")]).exits(0);
}

#[test]
fn symbols_may_carry_a_prefix_and_a_suffix() {
    // One build holds three spellings, and each is given a type of its own.
    let renames = [
        ("sgemm_", "acme_sgemm_v2"),
        ("cblas_sgemm", "acme_cblas_sgemmv2"),
        ("dgemm_", "scipy_dgemm_64_"),
        ("cblas_dgemm", "scipy_cblas_dgemm64_"),
        ("cgemm_", "cgemm_x_"),
        ("cblas_cgemm", "cblas_cgemm_x"),
        ("zgemm_", "unused_1"),
        ("cblas_zgemm", "unused_2"),
        ("cblas_sbgemm", "unused_3"),
    ];
    let library = build_seeded(&renames.map(|(name, renamed)| format!("-D{name}={renamed}")));
    let cases = ["gemm:f32:m=3,n=4,k=5", "gemm:f64:m=3,n=4,k=5", "gemm:c64:m=3,n=4,k=5", "-j", "1"];
    for (found, options) in [",prefix=acme_,suffix=v2", "", ",suffix=_x"].into_iter().enumerate() {
        for entry in ["cblas", "fortran"] {
            let expected = [0, 1, 2].map(|case| if case == found { "pass" } else { "unsupported" });
            assert_eq!(
                run(&format!("{library}{options},entry={entry}"), &cases).outcomes(),
                expected,
                "{options} {entry}"
            );
        }
    }
    kernelproof(&["run", "-b", &format!("{library},prefix=other_"), cases[0]]).exits(3).says("prefix=TEXT");
}
