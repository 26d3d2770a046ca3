//! The verdict on one call, and its evidence in words.

use kernelproof_backends::memory::{Findings, Mismatch};
use kernelproof_numerics::DType;
use kernelproof_ops::{Operand, Recipe, Sample, Scalar, WrongElement};

use super::trial::{Attempt, Trial};
use crate::worker::Capture;

/// An output element outside its allowed range.
struct Miss {
    operand: usize,
    index: Vec<usize>,
    actual: Scalar,
    low: Scalar,
    high: Scalar,
}

impl Miss {
    fn new(mismatch: &Mismatch, recipe: &Recipe, operands: &[Operand]) -> Self {
        let operand = &operands[mismatch.operand];
        let index = operand.index_at(mismatch.offset).expect("a mismatch is an element");
        let expected = recipe.after[mismatch.operand].as_ref().expect("a mismatch has an expectation");
        let [re, im] = mismatch.bits.map(|bits| operand.dtype.format().decode(bits));
        let position = expected.low.position(&index);
        Self {
            operand: mismatch.operand,
            index,
            actual: Scalar::new(re, if operand.dtype.is_complex() { im } else { 0.0 }),
            low: expected.low.pool.value(position),
            high: expected.high.as_ref().unwrap_or(&expected.low.pool).value(position),
        }
    }

    /// How far outside its range the element lies; infinitely far if only one of them is a number.
    fn distance(&self) -> f64 {
        let lane = |actual: f64, low: f64, high: f64| match [actual, low, high].iter().all(|x| x.is_finite()) {
            true => (low - actual).max(actual - high),
            false => f64::INFINITY,
        };
        lane(self.actual.re, self.low.re, self.high.re).max(lane(self.actual.im, self.low.im, self.high.im))
    }
}

pub struct Judged {
    pub attempt: Attempt,
    findings: Findings,
    /// The worst first.
    misses: Vec<Miss>,
    /// Of the samples' errors, in units of what a right kernel typically has at most.
    rms: f64,
    /// What the recipe's audit found wrong, or else measured.
    audit: Result<Option<f64>, String>,
}

/// The shortest text that reads back as the same value of `dtype`.
fn number(value: Scalar, dtype: DType) -> String {
    let real =
        |x: f64| match (dtype.format().bytes() < 8 && !dtype.is_integer(), x == 0.0 || (1e-5..1e16).contains(&x.abs()))
        {
            (true, true) => format!("{}", x as f32 + 0.0),
            (true, false) => format!("{:e}", x as f32),
            (false, true) => format!("{}", x + 0.0),
            (false, false) => format!("{x:e}"),
        };
    if dtype.is_complex() { format!("({}, {})", real(value.re), real(value.im)) } else { real(value.re) }
}

impl Judged {
    pub fn new(attempt: Attempt, findings: Findings, operands: &[Operand]) -> Self {
        let recipe = &attempt.recipe;
        let mut misses: Vec<_> =
            findings.examples.iter().map(|mismatch| Miss::new(mismatch, recipe, operands)).collect();
        misses.sort_by_key(|miss| miss.distance() < recipe.gross_error);
        let square =
            |(sample, actual): (&Sample, &f64)| (actual - sample.value - sample.residual).powi(2) / sample.variance;
        let squares = recipe.samples.iter().zip(&findings.samples).map(square);
        let rms = (squares.sum::<f64>() / recipe.samples.len().max(1) as f64).sqrt();
        let audit = recipe.audit.as_ref().map_or(Ok(None), |audit| audit.audit(&findings.samples));
        Self { attempt, findings, misses, rms, audit }
    }

    pub fn failed(&self) -> bool {
        self.findings.wrong > 0 || self.rms > Recipe::MAX_RMS || self.audit.is_err()
    }

    pub fn worst_ulps(&self) -> Option<f64> {
        self.audit.as_ref().ok().copied().flatten()
    }

    pub fn excuse(&mut self) {
        (self.findings.wrong, self.rms) = (0, 0.0);
        self.misses.clear();
    }

    /// Whether it failed by more than any lack of precision explains.
    pub fn is_gross(&self) -> bool {
        let gross = self.attempt.recipe.gross_error;
        gross.is_finite() && (self.audit.is_err() || self.misses.first().is_some_and(|miss| miss.distance() >= gross))
    }

    pub fn into_capture(self) -> Capture {
        Capture { digest: self.findings.digest, samples: self.findings.samples }
    }

    pub fn digest(&self) -> u64 {
        self.findings.digest
    }

    pub fn wrong_elements(&self) -> impl Iterator<Item = WrongElement<'_>> {
        let recipe = &*self.attempt.recipe;
        self.misses.iter().map(move |miss| WrongElement {
            recipe,
            operand: miss.operand,
            index: miss.index.clone(),
            actual: miss.actual,
        })
    }

    pub fn symptom(&self) -> &'static str {
        match self.misses.first() {
            Some(miss) if miss.actual.is_nan() && miss.low.is_finite() => "NaN where a number must be",
            Some(miss) if !miss.low.is_finite() => "NaN or infinity lost",
            _ => "wrong values",
        }
    }

    pub fn describe(&self, trial: &Trial, explanation: Option<String>) -> String {
        let setting = trial.setting(&self.attempt);
        let Some(miss) = self.misses.first() else {
            if let Err(problem) = &self.audit {
                return format!("{problem} ({setting})");
            }
            let (count, rms, limit) = (self.findings.samples.len(), self.rms, Recipe::MAX_RMS);
            return format!(
                "over {count} results the typical error is {rms:.1} times what the contract gives, and may be {limit} ({setting})"
            );
        };
        let operand = &trial.operands[miss.operand];
        let [actual, low, high] = [miss.actual, miss.low, miss.high].map(|value| number(value, operand.dtype));
        let is_bitwise = self.attempt.recipe.bitwise;
        let [actual, low, high] = [(actual, miss.actual), (low, miss.low), (high, miss.high)].map(|(text, value)| {
            if is_bitwise && value.re.to_bits() == (-0f64).to_bits() { "-0".into() } else { text }
        });
        let wanted = match low == high {
            true if is_bitwise => format!("{low}, bit for bit"),
            true => format!("exactly {low}"),
            false if miss.low.is_finite() => format!("from {low} to {high}"),
            false => format!("{low} or {high}"),
        };
        let mut text = format!("{} is {actual}, and must be {wanted}", operand.element_name(&miss.index));
        if let Some(explanation) = explanation {
            text += &format!(": {explanation}");
        } else if miss.actual.is_nan()
            && !self.attempt.recipe.before[miss.operand].value(&miss.index).is_finite()
            && miss.low.is_finite()
        {
            text += ": it was not written, or something that must go unread was used";
        }
        let outputs = trial.operands.iter().filter(|operand| operand.is_output());
        let (wrong, all) = (self.findings.wrong, outputs.map(Operand::len).sum::<usize>());
        if wrong > 1 {
            text += &format!("; {wrong} of {all} elements are wrong");
            let range = |&[first, last]: &[usize; 2]| {
                if first == last { first.to_string() } else { format!("{first}..{last}") }
            };
            if self.findings.extent.iter().zip(&operand.shape).any(|(&ends, size)| ends != [0, size - 1]) {
                text += &format!(
                    ", all within {}[{}]",
                    operand.name,
                    self.findings.extent.iter().map(range).collect::<Vec<_>>().join(",")
                );
            }
        }
        let remedy = if miss.low.is_nan() && !miss.actual.is_nan() {
            "\nif NaN need not get through, declare the contract `finite_only`"
        } else {
            ""
        };
        format!("{text} ({setting}){remedy}")
    }
}
