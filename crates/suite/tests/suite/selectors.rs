use std::collections::BTreeSet;

use kernelproof_numerics::DType;
use kernelproof_ops::{Gemm, Op, Tier};
use kernelproof_suite::{Plan, Selectors};

use crate::{load_files, strings, texts};

/// Each case has its own `m`.
const SUITE: &str = "
tests:
- {case: 'gemm:f32:m=1', category: Quick, name: Tiny}
- {case: 'gemm:f32:m=2,transa=t', category: standard}
- {case: 'gemm:f64:m=3,alpha=-1', category: [nightly, pre-checkin]}
- {case: 'gemm:c64:m=4,alpha=1-2i', category: [pre_checkin, known_bug]}
- {case: 'gemm:bf16:m=5,out=f32'}";

/// The `m` of each selected case, or the error.
fn selected(selectors: Selectors) -> String {
    let sizes = |plan: Plan| plan.cases(None).map(|planned| planned.case.integer("m").to_string()).collect();
    load_files(&[("s.yaml", SUITE)], &selectors).map_or_else(|error| error, sizes)
}

fn keyword(text: &str) -> Selectors {
    Selectors { keyword: Some(text.into()), ..Selectors::default() }
}

#[test]
fn categories_ops_and_types() {
    for (category, expected) in [
        ("quick", "1"),
        ("STANDARD", "12"),
        ("nightly", "123"),
        ("quick,known_bug", "14"),
        ("nightyl", "--category: unknown category `nightyl`; did you mean `nightly`?"),
    ] {
        assert_eq!(selected(Selectors { categories: strings(&[category]), ..Selectors::default() }), expected);
    }
    for (op, dtype, expected) in [
        ("GEMM", "s,complex", "124"),
        ("gemm", "i32", ""),
        (
            "gem",
            "bf17",
            "--op: unknown op `gem`; did you mean `gemm`?\n--dtype: unknown type `bf17`; did you mean `bf16`?",
        ),
    ] {
        let selectors = Selectors { ops: strings(&[op]), dtypes: strings(&[dtype]), ..Selectors::default() };
        assert_eq!(selected(selectors), expected);
    }
}

#[test]
fn keyword_expressions() {
    for (text, expected) in [
        ("", "12345"),
        ("TINY or alpha=1-2i", "14"),
        ("gemm:f32 and not transa=t", "1"),
        ("tiny or f64 and nightly", "13"),
        ("(tiny or f64)and nightly", "3"),
        ("not f32 and not not checkin", "34"),
        ("not (f32 or f64)", "4"),
        ("a b", "-k `a b`: expected `and` or `or` before `b`"),
        ("a and", "-k `a and`: expected a word at the end"),
        ("(a", "-k `(a`: a `(` has no `)`"),
        ("a)", "-k `a)`: a `)` has no `(`"),
        ("()", "-k `()`: expected a word before `)`"),
    ] {
        assert_eq!(selected(keyword(text)), expected, "{text}");
    }
    assert_eq!(selected(keyword(&format!("{}tiny{}", "(not ".repeat(50_000), ")".repeat(50_000)))), "1");
}

#[test]
fn gtest_filters() {
    for (filter, expected) in [
        ("*gemm*f32*", "125"),
        ("gemm*-*transa=t*", "1345"),
        ("*quick*", "1"),
        ("*quick*:*pre_checkin*-*known_bug*", "1"),
        ("-*f32*:*c64*", "3"),
        ("quick/Tiny/*:standard/gemm*", "12"),
        ("gemm:f32:*", "12"),
        ("*:f32:*:gemm:f64:*", "123"),
        ("gemm:*-gemm:f32:m=?,*", "345"),
        ("gemm:c64:m=4,n=128,k=128,alpha=1-2i", "4"),
        ("*alpha=-1", "3"),
        ("*pre-checkin*", "3"),
        ("*out=f32:*tiny*", "15"),
        ("gemm", ""),
    ] {
        assert_eq!(
            selected(Selectors { gtest_filter: Some(filter.into()), ..Selectors::default() }),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn typed_cases_are_filtered() {
    let plan = Plan::load(&strings(&["gemm:f32:m=1,n=1,k=1", "gemm:f64"]), &keyword("not f64")).unwrap();
    assert_eq!(texts(&plan), ["gemm:f32:m=1,n=1,k=1"]);
}

#[test]
fn built_in_tiers_include_earlier_ones_without_repeats() {
    let mut expected = BTreeSet::new();
    for (categories, tier) in [(&[][..], Tier::Quick), (&["standard"], Tier::Standard)] {
        let selectors = Selectors { categories: strings(categories), dtypes: strings(&["u8"]), ..Selectors::default() };
        let plan = Plan::load(&[], &Selectors { ops: strings(&["gemm"]), ..selectors }).unwrap();
        expected.extend(Gemm.sweep(tier, DType::U8).iter().map(ToString::to_string));
        let mut found = texts(&plan);
        found.sort();
        assert!(found.iter().eq(&expected));
        assert_eq!(plan.cases(Some("faer")).filter(|planned| !planned.all_fills).count(), expected.len());
    }
}
