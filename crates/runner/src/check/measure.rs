//! Measuring the contract that a kernel really keeps, with sums made to show one thing each.
//!
//! Large terms cancel, so that the output format hides nothing. Each sum is tried with its terms in
//! every order, since any one order may happen to add the large terms first.

use kernelproof_backends::Fault;
use kernelproof_numerics::{Float, exponent, pow2};
use kernelproof_ops::{ContractPatch, DotProduct};
use serde::{Deserialize, Serialize};

use super::trial::Trial;

const MAX_BLOCK: usize = 64;
const REPEATS: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    /// What the experiments could tell.
    pub contract: ContractPatch,
    /// The number of products that are added in one step, where that shows.
    pub block: Option<usize>,
    /// A narrower type that the kernel behaves like, in words.
    pub likeness: Option<String>,
}

struct Lab<'a, 'b> {
    trial: &'a mut Trial<'b>,
    dot: DotProduct,
    /// The exponent of the small terms, low enough to leave the inputs' range to the large ones.
    low: i32,
}

/// The greatest of `1..=most` for which `holds`, which holds for all below it too; else 0.
fn greatest(most: u32, mut holds: impl FnMut(u32) -> Result<bool, Fault>) -> Result<u32, Fault> {
    let (mut good, mut bad) = (0, most + 1);
    while good + 1 < bad {
        let middle = good.midpoint(bad);
        *if holds(middle)? { &mut good } else { &mut bad } = middle;
    }
    Ok(good)
}

impl<'a, 'b> Lab<'a, 'b> {
    fn new(trial: &'a mut Trial<'b>) -> Option<Self> {
        let dot = trial.fills.dot_product()?;
        let [left, right] = dot.inputs;
        let low = (exponent(left.max()) + exponent(right.max()) - 30).min(0);
        Some(Self {
            trial,
            dot,
            low: low.max(left.min_exponent + right.min_exponent + 2).max(dot.output.min_exponent + 2).min(0),
        })
    }

    /// Two factors whose product is `significand * 2^power`.
    fn factors(&self, significand: f64, power: i32) -> [f64; 2] {
        let [left, right] = self.dot.inputs;
        let least = left.min_exponent.max(power - exponent(right.max()));
        let first = (power / 2).min(exponent(left.max())).min(power - right.min_exponent).max(least);
        [significand * pow2(first), pow2(power - first)]
    }

    /// The most bits by which a large term can exceed a small one.
    fn reach(&self) -> u32 {
        (self.dot.inputs.iter().map(|format| exponent(format.max())).sum::<i32>() - self.low).min(60) as u32
    }

    /// The sum as the kernel gives it at a few places, in units of `unit`.
    fn sum(&mut self, terms: &[(usize, [f64; 2])], unit: f64) -> Result<Vec<f64>, Fault> {
        let recipe = self.trial.fills.sum_of(terms).expect("an op with a dot product makes sums");
        Ok(self.trial.observe(recipe)?.samples.iter().map(|sample| sample / self.dot.scale / unit).collect())
    }

    /// `large + small - large` in every order, spread over the whole sum, in units of 2^low.
    fn absorb(&mut self, small: f64, gap: u32, sign: f64) -> Result<Vec<f64>, Fault> {
        let (places, large) = ([0, self.dot.terms / 2, self.dot.terms - 1], self.low + gap as i32);
        let terms = [self.factors(sign, large), self.factors(sign * small, self.low), self.factors(-sign, large)];
        let mut sums = Vec::new();
        for turn in 0..3 {
            sums.extend(
                self.sum(&[0, 1, 2].map(|term| (places[(term + turn) % 3], terms[term])), sign * pow2(self.low))?,
            );
        }
        Ok(sums)
    }

    fn accumulator_bits(&mut self) -> Result<Option<u32>, Fault> {
        if self.dot.terms < 3 {
            return Ok(None);
        }
        let gap = greatest(self.reach().min(52), |gap| Ok(all_near(&self.absorb(1.0, gap, 1.0)?, 1.0)))?;
        Ok(Some(gap + 1))
    }

    /// Three quarters of the last place round up, unless they are cut off.
    fn truncates(&mut self, bits: u32) -> Result<bool, Fault> {
        let mut sums = [self.absorb(1.5, bits, 1.0)?, self.absorb(1.5, bits, -1.0)?].concat();
        // Split sums may round where they meet, so the first terms are also tried side by side.
        let (large, small) = (self.factors(1.0, self.low + bits as i32), self.factors(1.5, self.low));
        sums.extend(self.sum(&[(0, large), (1, small), (self.dot.terms - 1, [-large[0], large[1]])], pow2(self.low))?);
        Ok(sums.iter().any(|&sum| sum < 1.25))
    }

    /// `(1 + 2^-j) - 1` keeps its last bit only if the inputs do.
    fn input_bits(&mut self) -> Result<u32, Fault> {
        let mut least = u32::MAX;
        for side in 0..2 {
            let fraction = greatest(self.dot.inputs[side].precision - 1, |bits| {
                let (last_place, mut factors) = (pow2(-(bits as i32)), [1.0; 2]);
                factors[side] += last_place;
                if self.dot.terms == 1 {
                    let sums = self.sum(&[(0, factors)], 1.0)?;
                    return Ok(bits >= self.dot.output.precision
                        || sums.iter().all(|sum| (sum - 1.0 - last_place).abs() < last_place / 2.0));
                }
                // Either term may be the one in a kernel's tail.
                let last = self.dot.terms - 1;
                let sums = [
                    self.sum(&[(0, factors), (last, [1.0, -1.0])], last_place)?,
                    self.sum(&[(last, factors), (0, [1.0, -1.0])], last_place)?,
                ];
                Ok(all_near(&sums.concat(), 1.0))
            })?;
            least = least.min(fraction + 1);
        }
        Ok(least)
    }

    /// The bits of a result that are right: one less than are kept, if the rest are cut off.
    fn output_bits(&mut self, accumulator_bits: u32) -> Result<u32, Fault> {
        let (precision, reach, low) = (self.dot.output.precision, self.reach(), self.low);
        let mut excess = |small: f64, gap: u32| {
            let terms = [(0, self.factors(1.0, low + gap as i32)), (1, self.factors(small, low))];
            Ok::<_, Fault>(self.sum(&terms, pow2(low))?.iter().map(|sum| sum - pow2(gap as i32)).collect::<Vec<_>>())
        };
        let most = precision.min(accumulator_bits).min(reach + 1);
        let kept = 1 + greatest(most - 1, |gap| Ok(all_near(&excess(1.0, gap)?, 1.0)))?;
        if kept >= accumulator_bits || kept > reach {
            return Ok(precision);
        }
        Ok(kept - u32::from(!all_near(&excess(1.5, kept)?, 2.0)))
    }

    /// A term far below two that cancel is lost while it shares their block, and kept after it.
    fn block(&mut self, accumulator_bits: u32) -> Result<Option<usize>, Fault> {
        let gap = accumulator_bits + 6;
        let mut kept = Vec::new();
        for place in (2..self.dot.terms.min(2 * MAX_BLOCK)).filter(|_| gap <= 60) {
            let large = self.low + gap.min(self.reach()) as i32;
            let terms =
                [(0, self.factors(1.0, large)), (1, self.factors(-1.0, large)), (place, self.factors(1.0, self.low))];
            kept.push(all_near(&self.sum(&terms, pow2(self.low))?, 1.0));
        }
        let lost = kept.iter().take_while(|&&kept| !kept).count();
        Ok((lost > 0 && lost + 2 <= MAX_BLOCK && kept[lost..].iter().all(|&kept| kept)).then_some(lost + 2))
    }

    fn flushes_subnormals(&mut self) -> Result<bool, Fault> {
        let (inputs, output) = (self.dot.inputs, self.dot.output);
        let mut products: Vec<[f64; 2]> = Vec::new();
        for side in 0..2 {
            let mut factors = [pow2(exponent(inputs[1 - side].max()).min(100)); 2];
            factors[side] = inputs[side].min_normal() / 2.0;
            products.push(factors);
        }
        if output.min_exponent > inputs[0].min_exponent + inputs[1].min_exponent {
            products.push(self.factors(1.0, output.min_exponent - 1));
        }
        let mut flushes = false;
        for factors in products {
            flushes |= !all_near(&self.sum(&[(0, factors)], factors[0] * factors[1])?, 1.0);
        }
        Ok(flushes)
    }

    /// Of the two common formats with 11 bits, the one whose range the kernel has.
    fn eleven_bit_format(&mut self) -> Result<&'static str, Fault> {
        let large = pow2(exponent(Float::F16.max()) + 2);
        let overflows = self.dot.inputs[0].max() > large && !all_near(&self.sum(&[(0, [large, 1.0])], large)?, 1.0);
        Ok(if overflows { "f16" } else { "tf32" })
    }

    fn likeness(&self, input_bits: u32, accumulator_bits: Option<u32>, eleven: &'static str) -> Option<String> {
        let (dtype, contract) = (self.trial.case.dtype(), &self.trial.contract);
        let stored_bits = self.dot.inputs.iter().map(|format| format.precision).min()?;
        let named = |bits: u32, eleven: &'static str| {
            [(Float::F32, "f32"), (Float::F16, eleven), (Float::BF16, "bf16")]
                .into_iter()
                .find(|known| known.0.precision == bits)
                .map(|known| known.1)
        };
        let narrow_inputs =
            input_bits < contract.input_bits.min(stored_bits) && accumulator_bits.is_none_or(|bits| bits > input_bits);
        match accumulator_bits {
            _ if narrow_inputs => {
                let like = named(input_bits, eleven).map(|like| format!("{dtype} behaves like {like}: "));
                let what = if accumulator_bits.is_some() { "inputs" } else { "inputs or products" };
                Some(format!(
                    "{}{what} keep {input_bits} of their {stored_bits} bits (contract: input_bits: {input_bits})",
                    like.unwrap_or_default()
                ))
            }
            Some(bits) if bits < contract.accumulator().bits => {
                let like = named(bits, "f16").map(|like| format!(", like {like},")).unwrap_or_default();
                Some(format!(
                    "sums keep {bits} bits{like} of the {} promised (contract: accumulator_bits: {bits})",
                    contract.accumulator().bits
                ))
            }
            _ => None,
        }
    }
}

fn all_near(sums: &[f64], wanted: f64) -> bool {
    sums.iter().all(|sum| (sum - wanted).abs() < 0.25)
}

/// Whether the kernel adds in a 16-bit format, and the sums are so deep that even small integers
/// outgrow it. Structural fills then fail for lack of precision alone.
pub fn sums_outgrow_accumulator(trial: &mut Trial) -> Result<bool, Fault> {
    // Below this, partial sums stay more than ten deviations short of 2^8.
    const DEEP: usize = 1024;
    let promised = trial.contract.accumulator().bits;
    let Some(mut lab) = Lab::new(trial).filter(|lab| lab.dot.terms > DEEP) else { return Ok(false) };
    let narrow = Float::BF16.precision..=Float::F16.precision;
    Ok(lab.accumulator_bits()?.is_some_and(|bits| narrow.contains(&bits) && bits < promised))
}

/// What narrower arithmetic the kernel has on the present case, if the experiments show any.
pub fn explain_imprecision(trial: &mut Trial) -> Result<Option<String>, Fault> {
    let Some(mut lab) = Lab::new(trial) else { return Ok(None) };
    let (input_bits, accumulator_bits) = (lab.input_bits()?, lab.accumulator_bits()?);
    let eleven = lab.eleven_bit_format()?;
    let likeness = lab.likeness(input_bits, accumulator_bits, eleven);
    let rounding_bits = accumulator_bits.filter(|&bits| {
        likeness.is_none() && !lab.trial.contract.truncates && bits == lab.trial.contract.accumulator().bits
    });
    match rounding_bits {
        Some(bits) if lab.truncates(bits)? => {
            Ok(Some("sums are truncated, not rounded (contract: truncates: true)".into()))
        }
        _ => Ok(likeness),
    }
}

pub fn measure(trial: &mut Trial) -> Result<Measured, Fault> {
    let mut measured = Measured::default();
    let first = trial.capture()?.digest;
    let mut repeats = true;
    for _ in 1..REPEATS {
        repeats &= trial.capture()?.digest == first;
    }
    measured.contract.deterministic = Some(repeats);
    let Some(mut lab) = Lab::new(trial) else { return Ok(measured) };
    let (input_bits, accumulator_bits) = (lab.input_bits()?, lab.accumulator_bits()?);
    let eleven = lab.eleven_bit_format()?;
    measured.likeness = lab.likeness(input_bits, accumulator_bits, eleven);
    let contract = &mut measured.contract;
    (contract.input_bits, contract.accumulator_bits) = (Some(input_bits), accumulator_bits);
    contract.flushes_subnormals = Some(lab.flushes_subnormals()?);
    if let Some(bits) = accumulator_bits {
        contract.truncates = Some(bits <= lab.reach() && lab.truncates(bits)?);
        contract.output_bits = Some(lab.output_bits(bits)?);
        measured.block = lab.block(bits)?;
    }
    Ok(measured)
}
