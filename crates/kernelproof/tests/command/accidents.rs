//! Crashes, exits, hangs and signals.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::support::{PROGRAM, finish, junit_counts, run, scratch, seeded, stalling, suite, text};

#[test]
fn a_death_is_one_result_and_the_run_goes_on() {
    for (fault, dtype, fatal, detail, output) in [
        ("abort_on_both_conjugated", "c64", "m=2,n=2,k=2,transa=c,transb=c", "SIGABRT", "no kernel for this case"),
        ("exit_on_wide", "f64", "m=1,n=500,k=1", "exit(0)", "too many memory regions"),
        ("null_workspace", "c128", "m=65,n=1,k=65,transb=t", "SIGSEGV", ""),
    ] {
        let (safe, fatal) = (format!("gemm:{dtype}:m=3,n=3,k=3"), format!("gemm:{dtype}:{fatal}"));
        let report = run(&seeded(fault), &["-j", "1", &safe, &safe, &fatal, &fatal, &safe]).exits(1);
        assert_eq!(report.outcomes(), ["pass", "pass", "crash", "crash", "pass"]);
        for case in report.cases() {
            let printed = case["output"].as_str().unwrap_or_default();
            if case["id"] == fatal {
                assert!(text(case, "detail").contains(detail) && printed.contains(output), "{case}");
            } else {
                assert_eq!(printed, "");
            }
        }
    }
}

#[test]
fn a_hang_is_one_result_and_the_run_goes_on() {
    let cases = ["gemm:f32:m=2,n=2,k=2", "gemm:f32:m=1,n=1,k=449,beta=1", "gemm:f64:m=2,n=2,k=2"];
    let report = run(&seeded("hang_on_beta_one"), &[&cases[..], &["-j", "1", "--timeout", "2"]].concat()).exits(1);
    assert_eq!(report.outcomes(), ["pass", "timeout", "pass"]);
}

fn stalled(ids: &str) -> Vec<String> {
    fs::read_to_string(ids).unwrap_or_default().lines().map(String::from).collect()
}

/// A zombie has ended, and only waits for its parent.
fn is_running(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The limit only keeps a broken build from hanging the tests.
fn wait_until(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if holds() {
            return;
        }
        sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}

#[test]
fn a_thousand_hangs_do_not_cost_a_thousand_deadlines() {
    let (ids, suite) = (scratch("ids"), suite("tests: [{op: gemm, dtype: f32, m: 1..10, n: 1..10, k: 1..10}]"));
    let report = run(&stalling(&ids), &[&suite, "-j", "2", "--timeout", "1"]).exits(1);
    assert!((1..=4).contains(&report.count("timeout")), "{}", report.terminal);
    assert_eq!(report.count("timeout") + report.count("skipped"), 1000);
    assert!(stalled(&ids).len() < 200, "{} calls were waited for", stalled(&ids).len());
    assert!(!stalled(&ids).iter().any(|id| is_running(id)));
}

/// Starts a run of four cases that pass on `reference`, and returns once two workers hang on them.
fn start_stalled_run(ids: &str, reports: &[&str]) -> Child {
    let suite = suite("tests: [{op: gemm, dtype: f32, m=n=k: 1..4}]");
    let mut command = Command::new(PROGRAM);
    command.args(["run", &suite, "-j", "2", "--timeout", "600", "-b", "reference", "-b", &stalling(ids)]);
    let child = command.args(reports).stdout(Stdio::null()).spawn().unwrap();
    wait_until("two workers hang", || stalled(ids).len() == 2);
    child
}

#[test]
fn an_interrupted_run_leaves_valid_reports_and_no_worker() {
    for signal in ["INT", "TERM"] {
        let [ids, json, junit] = ["ids", "run.jsonl", "run.xml"].map(scratch);
        let mut child = start_stalled_run(&ids, &["--json", &json, "--junit", &junit]);
        finish(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())])).exits(0);
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(!stalled(&ids).iter().any(|id| is_running(id)));

        let json = fs::read_to_string(json).unwrap();
        let events: Vec<serde_json::Value> = json.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let summary = events.last().unwrap();
        assert_eq!((&summary["interrupted"], &summary["counts"]), (&true.into(), &serde_json::json!({"pass": 4})));
        // The interruption is an error, so that a CI page does not show success.
        assert_eq!(junit_counts(&junit), [5, 0, 1, 0]);
    }
}

#[test]
fn workers_end_with_a_supervisor_that_is_killed() {
    let ids = scratch("ids");
    let mut child = start_stalled_run(&ids, &[]);
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until("the workers end", || !stalled(&ids).iter().any(|id| is_running(id)));
}
