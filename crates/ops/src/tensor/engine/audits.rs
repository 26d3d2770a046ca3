//! Judgements that a range for each element cannot express.

use kernelproof_numerics::Array;

use super::pooling::repeated;
use crate::operand::Operand;
use crate::recipe::Audit;

/// Positions must be distinct and hold the best values, but any of several equal ones will do.
#[derive(Debug)]
pub struct Ties {
    pub positions: Operand,
    /// The size and the period of each axis of the positions' form.
    pub axes: Vec<(usize, usize)>,
    pub along: usize,
    /// The distinct inputs and best values.
    pub input: Array,
    pub best: Array,
}

impl Audit for Ties {
    fn audit(&self, samples: &[f64]) -> Result<Option<f64>, String> {
        let after = |axes: &[(usize, usize)], field: fn(&(usize, usize)) -> usize| {
            axes[self.along + 1..].iter().map(field).product::<usize>()
        };
        let (step, inner) = (after(&self.axes, |axis| axis.0), after(&self.axes, |axis| axis.1));
        let (count, len) = (self.axes[self.along].0, self.input.shape[self.along]);
        let name = |number| {
            self.positions.element_name(&self.positions.index_at(self.positions.nth_offset(number)).unwrap_or_default())
        };
        // The row in which each position was last seen.
        let mut seen = vec![usize::MAX; len];
        for first in (0..samples.len()).filter(|number| (number / step).is_multiple_of(count)) {
            for number in (first..).step_by(step).take(count) {
                let (distinct, position) = (repeated(number, &self.axes), samples[number]);
                if !self.best.bound_at(distinct).is_finite() {
                    continue;
                } else if !(0.0..len as f64).contains(&position) {
                    return Err(format!("{} is {position}, and must be below {len}", name(number)));
                }
                let found =
                    self.input.value[(distinct / inner / count * len + position as usize) * inner + distinct % inner];
                let best = self.best.value[distinct];
                if found != best && !(found.is_nan() && best.is_nan()) {
                    return Err(format!(
                        "{} is {position}, where the input is {found}, and must point at {best}",
                        name(number)
                    ));
                } else if std::mem::replace(&mut seen[position as usize], first) == first {
                    return Err(format!("{} is {position}, which its row holds already", name(number)));
                }
            }
        }
        Ok(None)
    }
}

/// Measures the worst error. Each sample has a true value and the size of its last place.
#[derive(Debug)]
pub struct Ulps(pub Vec<(f64, f64)>);

impl Audit for Ulps {
    fn audit(&self, samples: &[f64]) -> Result<Option<f64>, String> {
        let errors = self.0.iter().zip(samples).map(|((value, ulp), actual)| (actual - value).abs() / ulp);
        Ok(Some(errors.filter(|error| error.is_finite()).fold(0.0, f64::max)))
    }
}
