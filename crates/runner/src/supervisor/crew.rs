//! The worker that runs a lane's cases, and the one whose bits it must match under `--against`.

use std::sync::atomic::{AtomicBool, Ordering};

use kernelproof_backends::Fault;
use kernelproof_ops::{Case, Outcome};

use super::{Settings, Target};
use crate::check::sampled_lanes;
use crate::worker::{Capture, Deadline, Job, Task, Verdict, Worker};

/// Workers are started when they are needed, and replaced when they die.
pub struct Crew<'a> {
    target: &'a Target,
    settings: &'a Settings,
    stop: &'a AtomicBool,
    number: usize,
    pub worker: Option<Worker>,
    other: Option<Worker>,
}

impl<'a> Crew<'a> {
    pub fn new(target: &'a Target, settings: &'a Settings, stop: &'a AtomicBool, number: usize) -> Self {
        Self { target, settings, stop, number, worker: None, other: None }
    }

    /// A crew like this one, with no workers yet.
    pub fn fresh(&self) -> Self {
        Self::new(self.target, self.settings, self.stop, self.number)
    }

    /// Gives verdicts on the first of `jobs`, or more; on none only if the run was stopped.
    pub fn run(&mut self, jobs: &[(&Case, Job, Deadline)]) -> Vec<Verdict> {
        let Self { target, settings, stop, number, .. } = *self;
        let run_in = |worker: &mut Option<Worker>, target: &Target, jobs: &[_]| {
            let running = match worker.take().map_or_else(|| target.start(number, settings.seed, stop), Ok) {
                Ok(running) => worker.insert(running),
                Err(_) if stop.load(Ordering::Relaxed) => return Vec::new(),
                Err(reason) => return vec![Fault::new(Outcome::Crash, "the backend no longer loads", reason).into()],
            };
            let verdicts = running.run(jobs, stop);
            worker.take_if(|worker| !worker.usable);
            verdicts
        };
        let mut verdicts = run_in(&mut self.worker, target, jobs);
        let Some(against) = &settings.against else { return verdicts };
        for done in 0..verdicts.len() {
            let (verdict, (case, job, _)) = (&mut verdicts[done], &jobs[done]);
            if verdict.fault.is_none() && job.task == Task::CheckAndCapture {
                let capture = [(*case, Job::new(Task::Capture, case, against.contract), settings.deadline(case))];
                let Some(theirs) = run_in(&mut self.other, against, &capture).pop() else {
                    verdicts.truncate(done);
                    break;
                };
                compare(case, verdict, &against.name, theirs);
            }
        }
        verdicts
    }
}

fn compare(case: &Case, ours: &mut Verdict, other_name: &str, theirs: Verdict) {
    let their_capture = match (theirs.fault, theirs.captures.first()) {
        (None, Some(capture)) => capture,
        (fault, _) => {
            let reason = fault.map(|fault| format!("{}: {}", fault.outcome, fault.detail)).unwrap_or_default();
            let symptom = format!("it passes alone, and {other_name} gives nothing to compare");
            ours.fault = Some(Fault::new(Outcome::Inconclusive, &symptom, format!("{symptom} ({reason})")));
            return;
        }
    };
    let operands = case.operands();
    let Some(differing) = ours.captures.iter().position(|capture| capture.digest != their_capture.digest) else {
        ours.compared = operands.iter().filter(|operand| operand.is_output()).map(|operand| operand.len() as u64).sum();
        return;
    };
    let Capture { samples, .. } = &ours.captures[differing];
    let pairs = sampled_lanes(&operands).zip(samples.iter().zip(&their_capture.samples));
    let unequal: Vec<_> = pairs.filter(|(_, (ours, theirs))| ours.to_bits() != theirs.to_bits()).collect();
    let evidence = unequal.first().map_or("a few results differ".into(), |&((operand, lane), (ours, theirs))| {
        let operand = &operands[operand];
        let element = operand.element_name(&operand.index_at(lane / operand.dtype.lanes()).unwrap_or_default());
        format!(
            "{element} is {ours:?} here and {theirs:?} there; {} of {} sampled results differ",
            unequal.len(),
            samples.len()
        )
    });
    let detail = format!("it keeps its contract, but on random data {evidence}");
    ours.variants.truncate(differing + 1);
    ours.fault = Some(Fault::new(Outcome::Wrong, format!("other bits than {other_name}"), detail));
}
