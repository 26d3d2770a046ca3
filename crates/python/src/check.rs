//! The supervisor's side of `kp.check`.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use kernelproof::Findings;
use kernelproof_backends::Spec;
use kernelproof_runner::{Inquiry, Repeat, Settings, Target};
use kernelproof_suite::{Plan, Selectors};
use pyo3::prelude::*;

use crate::{bad_input, own_launch};

/// How soon Ctrl-C is noticed.
const POLL: Duration = Duration::from_millis(50);

/// The Python class of this name.
#[derive(FromPyObject)]
pub struct Request {
    sources: Vec<String>,
    ops: Vec<String>,
    dtypes: Vec<String>,
    categories: Vec<String>,
    keyword: Option<String>,
    seed: u64,
    timeout: Option<f64>,
    budget: Option<f64>,
    jobs: Option<NonZeroUsize>,
    contract: Vec<(String, String)>,
    all_fills: bool,
}

/// `parcel` is a file that holds a kernel for the workers, which the backend's text then only names.
fn target(py: Python<'_>, backend: &str, parcel: Option<String>) -> PyResult<Target> {
    let (spec, launch): (Spec, _) = (backend.parse().map_err(bad_input)?, own_launch(py)?);
    let mut target = Target::new(&spec, launch.clone());
    if parcel.is_some() || spec.chosen_interpreter().is_none() {
        target.launch.program = launch.program;
    }
    if let Some(parcel) = parcel {
        target.launch.arguments.push(parcel.into());
        target.repeat = repeat;
    }
    Ok(target)
}

/// The `kp.check` call that repeats a failure.
fn repeat(repeat: &Repeat) -> String {
    let name = repeat.target.name.split_once(':').unwrap_or_default().1;
    let mut words = vec![name.into(), format!("cases={:?}", repeat.cases)];
    words.extend((repeat.cases.len() > 1).then(|| "jobs=1".into()));
    words.extend((repeat.settings.seed != 0).then(|| format!("seed={}", repeat.settings.seed)));
    words.extend(repeat.settings.timeout.map(|timeout| format!("timeout={}", timeout.as_secs_f64())));
    let contract = Vec::from_iter(repeat.contract.entries().iter().map(|(key, value)| format!("{key:?}: {value:?}")));
    words.extend((!contract.is_empty()).then(|| format!("contract={{{}}}", contract.join(", "))));
    words.extend(repeat.all_fills.then(|| "all_fills=True".into()));
    format!("kp.check({})", words.join(", "))
}

/// Runs a check, and gives its [`Findings`] as JSON.
#[pyfunction]
pub fn run(py: Python<'_>, backend: &str, parcel: Option<String>, request: Request) -> PyResult<String> {
    let Request { sources, ops, dtypes, categories, keyword, seed, timeout, budget, jobs, contract, all_fills } =
        request;
    let mut target = target(py, backend, parcel)?;
    contract.iter().try_for_each(|(key, value)| target.contract.set(key, value)).map_err(bad_input)?;
    let [timeout, budget] = [timeout, budget].map(|time| time.map(Duration::try_from_secs_f64).transpose());
    let (timeout, budget) = (timeout.map_err(bad_input)?, budget.map_err(bad_input)?);
    let settings = Settings { seed, jobs: jobs.map(usize::from), timeout, budget, all_fills, ..Settings::default() };
    let selectors = Selectors { ops, dtypes, categories, keyword, ..Selectors::default() };
    let findings = py.detach(|| {
        let plan = Plan::load(&sources, &selectors).map_err(bad_input)?;
        interruptibly(|stop| Findings::of_run(target, &plan, &settings, stop))
    })?;
    Ok(serde_json::to_string(&findings).expect("findings are plain data"))
}

/// Runs `work` on another thread, since Python handles signals only on this one, and stops it if a handler raises.
fn interruptibly<T: Send>(work: impl FnOnce(&AtomicBool) -> T + Send) -> PyResult<T> {
    let (stop, (sender, receiver)) = (&AtomicBool::new(false), mpsc::channel());
    std::thread::scope(|scope| {
        scope.spawn(move || drop(sender.send(work(stop))));
        loop {
            match receiver.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {
                    Python::attach(|py| py.check_signals()).inspect_err(|_| stop.store(true, Ordering::Relaxed))?
                }
                done => return Ok(done.expect("the supervisor panicked")),
            }
        }
    })
}

/// Loads a backend in a worker, and gives the reason if that fails.
#[pyfunction]
pub fn why_unavailable(py: Python<'_>, backend: &str) -> PyResult<Option<String>> {
    let target = target(py, backend, None)?;
    Ok(py.detach(|| Inquiry::open(&target).err()))
}
