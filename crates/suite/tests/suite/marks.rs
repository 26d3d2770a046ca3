use kernelproof_ops::Outcome;
use kernelproof_suite::{Mark, Plan, Planned, Selectors};

use crate::{load, load_files};

/// One word for each case: its mark's reason, `skip`, or `-`.
fn summary(plan: &Plan, backend: Option<&str>) -> String {
    let word = |planned: Planned| match (planned.skip, planned.mark.as_deref()) {
        (Some(_), None) => "skip".to_owned(),
        (None, Some(Mark::KnownBug { reason, .. } | Mark::Unsupported { reason })) => reason.clone(),
        (None, None) => "-".to_owned(),
        (Some(_), Some(_)) => panic!("a skipped case has a mark"),
    };
    plan.cases(backend).map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn rules_match_cases_and_backends() {
    let suite = "
tests:
- {op: gemm, dtype: f32, m: 1..6}
- {op: gemm, dtype: f64, m: 2, backends: [faer, 'blas:*blis*'], unsupported: own}
known_bugs:
- {m: 2.. step 2, transa: n, backends: BLAS, outcomes: [Memory, wrong], reason: even}
- {case: 'gemm:f32:m=5', reason: five}";
    let plan = load(suite).unwrap();
    assert_eq!(summary(&plan, Some("blas:/lib/libblis.so.4,env.X=3")), "- even - even five even own");
    assert_eq!(summary(&plan, Some("blas:libopenblas.so")), "- even - even five even skip");
    assert_eq!(summary(&plan, Some("faer,env.X=3")), "- - - - five - own");
    assert_eq!(summary(&plan, None), "- - - - - - -");

    let planned: Vec<_> = plan.cases(Some("blas:x")).collect();
    let even =
        Mark::KnownBug { reason: "even".into(), outcomes: vec![Outcome::Memory, Outcome::Wrong], sometimes: false };
    assert_eq!(planned[1].mark.as_deref(), Some(&even));
    assert_eq!(planned[6].skip.as_deref(), Some("the suite targets faer or blas:*blis*"));
}

#[test]
fn rules_stay_in_their_file_unless_it_has_no_tests() {
    let files = [
        ("s.yaml", "include: [shared.yaml, inner.yaml]\ntests: [gemm:f32, gemm:f64]"),
        ("shared.yaml", "known_bugs:\n- {dtype: f64, reason: shared}\n- {dtype: c64, reason: unused}"),
        ("inner.yaml", "tests: [gemm:f32, gemm:f64]\nknown_bugs: {op: gemm, reason: inner}"),
    ];
    let plan = load_files(&files, &Selectors::default()).unwrap();
    assert_eq!(summary(&plan, Some("faer")), "inner inner - shared");
    assert!(
        matches!(plan.warnings(), [only] if only.ends_with("shared.yaml:3:3: this shared rule matches no case here"))
    );
}

#[test]
fn reasons_are_one_printable_line() {
    let plan = load(r#"tests: {case: gemm:f32, known_bug: "a\n\e[2Jb"}"#).unwrap();
    assert_eq!(summary(&plan, Some("faer")), r"a \u{1b}[2Jb");
}
