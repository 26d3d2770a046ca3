//! Functions of each element. Their charges are in roundings of the accumulator.

use super::Array;
use super::steps::{all_finite, special_bound};
use crate::vectorised;

/// `1 / (1 + exp(-x))`, with no overflow on the way.
fn sigmoid(x: f64) -> f64 {
    let small = (-x.abs()).exp();
    if x < 0.0 { small / (1.0 + small) } else { 1.0 / (1.0 + small) }
}

impl Array {
    /// Sets the errors that a function passes on. `spread` gets an input, its bound and the result.
    #[inline(always)]
    fn through(&self, function: impl Fn(f64) -> f64, spread: impl Fn(f64, f64, f64) -> f64) -> Self {
        let mut result = self.mapped(function);
        if self.precision.is_none() || self.bound.is_empty() {
            return result;
        }
        let len = self.len();
        result.bound = vec![0.0; len];
        let (inputs, input_bounds) = (&self.value[..len], &self.bound[..len]);
        let (values, bounds) = (&result.value[..len], &mut result.bound[..len]);
        let is_ordinary = vectorised(
            #[inline(always)]
            || {
                for at in 0..len {
                    bounds[at] =
                        if input_bounds[at] == 0.0 { 0.0 } else { spread(inputs[at], input_bounds[at], values[at]) };
                }
                all_finite(values, bounds) & all_finite(inputs, input_bounds)
            },
        );
        for at in (0..len).filter(|&at| !is_ordinary && input_bounds[at] != 0.0) {
            bounds[at] = special_bound(values[at], bounds[at], &[(inputs[at], input_bounds[at])], false);
        }
        if !self.variance.is_empty() {
            let slope = |at: usize| if input_bounds[at] > 0.0 { bounds[at] / input_bounds[at] } else { 0.0 };
            result.variance = (0..len).map(|at| slope(at).powi(2) * self.variance[at]).collect();
        }
        result
    }

    /// A function that is monotone over each input's error, and accurate to `roundings`.
    pub fn monotone(&self, function: fn(f64) -> f64, roundings: f64) -> Self {
        let result = self.through(function, |input, bound, value| {
            let [below, above] = [input - bound, input + bound].map(|end| (function(end) - value).abs());
            if (below + above).is_nan() { f64::INFINITY } else { below.max(above) }
        });
        if roundings > 0.0 { result.with_charge(self.charge(roundings)) } else { result }
    }

    /// A function whose slope is at most 1, and that does not round.
    pub fn gentle(&self, function: impl Fn(f64) -> f64) -> Self {
        self.through(function, |_, bound, _| bound)
    }

    /// A monotone function with steps, such as a rounding. Near a step, either side will do.
    pub fn stepped(&self, function: impl Fn(f64) -> f64) -> Self {
        let slack = self.precision.map_or(1.0, |precision| precision.slack());
        let spread = |input: f64, bound: f64, value: f64| {
            (function(input + slack * bound) - value).abs().max((function(input - slack * bound) - value).abs()) / slack
        };
        let mut result = self.through(&function, spread);
        if !result.variance.is_empty() {
            result.variance = result.bound.iter().map(|bound| (slack * bound).powi(2)).collect();
        }
        result
    }

    /// A function of two arrays that is monotone in each, and that a kernel rounds only for its output.
    pub fn combined(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let shape = Self::joint_shape(&[&self.shape, &other.shape]);
        let (left, right) = (self.broadcast(&shape), other.broadcast(&shape));
        let mut result =
            self.sibling(shape, left.value.iter().zip(&right.value).map(|(&a, &b)| function(a, b)).collect());
        if self.precision.is_some() && !(left.bound.is_empty() && right.bound.is_empty()) {
            let spread = |at: usize| {
                let [(a, wa), (b, wb)] = [&left, &right].map(|side| (side.value[at], side.bound_at(at)));
                let corners = [(-wa, -wb), (-wa, wb), (wa, -wb), (wa, wb)];
                let gaps = corners.map(|(da, db)| (function(a + da, b + db) - result.value[at]).abs());
                match wa + wb {
                    0.0 => 0.0,
                    reach if (reach + gaps.iter().sum::<f64>()).is_finite() => gaps.into_iter().fold(0.0, f64::max),
                    _ => f64::INFINITY,
                }
            };
            result.bound = (0..result.len()).map(spread).collect();
            result.variance =
                result.bound.iter().filter(|_| self.tracks_variance()).map(|bound| bound * bound).collect();
        }
        result
    }

    /// Adds errors that are not the work of any one step. `extra` broadcasts.
    pub fn widened(self, extra: &Self) -> Self {
        if self.precision.is_none() {
            return self;
        }
        let (extra, mut result) = (extra.broadcast(&self.shape), self.inexact());
        result.variance.resize(if result.tracks_variance() { result.len() } else { 0 }, 0.0);
        for (at, &extra) in extra.value.iter().enumerate().filter(|&(at, _)| result.value[at].is_finite()) {
            result.bound[at] += if extra.is_nan() { f64::INFINITY } else { extra };
            result.variance.get_mut(at).into_iter().for_each(|variance| *variance += extra * extra / 3.0);
        }
        result
    }

    fn has_absolute_functions(&self) -> bool {
        self.precision.is_some_and(|precision| precision.absolute_functions)
    }

    /// Polynomials and hardware units for these functions are often right only to so many decimal places.
    fn with_absolute_error(self, roundings: f64) -> Self {
        match self.precision.filter(|_| self.has_absolute_functions()) {
            Some(precision) => self.widened(&Self::new(Vec::new(), vec![roundings * precision.unit()])),
            None => self,
        }
    }

    pub fn abs(&self) -> Self {
        self.gentle(f64::abs)
    }

    /// Kernels scale the argument by log₂e first, which costs two roundings of it.
    pub fn exp(&self) -> Self {
        self.clone().into_exp()
    }

    pub fn into_exp(self) -> Self {
        let charge = self.charge(4.0);
        let mut result = self.with_roundings(2.0);
        let Self { value: values, bound: bounds, variance: variances, .. } = &mut result;
        for (at, value) in values.iter_mut().enumerate() {
            let input = std::mem::replace(value, value.exp());
            // Up to 1, exp(w) − 1 is at most w + w². Past that, the upper end decides.
            match bounds.get_mut(at) {
                None | Some(0.0) => {}
                Some(bound @ ..=1.0) => *bound *= *value * (1.0 + *bound),
                Some(bound) if bound.is_finite() => *bound = (input + *bound).exp(),
                Some(_) => {}
            }
        }
        variances.iter_mut().zip(&*values).for_each(|(variance, value)| *variance *= value * value);
        // Every approximation gives exactly 1 at zero.
        let exact =
            Vec::from_iter((0..result.bound.len()).filter(|&at| result.value[at] == 1.0 && result.bound[at] < 1e-30));
        let mut result = result.with_charge(charge);
        exact.into_iter().for_each(|at| result.bound[at] = 0.0);
        result
    }

    pub fn ln(&self) -> Self {
        self.monotone(f64::ln, 4.0).with_absolute_error(4.0)
    }

    pub fn sqrt(&self) -> Self {
        // A sum of squares cannot fall below zero, whatever its bound.
        let spread = |input: f64, bound: f64, value: f64| {
            (value - (input - bound).max(0.0).sqrt()).max((input + bound).sqrt() - value)
        };
        self.through(f64::sqrt, spread).with_charge(self.charge(4.0))
    }

    pub fn rsqrt(&self) -> Self {
        self.monotone(|x| 1.0 / x.sqrt(), 4.0)
    }

    pub fn erf(&self) -> Self {
        self.monotone(libm::erf, 16.0).with_absolute_error(4.0)
    }

    pub fn tanh(&self) -> Self {
        self.monotone(f64::tanh, 16.0).with_absolute_error(4.0)
    }

    /// An exponential, a sum and a reciprocal.
    pub fn sigmoid(&self) -> Self {
        self.charged(2.0).monotone(sigmoid, 9.0).with_absolute_error(4.0)
    }

    /// A sine or a cosine. The quick ways to reduce the argument cost two roundings of it.
    pub fn wave(&self, function: fn(f64) -> f64) -> Self {
        let argument = if self.has_absolute_functions() { self.charged(2.0) } else { self.clone() };
        argument.gentle(function).with_charge(self.charge(4.0)).with_absolute_error(4.0)
    }

    pub fn exp_m1(&self) -> Self {
        self.charged(2.0).monotone(f64::exp_m1, 8.0).with_absolute_error(4.0)
    }

    pub fn ln_1p(&self) -> Self {
        self.monotone(f64::ln_1p, 8.0).with_absolute_error(4.0)
    }

    /// Kernels take `exp(y·ln x)`, whose argument is off by a logarithm's error, a product's and two more.
    pub fn pow(&self, exponent: &Self) -> Self {
        let result = self.combined(exponent, f64::powf);
        let Some(precision) = self.precision else { return result };
        let spread =
            |value: f64| if value == 0.0 { 0.0 } else { 7.0 * precision.unit() * (value * value.abs().ln()).abs() };
        let extra = result.mapped(spread);
        result.widened(&extra).with_charge(self.charge(4.0))
    }
}
