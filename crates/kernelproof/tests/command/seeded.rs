//! Every seeded fault is caught with the right outcome, and no correct implementation raises an alarm.

use std::collections::HashMap;

use crate::support::{repeat, run, seeded, text};

const FAULTS: &str = include_str!("../seeded_blas/faults.tsv");
const CORRECT: &str = include_str!("../seeded_blas/correct.tsv");
const DTYPES: [&str; 5] = ["f32", "f64", "c64", "c128", "bf16"];

fn rows(table: &str) -> Vec<HashMap<&str, &str>> {
    let mut lines = table.lines().map(|line| line.split('\t'));
    let header = lines.next().unwrap();
    lines.map(|line| header.clone().zip(line).collect()).collect()
}

#[test]
fn the_tables_are_large_enough() {
    let faults = rows(FAULTS);
    assert!(faults.len() >= 30 && rows(CORRECT).len() >= 6);
    assert!(3 * faults.iter().filter(|fault| fault["above_64"] == "yes").count() >= faults.len());
    assert!(faults.iter().all(|fault| DTYPES.contains(&fault["dtype"])));
}

fn assert_faults_caught(dtypes: &[&str]) {
    let mut problems = Vec::new();
    for fault in rows(FAULTS).into_iter().filter(|fault| dtypes.contains(&fault["dtype"])) {
        let (name, allowed) = (fault["name"], Vec::from_iter(fault["outcome"].split('|')));
        let mut arguments = vec!["--op", "gemm", "--dtype", fault["dtype"]];
        if allowed == ["timeout"] {
            arguments.extend(["--timeout", "2"]);
        }
        let report = run(&seeded(name), &arguments);
        let found = report.failures();
        if report.status != Some(1) || found.iter().any(|outcome| !allowed.contains(outcome)) {
            problems.push(format!("{name} must be {allowed:?}, and is {found:?}: {}", report.terminal));
        } else if !allowed.contains(&"flaky") {
            let shrunk = report.first_with("smallest");
            let again = repeat(text(shrunk, "smallest_repeat"));
            if again.outcomes() != [text(shrunk, "outcome")] {
                problems.push(format!("{name} does not repeat: {}", again.terminal));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn faults_in_f32_are_caught() {
    assert_faults_caught(&DTYPES[..1]);
}

#[test]
fn faults_in_f64_are_caught() {
    assert_faults_caught(&DTYPES[1..2]);
}

#[test]
fn faults_in_other_types_are_caught() {
    assert_faults_caught(&DTYPES[2..]);
}

#[test]
fn correct_implementations_raise_no_alarm() {
    for row in rows(CORRECT) {
        for seed in 0..20 {
            let arguments = ["--op", "gemm", "--dtype", DTYPES[seed % DTYPES.len()], "--seed", &seed.to_string()];
            let report = run(&seeded(row["name"]), &arguments).exits(0);
            assert_eq!(
                report.count("pass") + report.count("unsupported"),
                report.cases().count(),
                "{}",
                report.terminal
            );
        }
    }
}
