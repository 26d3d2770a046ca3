//! Using a test's own program as its worker.
//!
//! The worker runs the same test from its start. Each check before the one that it is to serve
//! gives back what it found in the parent, so the test takes the same path.

use std::cell::RefCell;
use std::env;
use std::ffi::OsString;

use kernelproof_runner::{Launch, Repeat, quoted};

use crate::findings::Findings;
use crate::kernel::or_panic;
use crate::subject::Subject;

/// Set in workers: a file with the findings of the checks before theirs.
const EARLIER_FINDINGS: &str = "KERNELPROOF_EARLIER_FINDINGS";
/// Run only these cases, separated by spaces, and with this seed.
pub const ONLY_CASES: &str = "KERNELPROOF_CASES";
pub const SEED: &str = "KERNELPROOF_SEED";

thread_local! {
    static FINDINGS: RefCell<Vec<Findings>> = const { RefCell::new(Vec::new()) };
}

/// How to start this program again.
pub fn launch(arguments: Vec<OsString>, variable: &str, value: &str) -> Launch {
    // A backtrace for each of a thousand panics would take most of the run.
    let environment = vec![(variable.into(), value.into()), ("RUST_BACKTRACE".into(), "0".into())];
    Launch { program: or_panic(env::current_exe()).into(), arguments, environment }
}

/// A command that reruns the test on the failing cases. The test's name is the last argument.
pub fn repeat(repeat: &Repeat) -> String {
    let seed = Some(repeat.settings.seed).filter(|&seed| seed != 0).map(|seed| format!("{SEED}={seed} "));
    let profile = if cfg!(debug_assertions) { "" } else { " --release" };
    let command = match &repeat.target.launch.arguments[..] {
        [.., exact, name] if exact == "--exact" => {
            format!("cargo test{profile} -- --exact {}", quoted(&name.to_string_lossy()))
        }
        _ => quoted(&repeat.target.launch.program.to_string_lossy()),
    };
    format!("{ONLY_CASES}={} {}{command}", quoted(&repeat.cases.join(" ")), seed.unwrap_or_default())
}

/// In the test's own process, runs `check` with a way to start workers. In a worker, serves.
pub fn run_or_serve(subject: &Subject, check: impl FnOnce(Launch) -> Findings) -> Findings {
    let findings = if let Some(path) = env::var_os(EARLIER_FINDINGS) {
        let earlier: Vec<Findings> = or_panic(serde_json::from_slice(&or_panic(std::fs::read(path))));
        earlier.into_iter().nth(FINDINGS.with_borrow(Vec::len)).unwrap_or_else(|| subject.serve())
    } else {
        // The standard harness names each test's thread after the test.
        let arguments = match std::thread::current().name() {
            Some("main") => env::args_os().skip(1).collect(),
            Some(test) => ["--include-ignored", "--nocapture", "--exact", test].map(OsString::from).into(),
            None => panic!(
                "a check must run on its test's own thread, or on the main one, so that a worker can find it again"
            ),
        };
        let file = or_panic(tempfile::NamedTempFile::new());
        or_panic(FINDINGS.with_borrow(|earlier| serde_json::to_writer(file.as_file(), earlier)));
        check(launch(arguments, EARLIER_FINDINGS, &file.path().to_string_lossy()))
    };
    FINDINGS.with_borrow_mut(|earlier| earlier.push(findings.clone()));
    findings
}
