//! What rocBLAS's cases map to, and how they are selected. `crates/rocblas` tests the reading of its formats.

use kernelproof_suite::{Plan, Selectors};

use crate::{load, load_files, strings};

/// Each case, or the reason why there is none.
pub fn listed(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    plan.list(|case, _| lines.push(case.map_or_else(|reason| reason, |case| case.to_string())));
    assert_eq!(lines.len() as u64, plan.count());
    lines
}

#[test]
fn each_case_maps_to_one_of_ours_or_has_a_reason() {
    let rows = [
        (
            "gemm -r c -m 2 -n 3 -k 4 --lda 1 --ldb 5 --ldc 2 --alpha nan --beta 1 --betai -2",
            "gemm:c64:m=2,n=3,k=4,alpha=0,beta=1-2i,ldb=5",
        ),
        ("gemm -r h --transposeB T --alphai 3", "gemm:f16:m=128,n=128,k=128,transb=t,compute=f16"),
        ("gemm -m 0 --lda 0", "gemm:f32:m=0,n=128,k=128,ldc=128"),
        ("gemm --math_mode 1", "gemm:tf32:m=128,n=128,k=128"),
        (
            "gemm_batched_ex -r i8_r --c_type i32_r --compute_type i32_r --alpha 2.5 --batch 3",
            "gemm:i8:m=128,n=128,k=128,alpha=2,batch=3,batching=pointers",
        ),
        ("gemm_strided_batched --batch 2 --stride_a 0 --stride_b 7", "gemm:f32:m=128,n=128,k=128,batch=2,stride_a=0"),
        ("gemm_ex3 -r h --composite_compute_type f8_bf8_f32", "gemm:e4m3fnuz:m=128,n=128,k=128,btype=e5m2fnuz,out=f16"),
        ("gemv --transposeA T -m 3 -n 4 --lda 5 --incx -1", "gemv:f32:m=3,n=4,trans=t,lda=5,incx=-1"),
        ("trsv -m 5 --lda 5 --uplo L", "trsv:f32:n=5,uplo=l"),
        ("her -r z --alpha 2 --alphai 3", "her:c128:n=128,alpha=2"),
        ("scal --a_type c --b_type s --alpha 2 --alphai 3", "rscal:c64:n=128,alpha=2"),
        ("axpy_ex -r h --a_type s --compute_type s", "axpy:f16:n=128"),
        ("dotc_ex --c_type d", "dsdot:f32:n=128"),
        ("dotc_batched --batch -1", "dot:f32:n=128,batch=0,batching=pointers"),
        ("gemv -m 8192", "invalid:f32:routine=gemv,argument=lda"),
        ("gbmv --kl -1", "invalid:f32:routine=gbmv,argument=kl"),
        ("symv --incy 0", "invalid:f32:routine=symv,argument=incy"),
        ("trsm --side X", "invalid:f32:routine=trsm,argument=side"),
        ("spr_bad_arg -r d", "invalid:f64:routine=spr,argument=n"),
        ("axpy_bad_arg", "it passes only null pointers and handles"),
        ("gemm_ex -r bf16_r", "rocBLAS has no gemm with these types, and runs no such case"),
        ("geam_ex", "kernelproof has no min-plus products"),
        ("logging", "it tests rocBLAS's internals, such as its logging or its helper types"),
    ];
    let log = String::from_iter(rows.map(|(flags, _)| format!("./rocblas-bench -f {flags}\n")));
    assert_eq!(listed(&load(log).unwrap()), rows.map(|row| row.1));
}

pub const TESTS: &str = "
- {function: dot, a_type: single, incx: 1, incy: 1, N: 1, category: quick, name: small}
- {function: dot, a_type: single, incx: 1, incy: 1, N: 1, category: pre_checkin, api: FORTRAN}
- {function: asum, a_type: double, incx: 1, N: 2, cateogry: quick}
- {function: asum, a_type: double, incx: 1, N: 3, category: known_bug, name: quick, cateogry: quick}
- {function: logging, a_type: single, category: HMM}
";

/// The positions in [`TESTS`] of the selected cases.
pub fn positions(plan: &Plan) -> String {
    let mut found = String::new();
    let marks = ["quick_small", "pre_checkin", "nightly", "known_bug", "HMM"];
    plan.list(|_, origin| {
        let name = origin.unwrap().name;
        found += &marks.iter().position(|mark| name.contains(mark)).unwrap().to_string();
    });
    assert_eq!(found.len() as u64, plan.count());
    found
}

#[test]
fn selectors_and_sets_apply_to_rocblas_cases() {
    let none = Selectors::default;
    let rows = [
        (Selectors { categories: strings(&["nightly,hmm"]), ..none() }, "24"),
        (Selectors { set: Some("psdb".into()), ..none() }, "01"),
        (Selectors { set: Some("osdb".into()), ..none() }, "2"),
        (Selectors { set: Some("cqe".into()), ..none() }, "012"),
        (Selectors { set: Some("smoke".into()), ..none() }, "4"),
        (Selectors { gtest_filter: Some("*quick*:*_F*-*known_bug*".into()), ..none() }, "01"),
        (Selectors { gtest_filter: Some("_/asum.blas1/*".into()), ..none() }, "23"),
        (Selectors { ops: strings(&["asum"]), keyword: Some("not n=2".into()), ..none() }, "3"),
        (Selectors { dtypes: strings(&["f32"]), ..none() }, "01"),
    ];
    let files = [("s.yaml", TESTS), ("rocblas_smoke.yaml", TESTS.lines().last().unwrap())];
    for (selectors, expected) in rows {
        assert_eq!(positions(&load_files(&files, &selectors).unwrap()), expected, "{selectors:?}");
    }
    let refusal = |selectors| load_files(&files, &selectors).unwrap_err();
    assert!(refusal(Selectors { set: Some("psbd".into()), ..none() }).contains("did you mean `psdb`"));
    assert!(refusal(Selectors { categories: strings(&["precheckin"]), ..none() }).contains("`pre_checkin`"));
}

#[test]
fn a_case_is_planned_once_and_a_slip_is_reported_once() {
    let plan = load(TESTS).unwrap();
    assert_eq!(Vec::from_iter(plan.cases(None).map(|planned| planned.origins.len())), [2, 1, 1]);
    assert_eq!((plan.unmapped().count(), plan.count()), (1, 5));
    let [warning] = plan.warnings() else { panic!("{:?}", plan.warnings()) };
    assert!(warning.contains("s.yaml:4:") && warning.ends_with("`cateogry`; did you mean `category`?"), "{warning}");
}
