//! Replaying the first failures of each symptom in a fresh worker, and shrinking one.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use kernelproof_backends::Fault;
use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Outcome};

use super::crew::Crew;
use super::lane::{Shared, lock};
use super::repeats::shortened;
use super::shrink::shrink;
use crate::event::{CaseResult, Shrunk};
use crate::worker::{Job, Verdict};

const MAX_REPLAYS: u32 = 4;
/// Shrinking gets this time, or enough for this many new workers.
const SHRINK_RESTARTS: u32 = 16;
const SHRINK_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Attention {
    replays: u32,
    /// One failure is being followed up, or has been shrunk.
    taken: bool,
}

#[derive(Default)]
pub struct Symptoms(HashMap<(&'static str, DType, Outcome, String), Attention>);

pub struct Triage<'a, 'b> {
    shared: &'a Shared<'b>,
    job: &'a Job,
    crew: Crew<'b>,
    /// Whether any run in a fresh worker passed.
    has_passed: bool,
}

type Like<'a> = (Outcome, Option<&'a str>);

impl<'a, 'b> Triage<'a, 'b> {
    pub fn new(shared: &'a Shared<'b>, job: &'a Job, crew: Crew<'b>) -> Self {
        Self { shared, job, crew, has_passed: false }
    }

    pub fn follow_up(mut self, result: &mut CaseResult, previous: Option<&(Case, Job)>) {
        let key = (result.op, result.dtype, result.outcome, result.symptom.clone());
        {
            let mut symptoms = lock(&self.shared.symptoms);
            let attention = symptoms.0.entry(key.clone()).or_default();
            if attention.taken || attention.replays >= MAX_REPLAYS {
                return;
            }
            *attention = Attention { replays: attention.replays + 1, taken: true };
        }
        self.replay_and_shrink(result, previous);
        lock(&self.shared.symptoms).0.entry(key).or_default().taken = result.shrunk.is_some();
    }

    fn job_for(&self, case: &Case) -> Job {
        Job { case: case.to_string(), careful: true, ..self.job.clone() }
    }

    /// The verdict on `case`, if it has this outcome and, if one is given, this symptom.
    fn fails(&mut self, case: &Case, (outcome, symptom): Like, patient: bool) -> Option<Verdict> {
        let full = self.shared.settings.deadline(case);
        let deadline = if patient { full } else { shortened(full) };
        let job = self.job_for(case);
        let verdict = self.crew.run(&[(case, job, deadline)]).pop()?;
        self.has_passed |= verdict.fault.is_none();
        let is_alike =
            |fault: &Fault| fault.outcome == outcome && symptom.is_none_or(|symptom| fault.symptom == symptom);
        verdict.fault.as_ref().is_some_and(is_alike).then_some(verdict)
    }

    fn fails_afresh(&mut self, case: &Case, like: Like, patient: bool) -> Option<Verdict> {
        let tries = if like.0 == Outcome::Flaky { 3 } else { 1 };
        (0..tries).find_map(|_| {
            self.crew.worker = None;
            self.fails(case, like, patient)
        })
    }

    fn replay_and_shrink(&mut self, result: &mut CaseResult, previous: Option<&(Case, Job)>) {
        let (shared, case) = (self.shared, result.case.clone());
        // Each step towards a smaller hang costs a deadline, so only the last takes a whole one.
        let patient = result.outcome != Outcome::Timeout;
        // Made one at a time, a device's calls may show an earlier symptom of the same fault.
        let Some(replayed) = self.fails_afresh(&case, (result.outcome, None), patient) else {
            return self.look_for_predecessor(result, previous);
        };
        let fault = replayed.fault.clone().expect("the replay failed");
        let like = (result.outcome, Some(fault.symptom.as_str()));
        result.reproduced = Some(true);
        if patient {
            result.detail.clone_from(&fault.detail);
        }
        let start = Instant::now();
        let smallest = shrink(&case, |candidate| {
            let has_time = start.elapsed() < SHRINK_TIME.max(shared.start_time * SHRINK_RESTARTS)
                && !shared.stop.load(Ordering::Relaxed);
            has_time.then(|| self.fails(candidate, like, patient).is_some())
        });
        let confirmed = (smallest != case).then(|| self.fails_afresh(&smallest, like, true)).flatten();
        let (smallest, verdict) = match confirmed {
            Some(verdict) => (smallest, verdict),
            None => (case, replayed),
        };
        let job = self.job_for(&smallest);
        let repeat = shared.target.repeat_command(shared.settings, None, &job, &verdict.variants);
        let detail = verdict.fault.filter(|_| patient).map_or_else(|| result.detail.clone(), |fault| fault.detail);
        result.shrunk = Some(Shrunk { case: job.case, detail, output: verdict.output, repeat });
    }

    fn look_for_predecessor(&mut self, result: &mut CaseResult, previous: Option<&(Case, Job)>) {
        let (shared, case) = (self.shared, result.case.clone());
        self.crew.worker = None;
        let needed = previous.filter(|(before, job)| {
            self.crew.run(&[(before, job.clone(), shared.settings.deadline(before))]);
            self.fails(&case, (result.outcome, None), result.outcome != Outcome::Timeout).is_some()
        });
        if shared.stop.load(Ordering::Relaxed) {
            return;
        }
        result.reproduced = Some(needed.is_some());
        if let Some((_, before)) = needed {
            result.predecessor.clone_from(&before.case);
            result.repeat =
                shared.target.repeat_command(shared.settings, Some(&before.case), self.job, &result.variants);
        } else if self.has_passed && matches!(result.outcome, Outcome::Wrong | Outcome::Imprecise) {
            result.outcome = Outcome::Flaky;
            result.symptom = "verdict changes between workers".into();
        }
    }
}
