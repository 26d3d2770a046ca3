//! JUnit XML: a test suite for each backend, and a test case for each case.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use kernelproof_ops::Outcome;
use kernelproof_runner::{CaseResult, Event, Unmapped};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::Report;

pub struct Junit<W> {
    out: W,
    suites: Vec<TestSuite>,
}

impl<W: Write> Junit<W> {
    pub fn new(out: W) -> Self {
        Self { out, suites: Vec::new() }
    }

    fn add(&mut self, case: TestCase) {
        self.suites.last_mut().expect("a backend comes before its cases").add_test_case(case);
    }
}

fn status(outcome: Outcome, detail: &str) -> TestCaseStatus {
    let mut status = match outcome {
        Outcome::Pass => TestCaseStatus::success(),
        outcome if outcome.is_failure() => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::skipped(),
    };
    status.set_type(outcome.name()).set_message(format!("{outcome}: {detail}"));
    status
}

fn test_case(result: &CaseResult) -> TestCase {
    let mut status = status(result.outcome, &result.detail);
    if result.outcome.is_failure() {
        let smallest = result.shrunk.as_ref().map(|shrunk| format!("\nsmallest: {}\n{}", shrunk.case, shrunk.detail));
        let repeat = (!result.repeat.is_empty()).then(|| format!("\nrepeat: {}", result.repeat));
        status.set_description(result.detail.clone() + &repeat.unwrap_or_default() + &smallest.unwrap_or_default());
    }
    let name = if result.name.is_empty() { result.case.to_string() } else { result.name.clone() };
    let mut case = TestCase::new(name, status);
    case.set_classname(result.backend.as_str()).set_time(Duration::from_secs_f64(result.kernel_seconds));
    if !result.output.is_empty() {
        case.set_system_out(result.output.as_str());
    }
    case
}

/// Something that kept cases from running, which a CI page must not show as success.
fn error_suite(suite: &str, name: &str, message: &str) -> TestSuite {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(message);
    let mut suite = TestSuite::new(suite);
    suite.add_test_case(TestCase::new(name, status));
    suite
}

impl<W: Write + Send> Report for Junit<W> {
    fn record(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Backend { backend, available: true, .. } => self.suites.push(TestSuite::new(backend.as_str())),
            Event::Backend { backend, detail, .. } => self.suites.push(error_suite(backend, "available", detail)),
            Event::Case(result) => self.add(test_case(result)),
            Event::Unmapped(Unmapped { name, backend, outcome, detail, .. }) => {
                let mut case = TestCase::new(name.as_str(), status(*outcome, detail));
                case.set_classname(backend.as_str());
                self.add(case);
            }
            Event::Summary(summary) => {
                self.suites.extend(
                    summary.interrupted.then(|| error_suite("kernelproof", "complete", "the run was interrupted")),
                );
                let mut report = quick_junit::Report::new("kernelproof");
                report.set_time(Duration::from_secs_f64(summary.seconds)).add_test_suites(self.suites.drain(..));
                let mut out = BufWriter::new(&mut self.out);
                report.serialize(&mut out).map_err(io::Error::other)?;
                out.flush()?;
            }
            _ => {}
        }
        Ok(())
    }
}
