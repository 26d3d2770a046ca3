//! Spreading cases over workers, and following up on what fails.

mod crew;
mod lane;
mod marks;
mod repeats;
mod shrink;
mod tailor;
mod target;
mod triage;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kernelproof_backends::Fault;
use kernelproof_ops::{Case, Tier};
use kernelproof_suite::{Plan, Planned};

pub use crate::worker::Launch;
pub use target::{Repeat, Target, quoted};

use crate::check::Measured;
use crate::event::{CaseResult, Event, FORMAT_VERSION, Summary};
use crate::worker::{Deadline, Job, Profile, Task, Verdict};
use crew::Crew;
use lane::{Lane, Pace, Shared};

/// How long the quick sweep may take on a user's own kernel, which may compile for each shape.
const QUICK_BUDGET: Duration = Duration::from_secs(30);
/// What a call that may compile gets on top of its deadline, even if no compiler is seen at work.
const COMPILE_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub seed: u64,
    /// Workers for each backend. By default the backend chooses, or there is one for each core.
    pub jobs: Option<usize>,
    /// The deadline for one call. By default it grows with the case.
    pub timeout: Option<Duration>,
    /// After this long on a backend, its remaining cases are skipped.
    pub budget: Option<Duration>,
    pub all_fills: bool,
    /// Whether `differs` is a failure.
    pub strict: bool,
    /// A backend whose bits every other must equal.
    pub against: Option<Target>,
}

impl Settings {
    /// Ten seconds, and time for a loop a hundred times slower than a naive one.
    fn deadline(&self, case: &Case) -> Deadline {
        let call = self.timeout.unwrap_or_else(|| Duration::from_secs_f64((10.0 + case.work() / 1e7).min(1e9)));
        Deadline { call, first_call: call.saturating_add(COMPILE_TIME) }
    }
}

/// A backend in a worker of its own, to ask single questions of.
pub struct Inquiry<'a> {
    crew: Crew<'a>,
    target: &'a Target,
    pub profile: Profile,
}

impl<'a> Inquiry<'a> {
    /// The error is the reason why the backend is unavailable.
    pub fn open(target: &'a Target) -> Result<Self, String> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        static SETTINGS: Settings = Settings {
            seed: 0,
            jobs: None,
            timeout: None,
            budget: None,
            all_fills: false,
            strict: false,
            against: None,
        };
        let mut crew = Crew::new(target, &SETTINGS, &NEVER, 0);
        let profile = crew.worker.insert(target.start(0, 0, &NEVER)?).profile.clone();
        Ok(Self { crew, target, profile })
    }

    fn ask(&mut self, task: Task, case: &Case) -> Result<Verdict, Fault> {
        let job = (case, Job::new(task, case, self.target.contract), Settings::default().deadline(case));
        let mut verdict = self.crew.run(&[job]).pop().expect("nothing stops an inquiry");
        verdict.fault.take().map_or(Ok(verdict), Err)
    }

    /// Whether the backend would run `case`. No kernel is called.
    pub fn prepare(&mut self, case: &Case) -> Result<(), Fault> {
        self.ask(Task::Prepare, case).map(drop)
    }

    /// The contract that the backend keeps on `case`, and the variant that was measured.
    pub fn measure(&mut self, case: &Case) -> Result<(Measured, Option<String>), Fault> {
        self.ask(Task::Measure, case)
            .map(|verdict| (verdict.measured.unwrap_or_default(), verdict.variants.into_iter().next()))
    }
}

type Cases<'a> = Box<dyn Iterator<Item = Planned> + Send + 'a>;

/// Runs a plan on each target in turn. Setting `stop` ends the run early, with a summary.
pub fn run(
    targets: &[Target],
    plan: &Plan,
    settings: &Settings,
    stop: &AtomicBool,
    sink: &mut (dyn FnMut(&Event) + Send),
) -> Summary {
    let (start, selected) = (Instant::now(), plan.count());
    let (mut summary, is_quick) = (Summary::default(), plan.sweep_tier() == Some(Tier::Quick));
    let version = env!("CARGO_PKG_VERSION");
    sink(&Event::Run {
        format_version: FORMAT_VERSION,
        kernelproof: version,
        seed: settings.seed,
        cases: selected,
        backends: targets.len(),
    });
    let other = settings.against.as_ref().and_then(|other| Some((other, other.start(0, settings.seed, stop).err()?)));
    for target in other.as_ref().map_or(targets, |(other, _)| std::slice::from_ref(*other)) {
        let first =
            other.as_ref().map_or_else(|| target.start(0, settings.seed, stop), |(_, reason)| Err(reason.clone()));
        if stop.load(Ordering::Relaxed) {
            break;
        }
        let first = match first {
            Ok(first) => first,
            Err(detail) => {
                sink(&Event::Backend { backend: target.name.clone(), available: false, detail, cases: 0 });
                summary.unavailable.push(target.name.clone());
                continue;
            }
        };
        let Profile { description, workers, offers } = first.profile.clone();
        let (mut cases, mut count, mut budget): (Cases, _, _) =
            (plan.cases(Some(&target.name)), selected, settings.budget);
        if plan.sweep_tier().is_some() && !offers.is_empty() {
            let tailored = tailor::tailor(cases, &offers);
            let ops = HashSet::<_>::from_iter(offers.iter().map(|offer| offer.op().name()));
            (count, cases) = (tailored.len() as u64, Box::new(tailored.into_iter()));
            budget = budget.or(is_quick.then_some(QUICK_BUDGET * ops.len() as u32));
        }
        sink(&Event::Backend { backend: target.name.clone(), available: true, detail: description, cases: count });
        let mut emit = |mut result: CaseResult| {
            result.at_seconds = start.elapsed().as_micros() as f64 / 1e6;
            summary.add(&result);
            sink(&Event::Case(Box::new(result)));
        };
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let lanes = settings.jobs.or(workers).unwrap_or_else(cores).min(count.try_into().unwrap_or(usize::MAX));
        let shared =
            Shared::new(target, settings, stop, cases, &mut emit, Pace { lanes, budget, start_time: first.start_time });
        // A worker dies with the thread that started it, so the first stays on this one.
        std::thread::scope(|scope| {
            for number in 1..lanes {
                let shared = &shared;
                scope.spawn(move || Lane::new(shared, number, None).work());
            }
            Lane::new(&shared, 0, Some(first)).work();
        });
    }
    summary.interrupted = stop.load(Ordering::Relaxed);
    summary.seconds = start.elapsed().as_secs_f64();
    sink(&Event::Summary(summary.clone()));
    summary
}
