//! Checking a kernel from an ordinary test.

use std::env;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use kernelproof_numerics::DType;
use kernelproof_ops::{ContractPatch, Outcome};
use kernelproof_runner::{Launch, Settings};
use kernelproof_suite::{Plan, Selectors};

use crate::findings::Findings;
use crate::kernel::or_panic;
use crate::reentry::{self, ONLY_CASES, SEED};
use crate::subject::Subject;

/// What to run. By default that is the quick sweep of every op and type that the subject has.
#[derive(Clone, Debug, Default)]
pub struct Check {
    sources: Vec<String>,
    selectors: Selectors,
    settings: Settings,
    contract: ContractPatch,
}

impl Check {
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs this case, such as `gemm:f32:m=193,n=16,k=400`, in place of the sweeps.
    pub fn case(mut self, case: &str) -> Self {
        self.sources.push(case.into());
        self
    }

    /// Runs this suite file in place of the sweeps.
    pub fn suite(self, path: impl AsRef<Path>) -> Self {
        self.case(&path.as_ref().to_string_lossy())
    }

    /// Narrows to this op. Like the other selectors, it may be given several times.
    pub fn op(mut self, op: &str) -> Self {
        self.selectors.ops.push(op.into());
        self
    }

    pub fn dtype(mut self, dtype: DType) -> Self {
        self.selectors.dtypes.push(dtype.name().into());
        self
    }

    /// `quick`, `standard`, `nightly`, or a suite's own.
    pub fn category(mut self, category: &str) -> Self {
        self.selectors.categories.push(category.into());
        self
    }

    /// Narrows as `-k` does: `"f32 and not transa=t"`.
    pub fn matching(mut self, expression: &str) -> Self {
        self.selectors.keyword = Some(expression.into());
        self
    }

    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    pub fn jobs(mut self, workers: usize) -> Self {
        self.settings.jobs = Some(workers.max(1));
        self
    }

    /// The deadline for one call.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Skips the cases that are left after this long. The quick sweep of a kernel has 30 s.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.settings.budget = Some(budget);
        self
    }

    /// Declares one fact of the subject's contract, such as `("input_bits", 11)`.
    #[track_caller]
    pub fn contract(mut self, key: &str, value: impl ToString) -> Self {
        or_panic(self.contract.set(key, &value.to_string()));
        self
    }

    /// Runs the check and gives what it found.
    ///
    /// # Panics
    /// If a case, a suite or a selector is not valid.
    #[track_caller]
    pub fn run(&self, subject: impl Into<Subject>) -> Findings {
        let subject = subject.into();
        reentry::run_or_serve(&subject, |launch| or_panic(self.run_with(&subject, launch)))
    }

    /// Panics with the report, unless something was checked and nothing failed.
    #[track_caller]
    pub fn assert(&self, subject: impl Into<Subject>) {
        let findings = self.run(subject);
        // The cases being repeated may be those of a later check in this test.
        let is_for_another = env::var_os(ONLY_CASES).is_some() && findings.counts.keys().eq([&Outcome::Unsupported]);
        assert!(findings.passed || is_for_another, "\n{}", findings.report);
        print!("{}", findings.report);
    }

    pub(crate) fn plan(&self) -> Result<Plan, String> {
        let plan = match env::var(ONLY_CASES) {
            Ok(cases) => Plan::load(&Vec::from_iter(cases.split_whitespace().map(String::from)), &Selectors::default()),
            Err(_) => Plan::load(&self.sources, &self.selectors),
        };
        plan.map_err(|error| error.to_string())
    }

    pub(crate) fn run_with(&self, subject: &Subject, launch: Launch) -> Result<Findings, String> {
        let mut settings = self.settings.clone();
        if let Ok(seed) = env::var(SEED) {
            settings.seed = seed.parse().map_err(|_| format!("{SEED} must be a whole number, not `{seed}`"))?;
        }
        // A case that needs its predecessor needs it in the same worker.
        settings.jobs = env::var_os(ONLY_CASES).map(|_| 1).or(settings.jobs);
        let mut target = subject.target(launch, reentry::repeat);
        target.contract = target.contract.then(self.contract);
        Ok(Findings::of_run(target, &self.plan()?, &settings, &AtomicBool::new(false)))
    }
}
