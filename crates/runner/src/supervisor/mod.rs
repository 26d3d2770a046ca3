//! Spreading cases over workers, and following up on what fails.

mod hangs;
mod lane;
mod marks;
mod shrink;
mod target;
mod triage;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kernelproof_ops::Case;
use kernelproof_suite::Planned;

pub use crate::worker::Launch;
pub use target::{Repeat, Target};

use crate::event::{Event, FORMAT_VERSION, Summary};
use crate::worker::Worker;
use lane::{Lane, Shared};

#[derive(Clone, Debug)]
pub struct Settings {
    pub seed: u64,
    /// Workers for each backend.
    pub jobs: usize,
    /// The deadline for one call. By default it grows with the case.
    pub timeout: Option<Duration>,
    pub all_fills: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 0,
            jobs: std::thread::available_parallelism().map_or(1, usize::from),
            timeout: None,
            all_fills: false,
        }
    }
}

impl Settings {
    /// Ten seconds, and time for a loop a hundred times slower than a naive one.
    fn deadline(&self, case: &Case) -> Duration {
        self.timeout.unwrap_or_else(|| Duration::from_secs_f64((10.0 + case.work() / 1e7).min(1e9)))
    }
}

/// Loads a backend in a worker, and gives its description or the reason why it is unavailable.
pub fn describe(target: &Target) -> Result<String, String> {
    target.start(0, &AtomicBool::new(false)).map(|worker| worker.description.clone())
}

/// The cases of one backend.
pub type Cases<'a> = Box<dyn Iterator<Item = Planned> + Send + 'a>;

/// Runs `count` cases on each target in turn; `cases` gets a target's position. Setting `stop` ends the run early, with a summary.
pub fn run<'a>(
    targets: &[Target],
    (count, cases): (u64, impl Fn(usize) -> Cases<'a>),
    settings: &Settings,
    stop: &AtomicBool,
    sink: &mut (dyn FnMut(&Event) + Send),
) -> Summary {
    let start = Instant::now();
    let mut summary = Summary::default();
    let version = env!("CARGO_PKG_VERSION");
    sink(&Event::Run {
        format_version: FORMAT_VERSION,
        kernelproof: version,
        seed: settings.seed,
        cases: count,
        backends: targets.len(),
    });
    for (index, target) in targets.iter().enumerate() {
        let first: Result<Worker, String> = target.start(settings.seed, stop);
        if stop.load(Ordering::Relaxed) {
            break;
        }
        let detail = first.as_ref().map_or_else(Clone::clone, |worker| worker.description.clone());
        sink(&Event::Backend { backend: target.name.clone(), available: first.is_ok(), detail });
        let Ok(first) = first else {
            summary.unavailable.push(target.name.clone());
            continue;
        };
        let mut emit = |result| {
            summary.add(&result);
            sink(&Event::Case(Box::new(result)));
        };
        let shared = Shared::new(target, settings, stop, cases(index), &mut emit);
        // A worker dies with the thread that started it, so the first stays on this one.
        std::thread::scope(|scope| {
            for _ in 1..settings.jobs.min(count.try_into().unwrap_or(usize::MAX)) {
                scope.spawn(|| Lane::new(&shared, None).work());
            }
            Lane::new(&shared, Some(first)).work();
        });
    }
    summary.interrupted = stop.load(Ordering::Relaxed);
    summary.seconds = start.elapsed().as_secs_f64();
    sink(&Event::Summary(summary.clone()));
    summary
}
