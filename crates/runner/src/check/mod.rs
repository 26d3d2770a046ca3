//! Checking one case, inside a worker: which calls to make, and what their findings add up to.

mod judge;
mod measure;
mod trial;

use kernelproof_backends::memory::{available_host_bytes, footprint};
use kernelproof_backends::{Fault, Rig, Variant};
use kernelproof_ops::{Aim, Case, Operand, Outcome};

use crate::worker::{Job, Phase, Progress, Task, Verdict};
use judge::Judged;
pub use measure::Measured;
pub use trial::sampled_lanes;
use trial::{Attempt, Trial};

/// Above this many multiply-adds, a case runs only its first two fills unless all are asked for.
const TWO_FILL_WORK: f64 = (1u64 << 33) as f64;
/// Above this many multiply-adds, a failing call is repeated only a few times.
const LARGE_WORK: f64 = 1e8;
/// Below this many bytes, a case is not worth asking the system about.
const SMALL_BYTES: f64 = (64 << 20) as f64;
/// How often a failing call is repeated, and how many new draws then test for a structural fault.
const REPEATS: usize = 12;
const REDRAWS: u32 = 4;

pub struct Checker<'a> {
    pub rig: Rig,
    pub seed: u64,
    pub progress: &'a Progress,
}

/// The host memory that a case needs on a backend with no memory or workspace of its own.
pub fn host_bytes(case: &Case) -> f64 {
    case.operands().iter().map(footprint).sum::<f64>() + case.op().recipe_bytes(case)
}

fn gibibytes(bytes: f64) -> String {
    format!("{:.1} GiB", bytes / f64::from(1 << 30))
}

impl Checker<'_> {
    pub fn check(&mut self, job: &Job) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.fault = self.check_variants(job, &mut verdict).err();
        self.rig.memory().trim();
        verdict
    }

    fn check_variants(&mut self, job: &Job, verdict: &mut Verdict) -> Result<(), Fault> {
        let case: Case = job
            .case
            .parse()
            .map_err(|error| Fault::unsupported(format!("the worker cannot read the case: {error}")))?;
        let operands = case.operands();
        self.progress.enter(Phase::Compiling);
        let variants = self.rig.backend().prepare(&case);
        self.progress.enter(Phase::Harness);
        let mut result = Err(Fault::unsupported("the backend offers no way to run it"));
        for (index, variant) in variants?.iter().enumerate() {
            self.rig.backend().select(index);
            let is_small = self.check_room(&case, &operands, variant)?;
            verdict.variants.extend((!variant.name.is_empty()).then(|| variant.name.clone()));
            let contract = job.contract.apply(variant.contract);
            let mut trial = Trial::new(self, job, &case, &operands, (index, variant), contract, verdict);
            trial.queues = is_small && !job.careful;
            match perform(&mut trial, job) {
                Err(fault) if fault.outcome == Outcome::Unsupported => {
                    verdict.variants.pop_if(|_| !variant.name.is_empty());
                    result = result.or(Err(fault));
                }
                Err(fault) if fault.outcome.is_failure() || fault.fatal => return Err(fault),
                other => result = result.or(other),
            }
        }
        result
    }

    /// Refuses a case that does not fit, and says whether it is small.
    fn check_room(&mut self, case: &Case, operands: &[Operand], variant: &Variant) -> Result<bool, Fault> {
        let (stored, recipes) = (operands.iter().map(footprint).sum::<f64>(), case.op().recipe_bytes(case));
        if stored + recipes + variant.workspace < SMALL_BYTES {
            return Ok(true);
        }
        let on_device = self.rig.memory().device_bytes();
        let on_host =
            recipes.min(f64::MAX) + variant.workspace + if self.rig.memory().uses_host() { stored } else { 0.0 };
        let needs = [
            ("device memory", stored, on_device.unwrap_or(f64::INFINITY)),
            ("memory", on_host, available_host_bytes()),
        ];
        match needs.into_iter().find(|&(_, needed, free)| needed > 0.9 * free) {
            None => Ok(false),
            Some((kind, needed, free)) => Err(Fault::new(
                Outcome::Skipped,
                format!("too large for {kind}"),
                if needed < f64::MAX {
                    format!("needs {} of {kind}, and {} is free", gibibytes(needed), gibibytes(free))
                } else {
                    format!("its operands take {}, and its sums have more terms than fills support", gibibytes(stored))
                },
            )),
        }
    }
}

fn perform(trial: &mut Trial, job: &Job) -> Result<(), Fault> {
    if matches!(job.task, Task::Check | Task::CheckAndCapture) {
        check_variant(trial, job.all_fills || trial.case.work() <= TWO_FILL_WORK, job.strict)?;
    }
    if matches!(job.task, Task::Capture | Task::CheckAndCapture) {
        let capture = trial.capture()?;
        trial.verdict.captures.push(capture);
    }
    if job.task == Task::Measure && trial.verdict.measured.is_none() {
        trial.verdict.measured = Some(measure::measure(trial)?);
    }
    Ok(())
}

fn check_variant(trial: &mut Trial, all_fills: bool, strict: bool) -> Result<(), Fault> {
    let mut fills = trial.fills.list();
    fills.truncate(if all_fills { usize::MAX } else { 2 });
    trial.verdict.fills =
        fills.iter().filter(|fill| fill.aim != Aim::Soiling).map(|fill| fill.name).collect::<Vec<_>>().join(" ");
    let mut attempts: Vec<Attempt> =
        fills.iter().enumerate().map(|(turn, &fill)| trial.attempt(fill, 0, trial.conditions(turn))).collect();

    // One call is made again, after the fill that soils the kernel's scratch space. Only data that
    // is rounded can show bits changing.
    let repeated = attempts.iter().position(|attempt| attempt.digest).unwrap_or(0);
    if all_fills {
        attempts.push(attempts[repeated].again());
        // Some cases leave that NaN for the next one, whose shape differs.
        let soiling = attempts.iter().find(|attempt| attempt.fill.aim == Aim::Soiling && trial.salt.is_multiple_of(4));
        attempts.extend(soiling.map(Attempt::again));
    }
    let mut judged = trial.run(attempts)?;
    excuse_by_controls(trial, &mut judged)?;
    let difference = if strict { None } else { excuse_contested(trial, &mut judged) };
    trial.verdict.worst_ulps =
        judged.iter().filter_map(Judged::worst_ulps).chain(trial.verdict.worst_ulps).reduce(f64::max);
    let (original, repeat) = (&judged[repeated], judged.get(fills.len()).unwrap_or(&judged[repeated]));
    if original.failed() != repeat.failed() {
        let (failure, when) = if repeat.failed() {
            (repeat, "passed, and failed after a call on NaN")
        } else {
            (original, "failed, and passed later")
        };
        return Err(flaky(trial, failure, when));
    }
    if judged.iter().any(Judged::failed) {
        return Err(diagnose(trial, &judged)?);
    }
    if original.digest() != repeat.digest() {
        let detail = format!(
            "the contract is deterministic, and the same call gave other bits ({})",
            trial.setting(&original.attempt)
        );
        return Err(Fault::new(Outcome::Flaky, "bits change between repeats", detail));
    }
    if !judged.iter().any(|call| {
        matches!(call.attempt.fill.aim, Aim::Structure | Aim::Precision | Aim::Contested(_))
            && call.attempt.recipe.conclusive
    }) {
        return Err(Fault::plain(
            Outcome::Inconclusive,
            "the contract allows so much error here that an all-zero result would pass",
        ));
    }
    difference.map_or(Ok(()), Err)
}

/// Clears each failure on which the specification is silent, and gives one of them.
fn excuse_contested(trial: &Trial, judged: &mut [Judged]) -> Option<Fault> {
    let mut difference = None;
    for call in judged.iter_mut().filter(|call| call.failed()) {
        if let Aim::Contested(matter) = call.attempt.fill.aim {
            let (symptom, evidence) =
                (format!("it differs from Netlib's BLAS on {matter}"), call.describe(trial, None));
            difference = Some(Fault::new(Outcome::Differs, &symptom, format!("{symptom}: {evidence}")));
            call.excuse();
        }
    }
    difference
}

/// Clears each failure whose control fails too.
fn excuse_by_controls(trial: &mut Trial, judged: &mut [Judged]) -> Result<(), Fault> {
    for call in judged.iter_mut().filter(|call| call.failed()) {
        if let Aim::Inconsistency { control } = call.attempt.fill.aim {
            let control = trial.attempt(*control, 0, call.attempt.conditions);
            if trial.run(vec![control])?.iter().any(Judged::failed) {
                call.excuse();
            }
        }
    }
    Ok(())
}

fn flaky(trial: &Trial, failure: &Judged, when: &str) -> Fault {
    Fault::new(
        Outcome::Flaky,
        "verdict changes between repeats",
        format!("the same call {when}: {}", failure.describe(trial, None)),
    )
}

/// Tells `flaky`, `wrong` and `imprecise` apart, with more calls like the one that failed.
fn diagnose(trial: &mut Trial, judged: &[Judged]) -> Result<Fault, Fault> {
    let failures = || judged.iter().filter(|call| call.failed());
    let lacks_precision = failures().any(|call| call.attempt.fill.aim == Aim::Precision && !call.is_gross());
    let is_wrong = |call: &&Judged| call.is_gross() && !(call.attempt.fill.aim == Aim::Range && lacks_precision);
    let lead = failures()
        .find(is_wrong)
        .or_else(|| failures().find(|call| call.attempt.fill.aim != Aim::Range))
        .expect("a call failed");
    // A fault that every call shows needs less proof that it is no accident.
    let repeats = if failures().count() > judged.len() * 3 / 4 || trial.case.work() > LARGE_WORK { 3 } else { REPEATS };
    if !trial.run(vec![lead.attempt.again(); repeats])?.iter().all(Judged::failed) {
        return Ok(flaky(trial, lead, "failed, and then passed"));
    }
    // A structural fault may need this entry point or placement, or have been missed by chance.
    let structural = judged[0].attempt.fill;
    let fills = judged.iter().filter(|call| !call.attempt.is_repeat).map(|call| call.attempt.fill);
    let fills = fills.filter(|&fill| fill == structural || (fill.aim == Aim::Structure && !lead.is_gross()));
    // A case with few results needs many draws to rule a structural fault out, or to explain one.
    let redraws = if (trial.careful || !lead.is_gross()) && trial.case.work() < 1e4 { 4 * REDRAWS } else { REDRAWS };
    let draws = fills.flat_map(|fill| (1..=redraws).map(move |draw| (fill, draw)));
    let redrawn = trial.run(draws.map(|(fill, draw)| trial.attempt(fill, draw, lead.attempt.conditions)).collect())?;
    let wrong = failures().chain(&redrawn).find(is_wrong);
    let is_explained = wrong.is_some() && lacks_precision && measure::sums_outgrow_accumulator(trial)?;
    let Some(lead) = wrong.filter(|_| !is_explained) else {
        let likeness = if trial.careful { measure::explain_imprecision(trial)? } else { None };
        let detail = likeness.map(|likeness| likeness + "\n").unwrap_or_default() + &lead.describe(trial, None);
        return Ok(Fault::new(Outcome::Imprecise, "less precise than its contract", detail));
    };
    let evidence = judged[..1]
        .iter()
        .chain(&redrawn)
        .filter(|call| call.attempt.fill == structural)
        .flat_map(Judged::wrong_elements);
    let explanation = (lead.attempt.fill == structural).then(|| trial.fills.explain(&evidence.collect::<Vec<_>>()));
    Ok(Fault::new(Outcome::Wrong, lead.symptom(), lead.describe(trial, explanation.flatten())))
}
