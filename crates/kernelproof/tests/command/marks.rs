//! What suites declare: known bugs, unsupported cases, target backends and contracts.

use crate::support::{kernelproof, repeat, run, seeded, suite, text};

/// `dot_path_ignores_beta` fails the first case and passes the second.
const TESTS: &str = "tests: [{op: gemm, dtype: f64, m=n: [1, 2], k: 3, beta: 1}]\n";

#[track_caller]
fn assert_marked(rules: &str, outcomes: [&str; 2], status: i32) {
    let report = run(&seeded("dot_path_ignores_beta"), &[&suite(&format!("{TESTS}{rules}")), "-j", "1"]);
    assert_eq!(report.exits(status).outcomes(), outcomes);
}

#[test]
fn a_known_bug_excuses_only_what_it_describes() {
    assert_marked("", ["wrong", "pass"], 1);
    assert_marked("known_bugs: [{m: 1, reason: dot}]", ["known-bug", "pass"], 0);
    assert_marked("known_bugs: [{m: 1, outcomes: wrong, backends: blas, reason: dot}]", ["known-bug", "pass"], 0);
    assert_marked("known_bugs: [{m: 1, outcomes: memory, reason: dot}]", ["wrong", "pass"], 1);
    assert_marked("known_bugs: [{m: 1, outcomes: memory, reason: a}, {m: 1, reason: b}]", ["known-bug", "pass"], 0);
    assert_marked("known_bugs: [{m: 1, backends: faer, reason: dot}]", ["wrong", "pass"], 1);
}

#[test]
fn a_known_bug_that_passes_is_a_failure() {
    assert_marked("known_bugs: [{reason: dot}]", ["known-bug", "unexpected-pass"], 1);
}

#[test]
fn an_unsupported_mark_holds_only_while_the_backend_refuses() {
    assert_marked("unsupported: [{reason: no doubles}]", ["wrong", "unexpected-pass"], 1);
    let suite =
        suite("tests: [{op: gemm, dtype: [f32, e4m3], m=n=k: 2}]\nunsupported: [{dtype: e4m3, reason: no fp8}]");
    assert_eq!(run(&seeded("blocked"), &[&suite, "-j", "1"]).exits(0).outcomes(), ["pass", "unsupported"]);
    assert_eq!(run("reference", &[&suite, "-j", "1"]).exits(1).outcomes(), ["pass", "unexpected-pass"]);
}

#[test]
fn the_command_printed_for_an_unexpected_pass_repeats_it() {
    let report = run("reference", &[&suite(&format!("{TESTS}known_bugs: [{{m: 1, reason: dot}}]"))]).exits(1);
    let stale = report.cases().find(|case| case["outcome"] == "unexpected-pass").unwrap();
    // Printing none is honest too.
    if let Some(command) = stale["repeat"].as_str() {
        assert_eq!(repeat(command).exits(1).outcomes(), ["unexpected-pass"]);
    }
}

#[test]
fn tests_for_other_backends_are_skipped() {
    assert_marked("backends: faer", ["skipped", "skipped"], 3);
}

#[test]
fn a_declared_contract_decides_the_verdict() {
    let (backend, case) = (seeded("tf32_inputs"), "gemm:f32:m=17,n=18,k=19");
    let declaring = |bits| suite(&format!("contract: {{input_bits: {bits}}}\ntests: [\"{case}\"]"));
    assert_eq!(run(&backend, &[case]).outcomes(), ["imprecise"]);
    assert_eq!(run(&backend, &[&declaring(11)]).outcomes(), ["pass"]);
    assert_eq!(run(&backend, &[&declaring(12)]).outcomes(), ["imprecise"]);
    assert_eq!(run(&format!("{backend},contract.input_bits=11"), &[&declaring(12)]).outcomes(), ["pass"]);
}

#[test]
fn a_declared_over_read_excuses_reads_of_that_size_and_no_write() {
    let outcome =
        |fault, bytes, case| run(&format!("{},contract.over_read={bytes}", seeded(fault)), &[case]).outcomes().concat();
    assert_eq!(outcome("read_past_c", 4, "gemm:f32:m=2,n=2,k=1,beta=1"), "memory");
    assert_eq!(outcome("read_past_c", 8, "gemm:f32:m=2,n=2,k=1,beta=1"), "pass");
    assert_eq!(outcome("write_past_c_tall", 64, "gemm:f64:m=101,n=1,k=1"), "memory");
}

#[test]
fn a_declared_alignment_is_kept() {
    let (backend, case) = (seeded("aligned_load_of_a"), "gemm:f32:m=9,n=3,k=3");
    assert_eq!(run(&backend, &[case]).outcomes(), ["crash"]);
    assert_eq!(run(&format!("{backend},contract.alignment=16"), &[case]).outcomes(), ["pass"]);
}

#[test]
fn changing_bits_are_flaky_only_under_a_deterministic_contract() {
    let tests = "tests: [{op: gemm, dtype: f32, m=n: 16, k: 64}]\n";
    let strict = suite(&format!("{tests}contract: {{deterministic: true}}"));
    assert_eq!(run(&seeded("split_k"), &[&suite(tests)]).outcomes(), ["pass"]);
    assert_eq!(run(&seeded("sequential"), &[&strict]).outcomes(), ["pass"]);
    let report = run(&seeded("split_k"), &[&strict]);
    assert_eq!(report.outcomes(), ["flaky"]);
    assert_eq!(repeat(text(report.first_with("repeat"), "repeat")).outcomes(), ["flaky"]);
}

#[test]
fn a_rule_may_be_narrowed_by_text_and_may_hold_only_sometimes() {
    assert_marked("known_bugs: [{when: 'beta= and not m=2', reason: dot}]", ["known-bug", "pass"], 0);
    assert_marked("known_bugs: [{sometimes: true, reason: dot}]", ["known-bug", "pass"], 0);
    assert_marked("known_bugs: [{sometimes: true, outcomes: memory, reason: dot}]", ["wrong", "pass"], 1);
}

#[test]
fn a_file_of_known_bugs_applies_to_the_built_in_sweeps() {
    let (backend, selection) = (seeded("dot_path_ignores_beta"), ["--op", "gemm", "--dtype", "f64", "-k", "m=1,n=1,"]);
    let failures = run(&backend, &selection).exits(1).count("wrong");
    let rules = suite("known_bugs: [{m: 1, n: 1, sometimes: true, reason: dot}, {op: softmax, reason: not run}]");
    let report = run(&backend, &[&selection[..], &["--known-bugs", &rules]].concat()).exits(0);
    assert_eq!(report.count("known-bug"), failures);
    kernelproof(&["list", "--known-bugs", &suite(TESTS)]).exits(2).says("holds only rules");
}
