//! Running the command, reading its reports, and finding or building libraries.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_kernelproof");
const FAILURES: [&str; 8] =
    ["memory", "crash", "timeout", "bad-status", "flaky", "wrong", "imprecise", "unexpected-pass"];

/// A path from the root of the repository.
pub fn in_repository(path: &str) -> String {
    format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))
}

/// An unused path that ends in `name`. The files of the last run stay for inspection.
pub fn scratch(name: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("command");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        folder
    });
    format!("{}/{}-{name}", FOLDER.display(), COUNT.fetch_add(1, Ordering::Relaxed))
}

pub fn suite(text: &str) -> String {
    let path = scratch("suite.yaml");
    fs::write(&path, text).unwrap();
    path
}

/// The backend for one of Debian's libraries.
pub fn installed(library: &str) -> String {
    let path = format!("/usr/lib/{}-linux-gnu/{library}", std::env::consts::ARCH);
    assert!(Path::new(&path).exists(), "{path} is missing; scripts/test installs it");
    format!("blas:{path}")
}

pub fn compile(sources: &[PathBuf], flags: &[String]) -> String {
    let library = scratch("library.so");
    let mut command = Command::new("cc");
    command.args(["-O3", "-shared", "-fPIC", "-o", &library]).args(flags).args(sources).arg("-lm");
    finish(&mut command).exits(0);
    format!("blas:{library}")
}

/// Builds the seeded library with more compiler flags, and gives its backend.
pub fn build_seeded(flags: &[String]) -> String {
    let files = fs::read_dir(in_repository("crates/kernelproof/tests/seeded_blas")).unwrap();
    let is_source = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "c");
    compile(&files.map(|file| file.unwrap().path()).filter(is_source).collect::<Vec<_>>(), flags)
}

/// The backend for a row of `faults.tsv` or `correct.tsv`.
pub fn seeded(name: &str) -> String {
    static BACKEND: LazyLock<String> = LazyLock::new(|| build_seeded(&[]));
    format!("{},env.SEEDED_GEMM={name}", *BACKEND)
}

/// A backend that hangs on every call, and writes the ids of its processes to `ids`.
pub fn stalling(ids: &str) -> String {
    format!("{},env.STALLED={ids}", compile(&[in_repository("crates/kernelproof/tests/command/stall.c").into()], &[]))
}

pub struct Finished {
    command: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Finished { command: format!("{command:?}"), status: output.status.code(), stdout, stderr }
}

pub fn kernelproof(arguments: &[&str]) -> Finished {
    finish(Command::new(PROGRAM).args(arguments))
}

impl Finished {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}{}", self.command, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "{} did not say {text:?}:\n{}{}", self.command, self.stdout, self.stderr);
        self
    }
}

/// A run's JSON report, with what it showed a person.
pub struct Report {
    pub status: Option<i32>,
    pub terminal: String,
    pub events: Vec<Value>,
}

pub fn text<'a>(event: &'a Value, key: &str) -> &'a str {
    event[key].as_str().unwrap_or_else(|| panic!("no `{key}` in {event}"))
}

/// `kernelproof run` on one backend.
pub fn run(backend: &str, arguments: &[&str]) -> Report {
    Report::of(kernelproof(&[&["run", "--json", "-", "-b", backend], arguments].concat()))
}

/// Runs a printed command as a person would, through a shell.
pub fn repeat(command: &str) -> Report {
    let script = format!("kernelproof() {{ \"$PROGRAM\" \"$@\"; }}; {command} --json -");
    Report::of(finish(Command::new("sh").args(["-c", &script]).env("PROGRAM", PROGRAM)))
}

impl Report {
    /// Reads the output of `--json -`, and checks that it accounts for every case.
    pub fn of(Finished { command, status, stdout, stderr }: Finished) -> Self {
        let events: Vec<Value> = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let report = Self { status, terminal: format!("{command}\n{stderr}"), events };
        assert!(report.events.last().is_some_and(|event| event["event"] == "summary"), "{}", report.terminal);
        let counts = report.summary()["counts"].as_object().unwrap();
        for (outcome, count) in counts {
            assert_eq!(count, report.count(outcome), "{}", report.terminal);
        }
        let reported = report.cases().count() as u64;
        assert_eq!(counts.values().filter_map(Value::as_u64).sum::<u64>(), reported);
        if report.summary()["interrupted"] == false {
            let backends = report.events.iter().filter(|event| event["available"] == true).count() as u64;
            assert_eq!(reported, backends * report.events[0]["cases"].as_u64().unwrap(), "{}", report.terminal);
        }
        report
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.terminal);
        self
    }

    pub fn summary(&self) -> &Value {
        self.events.last().unwrap()
    }

    pub fn cases(&self) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(|event| event["event"] == "case")
    }

    pub fn count(&self, outcome: &str) -> usize {
        self.cases().filter(|case| case["outcome"] == outcome).count()
    }

    /// One for each case; in the order given only under `-j 1`.
    pub fn outcomes(&self) -> Vec<&str> {
        self.cases().map(|case| text(case, "outcome")).collect()
    }

    pub fn failures(&self) -> BTreeSet<&str> {
        self.outcomes().into_iter().filter(|outcome| FAILURES.contains(outcome)).collect()
    }

    #[track_caller]
    pub fn first_with(&self, key: &str) -> &Value {
        self.cases().find(|case| case.get(key).is_some()).unwrap_or_else(|| panic!("no `{key}`: {}", self.terminal))
    }
}

/// The numbers of test cases, failures, errors and skips in a JUnit file, by an independent XML parser.
pub fn junit_counts(path: &str) -> Vec<usize> {
    let script = "import sys, xml.etree.ElementTree as xml; root = xml.parse(sys.argv[1]); \
                  print(*(len(root.findall('.//' + tag)) for tag in ('testcase', 'failure', 'error', 'skipped')))";
    let printed = finish(Command::new("python3").args(["-c", script, path])).exits(0).stdout;
    printed.split_whitespace().map(|count| count.parse().unwrap()).collect()
}
