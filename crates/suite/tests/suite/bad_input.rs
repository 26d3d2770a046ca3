use kernelproof_numerics::Stream;
use kernelproof_suite::{Plan, Selectors};

use crate::{load, load_files, strings};

#[track_caller]
fn assert_refused(result: Result<Plan, String>, start: &str) {
    let message = result.unwrap_err();
    assert!(message.starts_with(start) && message.lines().count() == 1, "expected: {start}\n   found: {message}");
}

#[test]
fn mistakes_in_a_test_are_located() {
    for (line, expected) in [
        ("trnasa: t", "5:3: unknown gemm key `trnasa`; did you mean `transa`?"),
        ("catgory: x", "5:3: unknown gemm key `catgory`; did you mean `category`?"),
        ("n: [1, -2]", "5:10: `n` must be a whole number from 0 to 2^60, not `-2`"),
        ("out: [f32, bf17]", "5:14: unknown type `bf17`; did you mean `bf16`?"),
        ("n: []", "5:6: `n` has an empty list"),
        ("n:", "5:3: `n` has an empty value"),
        ("n: 9..3", "5:6: the range `9..3` is empty; did you mean `3..9`?"),
        ("n: 1..3 step 0", "5:6: the range `1..3 step 0` never ends"),
        ("alpha: 1..3", "5:10: `alpha` takes no range"),
        ("M: 2", "5:3: `m` is given twice"),
        ("m=n: 2", "5:3: `m` is given twice"),
        ("ops: gemm", "5:3: `ops` repeats `op`"),
        ("n,k: [[1, 2], [3]]", "5:17: expected a row of 2 values for `n,k`, found 1"),
        ("lda: 7", "5:3: `lda` must be at least 8, not 7 (in the combination dtype=f32, m=8, lda=7)"),
        ("backends: blsa:x", "5:13: unknown backend `blsa`; did you mean `blas`?"),
        ("contract: {input_bit: 8}", "5:14: unknown contract key `input_bit`; did you mean `input_bits`?"),
        ("known_bug: {m: 1}", "5:14: this rule needs a `reason`"),
        ("known_bug: gemm:f32:m=1", "5:14: this rule needs a reason"),
        ("known_bug: {m: 9, reason: x}", "5:14: this rule matches none"),
        ("known_bug: {aplha: 9, reason: x}", "5:15: unknown gemm key `aplha`; did you mean `alpha`?"),
        ("known_bug: {outcome: worng, reason: x}", "5:24: unknown failure outcome `worng`; did you mean `wrong`?"),
        ("n: !big 3", "5:6: the YAML tag `!big` means nothing"),
        ("n: 1\0", r"5:7: found the control character `\u{0}`"),
        (r#"n: "\e[2J..1""#, r"5:6: `\u{1b}[2J..1` is not a range"),
    ] {
        let suite = format!("tests:\n- op: gemm\n  dtype: f32\n  m: 1..8\n  {line}\n");
        assert_refused(load(suite), &format!("s.yaml:{expected}"));
    }
}

#[test]
fn mistakes_in_a_file_are_located() {
    for (suite, expected) in [
        ("", "1:1: the file is empty"),
        ("test: gemm:f32", "1:1: unknown top-level key `test`; did you mean `tests`?"),
        ("version: 2\nnovelty: 1", "1:10: this suite has format version 2"),
        ("tests: gem:f32", "1:8: unknown op `gem`; did you mean `gemm`?"),
        ("tests: {opp: gemm}", "1:9: unknown key `opp`; did you mean `op`?"),
        ("tests: {op: gemm}", "1:8: this test needs a type"),
        ("tests: {op: gemm, dtype: i32}", "1:19: gemm has no type i32"),
        ("tests: {case: gemm:f32, m: 2}", "1:25: `m` cannot go with `case`"),
        ("tests: gemm:f32\n---\ntests: gemm:f64", "2:1: a suite is one YAML document"),
        ("type_sets: {half: f32}", "1:13: `half` already means f16"),
        ("contract: {input_bits: 8}", "1:1: `contract` has no tests to apply to"),
        ("include: s.yml", "1:10: cannot read `s.yml`: unknown file `s.yml`; did you mean `s.yaml`?"),
        ("include: s.yaml", "1:10: include cycle: s.yaml -> s.yaml"),
        ("tests: &a [*a]", "1:12: this alias is inside its own anchor"),
    ] {
        assert_refused(load(suite), &format!("s.yaml:{expected}"));
    }
}

#[test]
fn several_problems_come_at_once() {
    let message = load("tests:\n- {op: gemm, dtype: f33, mm: 1}\n- {op: gemm, dtype: f32, lda: 1}").unwrap_err();
    let places: Vec<_> = message.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(places, ["s.yaml:2:21:", "s.yaml:2:26:", "s.yaml:3:26:"]);
}

#[test]
fn arguments_are_told_apart() {
    for (argument, expected) in [
        ("smoke.yml", "cannot read `smoke.yml`: no such file"),
        (r"C:\suites\smoke", r"cannot read `C:\suites\smoke`: no such file"),
        ("src", "`src` is a directory"),
        ("gem:f32:alpha=0.5", "case `gem:f32:alpha=0.5`: unknown op `gem`; did you mean `gemm`?"),
        ("gemm", "case `gemm`: a case needs a type, as in `gemm:f32`"),
        ("gem", "unknown op or file `gem`; did you mean `gemm`?"),
        ("blas:/lib/libblis.so", "`blas:/lib/libblis.so` is a backend"),
        ("nightly", "`nightly` is a category"),
    ] {
        assert_refused(Plan::load(&strings(&[argument]), &Selectors::default()).map_err(|e| e.to_string()), expected);
    }
}

#[test]
fn oversized_input_is_refused() {
    let levels = (1..20).map(|level| format!("- &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let chain = (1..99).map(|level| format!("- &a{level} [*a{}]\n", level - 1));
    for (suite, expected) in [
        ("tests: {op: gemm, dtype: f32, m: 1..101, n: 1..9901}".to_owned(), "1000001 cases, and the limit is 1000000"),
        ("tests: {op: gemm, dtype: f32, m: 0.., n: 0.., k: 0..}".to_owned(), "over 10^19 cases"),
        (format!("definitions:\n- &a0 x\n{}", levels.collect::<String>()), "this alias takes the suites past"),
        (format!("definitions:\n- &a0 x\n{}", chain.collect::<String>()), "nest deeper"),
        ("x".repeat(5000), "longer than the limit of 4096 bytes"),
        ("[".repeat(100_000), "nest deeper"),
        ("- ".repeat(100_000), "nest deeper"),
        ("#".repeat(5 << 20), "`s.yaml` takes the suites past the limit of 4 MiB"),
    ] {
        let message = load(suite).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn include_fans_are_refused() {
    let names: Vec<_> = (0..30).map(|level| format!("{level}.yaml")).collect();
    let texts = names[1..].iter().map(|next| format!("include: [{next}, {next}]")).chain(["tests: gemm:f32".into()]);
    let files: Vec<_> = names.iter().map(String::as_str).zip(texts).collect();
    assert!(load_files(&files, &Selectors::default()).unwrap_err().contains("the limit of 1000 files"));
}

#[test]
fn damaged_suites_never_panic() {
    let original = include_bytes!("../../../../examples/suites/gemm.yaml");
    let mut random = Stream::new("damaged suites", 1);
    for _ in 0..200 {
        let mut bytes = original.to_vec();
        for _ in 0..3 {
            bytes[random.below(original.len())] = random.pick(b"[]{}:,=-*&!?|'\"#.0 \n\t\r\x1b\xff");
        }
        match load(bytes) {
            Ok(plan) => assert!(plan.count() > 0),
            Err(message) => assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}"),
        }
    }
}
