//! Making the calls of one case on one variant.

use std::hint::black_box;
use std::rc::Rc;
use std::time::Instant;

use kernelproof_backends::memory::{Placement, Scene};
use kernelproof_backends::{Conditions, Fault, Rig, Variant};
use kernelproof_numerics::Stream;
use kernelproof_ops::{Aim, Case, Contract, Fill, Fills, Operand, Outcome, Recipe, Sample};

use super::Checker;
use super::judge::Judged;
use crate::worker::{Capture, Job, Phase, Progress, Verdict};

/// One call to make.
#[derive(Clone)]
pub struct Attempt {
    pub fill: Fill,
    pub recipe: Rc<Recipe>,
    pub conditions: Conditions,
    pub digest: bool,
    pub is_repeat: bool,
}

impl Attempt {
    pub fn again(&self) -> Self {
        Self { is_repeat: true, ..self.clone() }
    }
}

pub struct Trial<'a> {
    rig: &'a mut Rig,
    progress: &'a Progress,
    pub case: &'a Case,
    pub operands: &'a [Operand],
    variant: (usize, &'a Variant),
    pub contract: Contract,
    pub fills: Box<dyn Fills>,
    pub verdict: &'a mut Verdict,
    /// Random bits of the case's text and the seed, on which alone everything drawn depends.
    pub salt: u64,
    /// Whether calls are queued together and waited for once.
    pub queues: bool,
    pub careful: bool,
    /// The time that the host spent in each call not yet collected.
    host_seconds: Vec<f64>,
    has_called: bool,
}

/// The operands and lanes that a [`Capture`] samples: a few hundred, spread over every output.
pub fn sampled_lanes(operands: &[Operand]) -> impl Iterator<Item = (usize, usize)> {
    operands.iter().enumerate().filter(|(_, operand)| operand.is_output()).flat_map(|(index, operand)| {
        let (len, lanes) = (operand.len(), operand.dtype.lanes());
        let elements = (0..len).step_by((len / 128) | 1).map(|number| operand.nth_offset(number));
        elements.flat_map(move |offset| (0..lanes).map(move |lane| (index, offset * lanes + lane)))
    })
}

/// Whether sums still round to nearest, which the harness's own arithmetic relies on.
fn rounds_to_nearest() -> bool {
    let (one, tiny) = (black_box(1.0f64), black_box(1e-30));
    one + tiny == one - tiny
}

impl<'a> Trial<'a> {
    pub fn new(
        checker: &'a mut Checker,
        job: &Job,
        case: &'a Case,
        operands: &'a [Operand],
        variant: (usize, &'a Variant),
        contract: Contract,
        verdict: &'a mut Verdict,
    ) -> Self {
        let salt = Stream::new(&job.case, checker.seed).bits();
        Self {
            rig: &mut checker.rig,
            progress: checker.progress,
            case,
            operands,
            variant,
            contract,
            verdict,
            fills: case.op().fills(case, operands, &contract),
            salt,
            queues: false,
            careful: job.careful,
            host_seconds: Vec::new(),
            has_called: false,
        }
    }

    /// Placements take turns in threes and entry points in twos or fours, so six calls pair them all.
    pub fn conditions(&self, turn: usize) -> Conditions {
        let (variant, shift) = (self.variant, (self.salt >> 8) as usize % 1024);
        let placement = match turn % 3 {
            0 => Placement::End,
            1 => Placement::Start,
            _ if (turn / 3 + shift / 4).is_multiple_of(3) => Placement::Aligned,
            _ => Placement::Offset(self.salt.rotate_right(7 * turn as u32)),
        };
        Conditions { variant: variant.0, entry: (turn + shift) % variant.1.entries.len().max(1), placement }
    }

    /// Each `draw` of a fill has its own data.
    pub fn attempt(&self, fill: Fill, draw: u32, conditions: Conditions) -> Attempt {
        let random = Stream::new(fill.name, self.salt.wrapping_add(draw.into()));
        let recipe = self.fills.recipe(fill, random);
        let is_rounded =
            fill.aim == Aim::Precision && recipe.after.iter().flatten().any(|expected| expected.high.is_some());
        Attempt {
            fill,
            digest: self.contract.deterministic && is_rounded,
            recipe: Rc::new(recipe),
            conditions,
            is_repeat: false,
        }
    }

    /// Makes one call that is not judged and not counted, and gives its samples and its digest.
    pub fn observe(&mut self, recipe: Recipe) -> Result<Capture, Fault> {
        let conditions = Conditions { placement: Placement::Aligned, ..self.conditions(0) };
        let attempt =
            Attempt { fill: Fill::RANDOM, recipe: Rc::new(recipe), conditions, digest: true, is_repeat: true };
        Ok(self.run(vec![attempt])?.pop().expect("one call was made").into_capture())
    }

    /// The outputs on data that depends on the case and the seed, and not on the backend.
    pub fn capture(&mut self) -> Result<Capture, Fault> {
        let recipe = self.fills.recipe(Fill::RANDOM, Stream::new(Fill::RANDOM.name, self.salt));
        let samples = sampled_lanes(self.operands).map(|(operand, offset)| Sample::unjudged(operand, offset)).collect();
        self.observe(Recipe { samples, ..recipe })
    }

    /// Makes the calls. A memory violation, or a fault that the backend reports, ends them.
    pub fn run(&mut self, attempts: Vec<Attempt>) -> Result<Vec<Judged>, Fault> {
        let mut judged = Vec::with_capacity(attempts.len());
        for group in attempts.chunks(if self.queues { usize::MAX } else { 1 }) {
            let submitted = group
                .iter()
                .try_for_each(|attempt| self.submit(attempt).map_err(|fault| self.in_setting(fault, attempt)));
            self.progress.enter(Phase::Kernel);
            let findings = self.rig.memory().collect();
            self.progress.enter(Phase::Harness);
            let findings =
                findings.map_err(|fault| if let [only] = group { self.in_setting(fault, only) } else { fault })?;
            for ((attempt, findings), seconds) in group.iter().zip(findings).zip(std::mem::take(&mut self.host_seconds))
            {
                self.verdict.kernel_seconds +=
                    findings.reported_seconds.unwrap_or(seconds.max(findings.device_seconds));
                self.verdict.calls +=
                    u64::from(submitted.is_ok() && !attempt.is_repeat && attempt.fill.aim != Aim::Soiling);
                if let Some(violation) = findings.violation {
                    let fatal = submitted.is_err_and(|fault| fault.fatal);
                    return Err(self.in_setting(Fault { fatal, ..violation.to_fault(self.operands) }, attempt));
                }
                judged.push(Judged::new(attempt.clone(), findings, self.operands));
            }
            submitted?;
        }
        Ok(judged)
    }

    fn submit(&mut self, attempt: &Attempt) -> Result<(), Fault> {
        let scene = Scene {
            operands: self.operands,
            recipe: &attempt.recipe,
            contract: &self.contract,
            digest: attempt.digest,
        };
        let (progress, seconds) = (self.progress, &mut self.host_seconds);
        let may_compile = self.variant.1.compiles && !std::mem::replace(&mut self.has_called, true);
        self.rig.submit(self.case, &scene, attempt.conditions, |call| {
            progress.enter(if may_compile { Phase::FirstCall } else { Phase::Kernel });
            let start = Instant::now();
            let result = call();
            seconds.push(start.elapsed().as_secs_f64());
            progress.enter(Phase::Harness);
            if rounds_to_nearest() {
                result
            } else {
                Err(Fault::plain(Outcome::Wrong, "the call left the rounding mode changed").fatal())
            }
        })
    }

    fn in_setting(&self, mut fault: Fault, attempt: &Attempt) -> Fault {
        if fault.outcome.is_failure() && !fault.detail.contains('\n') {
            fault.detail += &format!(" ({})", self.setting(attempt));
        }
        fault
    }

    /// Such as `fill small, CBLAS, operands ending at a guard page`.
    pub fn setting(&self, attempt: &Attempt) -> String {
        let placement = match attempt.conditions.placement {
            Placement::End => "operands ending at a guard page",
            Placement::Start => "operands starting at a guard page",
            Placement::Aligned => "operands aligned",
            Placement::Offset(_) => "operands off alignment",
        };
        let entry = self.variant.1.entries.get(attempt.conditions.entry).map(|entry| format!("{entry}, "));
        format!("fill {}, {}{placement}", attempt.fill.name, entry.unwrap_or_default())
    }
}
