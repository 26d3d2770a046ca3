//! One declaration, and a test of its own for each combination of type, parameters and backend.

use std::process::ExitCode;
use std::sync::Arc;

use kernelproof_numerics::DType;
use kernelproof_ops::Outcome;
use kernelproof_runner::{Inquiry, Launch};
use libtest_mimic::{Arguments, Completion, Trial};

use crate::check::Check;
use crate::findings::Findings;
use crate::reentry;
use crate::subject::Subject;

/// Set in workers: the name of the test whose backend they serve.
const SERVED_TEST: &str = "KERNELPROOF_SERVED_TEST";
/// A backend that supports none of this many first cases is taken to support none.
const CASES_TRIED: usize = 500;

type Judge = Arc<dyn Fn(&Findings) -> bool + Send + Sync>;

/// A test of one op. Its combinations are named `NAME::DTYPE::PARAMS::BACKEND`.
#[derive(Clone)]
pub struct Test {
    name: String,
    op: String,
    check: Check,
    dtypes: Vec<DType>,
    /// Each set's name and text.
    params: Vec<(String, String)>,
    subjects: Vec<Subject>,
    judge: Judge,
}

impl Test {
    /// Until more is said, it runs the op's quick sweep in f32.
    pub fn new(name: &str, op: &str) -> Self {
        let judge = Arc::new(|findings: &Findings| findings.passed);
        Self {
            name: name.into(),
            op: op.into(),
            check: Check::new(),
            dtypes: vec![DType::F32],
            params: Vec::new(),
            subjects: Vec::new(),
            judge,
        }
    }

    pub fn dtypes(self, dtypes: &[DType]) -> Self {
        Self { dtypes: dtypes.into(), ..self }
    }

    /// Adds a set of parameters, such as `m=193,n=16,k=400`, to run in place of the sweep.
    pub fn params(mut self, name: &str, params: &str) -> Self {
        self.params.push((name.into(), params.into()));
        self
    }

    /// Adds a backend to run on.
    #[track_caller]
    pub fn on(mut self, subject: impl Into<Subject>) -> Self {
        self.subjects.push(subject.into());
        self
    }

    /// Takes the category, seed, deadlines and contract from `check`.
    pub fn with(self, check: Check) -> Self {
        Self { check, ..self }
    }

    /// Passes when `judge` says so, in place of when nothing fails.
    pub fn expecting(self, judge: impl Fn(&Findings) -> bool + Send + Sync + 'static) -> Self {
        Self { judge: Arc::new(judge), ..self }
    }

    fn combinations(&self) -> Vec<Combination> {
        let mut combinations = Vec::new();
        for &dtype in &self.dtypes {
            let sweep = self.params.is_empty().then(|| (String::new(), self.check.clone().op(&self.op).dtype(dtype)));
            let case = |(name, params): &(String, String)| {
                (format!("{name}::"), self.check.clone().case(&format!("{}:{dtype}:{params}", self.op)))
            };
            for (params, check) in self.params.iter().map(case).chain(sweep) {
                combinations.extend(self.subjects.iter().map(|subject| Combination {
                    name: format!("{}::{dtype}::{params}{}", self.name, subject.name),
                    check: check.clone(),
                    subject: subject.clone(),
                    judge: self.judge.clone(),
                }));
            }
        }
        combinations
    }
}

struct Combination {
    name: String,
    check: Check,
    subject: Subject,
    judge: Judge,
}

impl Combination {
    fn launch(&self) -> Launch {
        reentry::launch(vec!["--exact".into(), self.name.as_str().into()], SERVED_TEST, &self.name)
    }

    /// Why it cannot run here. Runners show a skip only if they know of it when they list tests.
    fn reason_to_skip(&self) -> Option<String> {
        let (plan, target) = (self.check.plan().ok()?, self.subject.target(self.launch(), reentry::repeat));
        let mut inquiry = match Inquiry::open(&target) {
            Ok(inquiry) => inquiry,
            // A backend that dies or hangs while loading is a failure, which running it will report.
            Err(reason) if ["while loading", "it did not load"].iter().any(|start| reason.starts_with(start)) => {
                return None;
            }
            Err(reason) => return Some(reason),
        };
        let offers = inquiry.profile.offers.clone();
        let mut refusal = None;
        for planned in plan.cases(None).take(CASES_TRIED) {
            let fitted =
                offers.iter().filter(|_| plan.sweep_tier().is_some()).find_map(|offer| offer.fit(&planned.case));
            let fault = inquiry
                .prepare(&fitted.unwrap_or(planned.case))
                .err()
                .filter(|fault| fault.outcome == Outcome::Unsupported)?;
            refusal = Some(fault.detail);
        }
        refusal
    }

    fn into_trial(self, arguments: &Arguments) -> Trial {
        // `--ignored` alone would filter out every test that is not yet marked.
        let by_name = Arguments { ignored: false, ..arguments.clone() };
        let is_selected = !by_name.is_filtered_out(&Trial::test(&self.name, || Ok(())));
        let skip = is_selected.then(|| self.reason_to_skip()).flatten();
        if let Some(reason) = skip.as_ref().filter(|_| !arguments.list) {
            eprintln!("skipping {}: {reason}", self.name);
        }
        let is_ignored = skip.is_some();
        let run = Trial::ignorable_test(self.name.clone(), move || {
            if let Some(reason) = skip {
                return Ok(Completion::ignored_with(reason));
            }
            let findings = self.check.run_with(&self.subject, self.launch())?;
            if (self.judge)(&findings) { Ok(Completion::Completed) } else { Err(findings.report.into()) }
        });
        run.with_ignored_flag(is_ignored)
    }
}

/// The `main` of a test target that has `harness = false`. It works under `cargo test` and nextest.
///
/// A combination whose backend is unavailable, or does not support it, is listed as ignored.
///
/// ```no_run
/// use kernelproof::{DType, Test, Tests};
///
/// fn main() -> std::process::ExitCode {
///     let gemm = Test::new("gemm", "gemm").dtypes(&[DType::F32, DType::Bf16]);
///     let gemm = gemm.params("tall", "m=193,n=16,k=400").params("deep", "m=2,n=2,k=5000");
///     Tests::from([gemm.on("faer").on("model:h100").on("cuda")]).run()
/// }
/// ```
#[derive(Clone, Default)]
pub struct Tests(Vec<Test>);

impl<T: IntoIterator<Item = Test>> From<T> for Tests {
    fn from(tests: T) -> Self {
        Self(tests.into_iter().collect())
    }
}

impl Tests {
    /// # Panics
    /// If two combinations have one name.
    pub fn run(self) -> ExitCode {
        let mut combinations: Vec<Combination> = self.0.iter().flat_map(Test::combinations).collect();
        if let Ok(served) = std::env::var(SERVED_TEST) {
            combinations
                .iter()
                .find(|combination| combination.name == served)
                .expect("workers declare the same tests")
                .subject
                .serve();
        }
        combinations.sort_by(|one, other| one.name.cmp(&other.name));
        if let Some(pair) = combinations.windows(2).find(|pair| pair[0].name == pair[1].name) {
            panic!("two tests are named {}; give each kernel and each set of parameters its own name", pair[0].name);
        }
        let mut arguments = Arguments::from_args();
        // Each test has workers on every core already.
        arguments.test_threads = arguments.test_threads.or(Some(1));
        let trials = combinations.into_iter().map(|combination| combination.into_trial(&arguments)).collect();
        libtest_mimic::run(&arguments, trials).exit_code()
    }
}
