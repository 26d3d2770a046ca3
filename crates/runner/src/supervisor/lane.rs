//! One worker's share of a run: take cases, run them, settle their results.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kernelproof_backends::Fault;
use kernelproof_backends::memory::available_host_bytes;
use kernelproof_ops::{Case, Outcome};
use kernelproof_suite::Planned;

use super::crew::Crew;
use super::repeats::{self, CostlyFailures, Patience};
use super::triage::{Symptoms, Triage};
use super::{Cases, Settings, Target, marks};
use crate::check::host_bytes;
use crate::event::CaseResult;
use crate::worker::{Job, Task, Verdict, Worker};

/// Batches grow until they take about this long, which hides the cost of handing them over.
const BATCH_TIME: Duration = Duration::from_millis(40);
const MAX_BATCH: usize = 256;
/// A batch also ends at this many multiply-adds, so that slow cases spread over the workers.
const BATCH_WORK: f64 = 2e7;

pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How one backend's cases are to be got through.
pub struct Pace {
    pub lanes: usize,
    pub budget: Option<Duration>,
    /// Of a worker.
    pub start_time: Duration,
}

/// What the lanes of one backend share.
pub struct Shared<'a> {
    pub target: &'a Target,
    pub settings: &'a Settings,
    pub stop: &'a AtomicBool,
    pub symptoms: Mutex<Symptoms>,
    cases: Mutex<Cases<'a>>,
    emit: Mutex<&'a mut (dyn FnMut(CaseResult) + Send)>,
    costly: Mutex<CostlyFailures>,
    lanes: usize,
    /// When the time for this backend runs out, and how much there was.
    budget: Option<(Instant, Duration)>,
    /// Of a worker.
    pub start_time: Duration,
    /// Held for a case that needs more than one worker's share of memory.
    large_case: Mutex<()>,
}

impl<'a> Shared<'a> {
    pub fn new(
        target: &'a Target,
        settings: &'a Settings,
        stop: &'a AtomicBool,
        cases: Cases<'a>,
        emit: &'a mut (dyn FnMut(CaseResult) + Send),
        Pace { lanes, budget, start_time }: Pace,
    ) -> Self {
        Self {
            target,
            settings,
            stop,
            symptoms: Mutex::default(),
            cases: Mutex::new(cases),
            emit: Mutex::new(emit),
            costly: Mutex::new(CostlyFailures::new(start_time)),
            lanes,
            budget: budget.and_then(|budget| Some((Instant::now().checked_add(budget)?, budget))),
            start_time,
            large_case: Mutex::default(),
        }
    }

    /// The reason to skip what is left, once the time is up.
    fn out_of_time(&self) -> Option<Fault> {
        let (_, budget) = self.budget.filter(|(end, _)| Instant::now() > *end)?;
        let reason = format!(
            "the time budget of {} s was spent on the more revealing cases; raise it to run the rest",
            budget.as_secs_f64()
        );
        Some(Fault::plain(Outcome::Skipped, reason))
    }

    fn is_large(&self, case: &Case) -> bool {
        static AVAILABLE: LazyLock<f64> = LazyLock::new(available_host_bytes);
        // A backend may well need twice as much again.
        case.work() > 1e6 && 3.0 * host_bytes(case) * self.lanes as f64 > *AVAILABLE
    }
}

pub struct Lane<'a, 'b> {
    shared: &'a Shared<'b>,
    crew: Crew<'b>,
    pending: VecDeque<Planned>,
    batch: usize,
    /// The last case that made calls in the present worker.
    previous: Option<(Case, Job)>,
}

impl<'a, 'b> Lane<'a, 'b> {
    pub fn new(shared: &'a Shared<'b>, number: usize, worker: Option<Worker>) -> Self {
        let mut crew = Crew::new(shared.target, shared.settings, shared.stop, number);
        crew.worker = worker;
        Self { shared, crew, pending: VecDeque::new(), batch: 1, previous: None }
    }

    pub fn work(mut self) {
        while !self.shared.stop.load(Ordering::Relaxed) && self.refill() {
            self.run_pending();
        }
    }

    fn refill(&mut self) -> bool {
        let mut work: f64 = self.pending.iter().map(|planned| planned.case.work()).sum();
        let mut cases = lock(&self.shared.cases);
        while self.pending.len() < self.batch
            && work < BATCH_WORK
            && let Some(planned) = cases.next()
        {
            work += planned.case.work();
            self.pending.push_back(planned);
        }
        !self.pending.is_empty()
    }

    fn job(&self, planned: &Planned) -> Job {
        let Shared { target, settings, .. } = self.shared;
        let task = if settings.against.is_some() { Task::CheckAndCapture } else { Task::Check };
        Job {
            all_fills: planned.all_fills || settings.all_fills,
            strict: settings.strict,
            ..Job::new(task, &planned.case, planned.contract.then(target.contract))
        }
    }

    fn run_pending(&mut self) {
        let shared = self.shared;
        let mut batch = Vec::with_capacity(self.pending.len());
        for planned in std::mem::take(&mut self.pending) {
            let patience = lock(&shared.costly).patience(&planned.case);
            let skip = planned.skip.as_deref().map(|reason| Fault::plain(Outcome::Skipped, reason));
            match skip.or_else(|| (patience == Patience::None).then(repeats::not_run)).or_else(|| shared.out_of_time())
            {
                Some(reason) => self.settle(&planned, self.job(&planned), reason.into()),
                None => batch.push((planned, patience)),
            }
        }
        if batch.is_empty() {
            return;
        }
        let deadline = |case, patience| {
            if patience == Patience::Full {
                shared.settings.deadline(case)
            } else {
                repeats::shortened(shared.settings.deadline(case))
            }
        };
        let jobs: Vec<_> = batch
            .iter()
            .map(|(planned, patience)| (&planned.case, self.job(planned), deadline(&planned.case, *patience)))
            .collect();
        let _alone = batch.iter().any(|(planned, _)| shared.is_large(&planned.case)).then(|| lock(&shared.large_case));
        if self.crew.worker.is_none() {
            self.previous = None;
        }
        let start = Instant::now();
        let verdicts = self.crew.run(&jobs);
        let done = verdicts.len();
        let fitting = done as f64 * BATCH_TIME.as_secs_f64() / start.elapsed().as_secs_f64();
        self.batch = (fitting as usize).clamp(1, (2 * self.batch).min(MAX_BATCH));

        for ((mut verdict, (_, job, _)), (planned, patience)) in verdicts.into_iter().zip(jobs).zip(&batch) {
            lock(&shared.costly).record(&planned.case, &verdict);
            if verdict.outcome() == Outcome::Timeout && *patience == Patience::Short {
                verdict = repeats::cut_short().into();
            }
            self.settle(planned, job, verdict);
        }
        self.pending.extend(batch.into_iter().skip(done).map(|entry| entry.0));
    }

    fn settle(&mut self, planned: &Planned, job: Job, verdict: Verdict) {
        let (shared, case) = (self.shared, &planned.case);
        let later_marks = planned.later_marks.iter().filter(|_| verdict.outcome().is_failure());
        let marked = planned.mark.iter().chain(later_marks).find_map(|mark| marks::apply(mark, verdict.fault.as_ref()));
        let needs_triage = marked.is_none() && verdict.outcome().is_failure();
        let Verdict { fault, calls, kernel_seconds, fills, variants, output, compared, worst_ulps, .. } = verdict;
        let Fault { outcome, symptom, detail, .. } =
            marked.or(fault).unwrap_or_else(|| Fault::plain(Outcome::Pass, ""));
        let mut result = CaseResult {
            case: case.clone(),
            backend: shared.target.name.clone(),
            op: case.op().name(),
            dtype: case.dtype(),
            outcome,
            symptom,
            detail,
            calls,
            kernel_seconds,
            at_seconds: 0.0,
            compared,
            worst_ulps,
            fills,
            variants,
            output,
            reproduced: None,
            predecessor: String::new(),
            shrunk: None,
            repeat: String::new(),
        };
        // The case alone has no mark, so no command of its own repeats an unexpected pass.
        if outcome.is_failure() && outcome != Outcome::UnexpectedPass {
            result.repeat = shared.target.repeat_command(shared.settings, None, &job, &result.variants);
        }
        if needs_triage {
            Triage::new(shared, &job, self.crew.fresh()).follow_up(&mut result, self.previous.as_ref());
        }
        if calls > 0 {
            self.previous = Some((case.clone(), job));
        }
        lock(&shared.emit)(result);
    }
}
