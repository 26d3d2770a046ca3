//! Checking closures and backends from Rust tests.

use std::env;
use std::process::Command;

use kernelproof::backend::{Backend, Fault, Variant};
use kernelproof::{Call, Case, Check, DType, Findings, Kernel, Outcome, Subject, tensors};

use crate::support::{CASE, Ended, Folder, NO_GPU, in_repository};

/// A product that sums only as many terms as `terms` says, given k.
fn matmul(terms: fn(usize) -> usize) -> Kernel {
    let kernel = Kernel::new("matmul", &[DType::F32], move |call| {
        let [a, b, mut out] = tensors::<f32, 3>(call);
        let terms = terms(a.shape[1]);
        for i in 0..out.shape[0] {
            for j in 0..out.shape[1] {
                out[[i, j]] = (0..terms).map(|k| a[[i, k]] * b[[k, j]]).sum();
            }
        }
    });
    kernel.limits("batch == none, m <= 7, n <= 7, k <= 20")
}

fn one_case() -> Check {
    Check::new().case("matmul:f32:m=7,n=6,k=20")
}

#[track_caller]
fn assert_fails(findings: &Findings, outcome: Outcome, k: usize, words: &str) {
    let [failure] = &findings.failures[..] else { panic!("not one symptom:\n{}", findings.report) };
    let is_shrunk = failure.smallest.ends_with(&format!(",k={k}")) && !failure.smallest.contains("m=7");
    assert!(failure.outcome == outcome && is_shrunk && failure.detail.contains(words), "{}", findings.report);
    assert!(!findings.passed);
}

#[test]
fn the_sweep_finds_and_shrinks_a_faulty_closure() {
    let findings = Check::new().op("matmul").dtype(DType::F32).run(matmul(|k| if k > 8 { k - 1 } else { k }));
    assert!(findings.count(Outcome::Pass) > 10 && findings.count(Outcome::Wrong) > 10, "{}", findings.report);
    assert!(
        findings.failures.iter().any(|failure| failure.smallest == "matmul:f32:m=1,n=1,k=9"),
        "{}",
        findings.report
    );
}

#[test]
fn a_panic_is_one_result() {
    let findings = one_case().case(CASE).run(matmul(|k| if k > 8 { panic!("the tile is full") } else { k }));
    assert_fails(&findings, Outcome::Crash, 9, "the kernel panicked: the tile is full");
    assert_eq!(findings.count(Outcome::Pass), 1);
}

#[test]
fn an_abort_is_one_result() {
    let findings = one_case().case(CASE).run(matmul(|k| if k > 8 { std::process::abort() } else { k }));
    assert_fails(&findings, Outcome::Crash, 9, "SIGABRT");
    assert_eq!(findings.count(Outcome::Pass), 1);
}

#[test]
fn each_check_in_a_test_gets_its_own_kernel() {
    assert_fails(&one_case().run(matmul(|k| k.min(4))), Outcome::Wrong, 5, "out[0,0]");
    one_case().assert(matmul(|k| k));
    assert_fails(&one_case().run(matmul(|k| k.min(11))), Outcome::Wrong, 12, "out[0,0]");
}

#[test]
#[should_panic(expected = "nothing was checked")]
fn a_check_that_checks_nothing_fails() {
    Check::new().case("gemm:f32").assert(matmul(|k| k));
}

/// A library that refuses one row, and reports an error past four.
struct Mock(Kernel);

impl Backend for Mock {
    fn describe(&self) -> String {
        "a mock library".into()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        if case.integer("m") == 1 { Err(Fault::unsupported("one row")) } else { Ok(vec![Variant::of(case)]) }
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        if call.case.integer("m") > 4 { Err(Fault::plain(Outcome::BadStatus, "status 3")) } else { self.0.call(call) }
    }
}

#[test]
fn a_mock_backend_can_pass_refuse_fail_or_be_unavailable() {
    let check = one_case().case(CASE).case("matmul:f32:m=1,n=2,k=2");
    let findings = check.run(Subject::new("mock", || Ok(Mock(matmul(|k| k)))));
    assert_eq!(
        [Outcome::Pass, Outcome::Unsupported, Outcome::BadStatus].map(|outcome| findings.count(outcome)),
        [1; 3]
    );
    assert!(findings.failures[0].smallest.contains("m=5,") && findings.report.contains("mock: a mock library"));

    let findings = check.run(Subject::new("mock", || Err::<Mock, _>("unplugged".into())));
    assert_eq!((findings.passed, findings.unavailable.as_deref()), (false, Some("unplugged")));
}

#[test]
fn a_plugin_can_be_checked_by_name_from_a_test() {
    // Workers run this test too, and are ended before they can remove a folder of their own.
    let folder = env::var_os("KERNELPROOF_PLUGIN_ORDER").is_none().then(Folder::new);
    let path = folder.as_ref().map(|folder| folder.build("calls.c", "calls", &[]).path("")).unwrap_or_default();
    let backend = format!("plugin:calls,env.FAULT=tail,env.KERNELPROOF_PLUGIN_PATH={}", path.display());
    assert_fails(&one_case().run(backend.as_str()), Outcome::Wrong, 9, "out[0,0]");
}

#[test]
fn the_printed_command_repeats_a_failure() {
    // The repeated case means nothing to this first check, which must not stop the test.
    let empty = Kernel::new("gemm", &[DType::F32], |_| ());
    Check::new().case("gemm:f32:m=0,n=0,k=0").assert(empty);
    let findings = one_case().seed(5).run(matmul(|k| k.min(4)));
    if env::var_os("KERNELPROOF_CASES").is_some() {
        return println!("{}", findings.report);
    }
    let command = findings.report.lines().find_map(|line| line.trim().strip_prefix("repeat")).unwrap().trim();
    let cargo = if cfg!(debug_assertions) { "cargo test --" } else { "cargo test --release --" };
    let name = "rust_api::the_printed_command_repeats_a_failure";
    assert_eq!(command, format!("KERNELPROOF_CASES=matmul:f32:m=1,n=1,k=5 KERNELPROOF_SEED=5 {cargo} --exact {name}"));

    // This program stands in for cargo, which would start it with the same arguments.
    let script = command.replace(cargo, "\"$0\" --nocapture");
    let ended = Ended::of(Command::new("sh").args(["-c", &script]).arg(env::current_exe().unwrap())).exits(0);
    let failure = &findings.failures[0];
    ended.says("0 passed, 1 failed").says(failure.detail.lines().next().unwrap());
}

/// Runs the example's `harness = false` target with no GPU.
fn combinations_under(runner: &[&str], arguments: &[&str]) -> Ended {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(in_repository("")).envs([NO_GPU]).env("CARGO_TERM_COLOR", "never").args(runner);
    // With the features that scripts/test builds, nothing is compiled again.
    cargo.arg("--workspace");
    cargo.args((!cfg!(debug_assertions)).then_some("--release")).args(["--test", "combinations"]).args(arguments);
    Ended::of(&mut cargo).exits(0)
}

/// How many of the lines hold both texts.
fn count_lines(ended: &Ended, one: &str, other: &str) -> usize {
    ended.text.lines().filter(|line| line.contains(one) && line.contains(other)).count()
}

#[test]
fn combinations_have_names_and_show_as_skipped_under_cargo_test_and_nextest() {
    let ended = combinations_under(&["test"], &[]).says("4 passed; 0 failed; 4 ignored").says("NVIDIA driver");
    assert_eq!(count_lines(&ended, "test product::f64::tall::mine", "ok"), 1, "{}", ended.text);
    assert_eq!(count_lines(&ended, "test product::f32::deep::cuda", "ignored"), 1, "{}", ended.text);
    combinations_under(&["test"], &["--", "f64::deep::mine"]).says("1 passed; 0 failed; 0 ignored");

    let ended = combinations_under(&["nextest", "run"], &["--status-level", "all"]).says("4 passed, 4 skipped");
    assert_eq!(
        [count_lines(&ended, "PASS", "::mine"), count_lines(&ended, "SKIP", "::cuda")],
        [4, 4],
        "{}",
        ended.text
    );
}
