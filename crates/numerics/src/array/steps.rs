//! Arithmetic on each element, and what its roundings are charged.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::layout::{TILE, Tiles};
use super::{Array, Precision};
use crate::format::{Float, pow2};
use crate::vectorised;

/// What one step adds to the error.
#[derive(Clone, Copy)]
pub(super) struct Charge {
    relative: f64,
    /// Below this, a result may be flushed to zero.
    least_normal: f64,
}

impl Charge {
    const NONE: Self = Self { relative: 0.0, least_normal: 0.0 };

    fn of_format(format: Float) -> Self {
        Self { relative: pow2(-(format.precision as i32)), least_normal: format.min_normal() }
    }

    #[inline(always)]
    pub fn bound(self, value: f64, inherited: f64) -> f64 {
        let reach = value.abs() + inherited;
        inherited + self.relative * reach + if reach < self.least_normal { reach } else { self.least_normal }
    }

    /// A rounding error is about uniform, so its variance is a third of its bound's square.
    pub fn variance(self, value: f64) -> f64 {
        let flushed = if value.abs() < self.least_normal { value * value } else { 0.0 };
        (self.relative * value).powi(2) / 3.0 + flushed
    }
}

/// Whether every value and every bound is finite.
#[inline(always)]
pub(super) fn all_finite(values: &[f64], bounds: &[f64]) -> bool {
    let mut odd = false;
    for (value, bound) in values.iter().zip(bounds) {
        odd |= !(value + bound).is_finite();
    }
    !odd
}

/// The bound of a step at which something is not finite. Each input is a value and its bound.
pub(super) fn special_bound(result: f64, bound: f64, inputs: &[(f64, f64)], needs_signs: bool) -> f64 {
    let is_known = if inputs.iter().any(|input| !input.1.is_finite()) {
        false
    } else if result.is_nan() {
        // What a rewritten formula makes of ∞ − ∞ or 0·∞ is its own affair.
        inputs.iter().any(|input| input.0.is_nan())
    } else if result.is_finite() && bound.is_finite() {
        return bound;
    } else if inputs.iter().any(|input| input.0.is_infinite()) {
        !needs_signs || inputs.iter().all(|&(value, bound)| 4.0 * bound <= value.abs())
    } else {
        result.is_infinite() && inputs.iter().all(|input| input.1 == 0.0)
    };
    if is_known { 0.0 } else { f64::INFINITY }
}

impl Array {
    /// A step that is accurate to `roundings` of the accumulator, and may then be narrowed.
    pub(super) fn charge(&self, roundings: f64) -> Charge {
        let Some(precision) = self.precision.filter(|_| roundings > 0.0) else { return Charge::NONE };
        let narrowed = precision.intermediate.map_or(Charge::NONE, Charge::of_format);
        Charge {
            relative: roundings * precision.unit() + narrowed.relative,
            least_normal: precision.accumulator.range().min_normal().max(narrowed.least_normal),
        }
    }

    pub(super) fn with_charge(self, charge: Charge) -> Self {
        if self.precision.is_none() {
            return self;
        }
        let mut charged = self.inexact();
        let Self { value, bound, .. } = &mut charged;
        vectorised(
            #[inline(always)]
            move || {
                for (&value, bound) in value.iter().zip(bound) {
                    *bound = if value.is_finite() { charge.bound(value, *bound) } else { *bound };
                }
            },
        );
        if charged.tracks_variance() {
            charged.variance.resize(charged.len(), 0.0);
            charged.variance.iter_mut().zip(&charged.value).for_each(|(sum, &value)| *sum += charge.variance(value));
        }
        charged
    }

    /// Allows for this many more roundings, such as those of folding a scale into the input.
    pub fn charged(&self, roundings: f64) -> Self {
        self.clone().with_roundings(roundings)
    }

    pub fn with_roundings(self, roundings: f64) -> Self {
        let precision = self.precision.map(|precision| Precision { intermediate: None, ..precision });
        self.with_charge(Self { precision, ..Self::default() }.charge(roundings))
    }

    /// Allows for a rounding to `format`.
    pub fn narrowed(self, format: Float) -> Self {
        self.with_charge(Charge::of_format(format))
    }

    /// Leaves unchecked what comes near overflow, for an intermediate that kernels form in different ways.
    pub fn guarded(self) -> Self {
        let Some(precision) = self.precision else { return self };
        let most = precision.intermediate.unwrap_or(precision.accumulator.range()).max() / 8.0;
        let too_large = self.mapped(|value| f64::from(value.abs() > most));
        self.unchecked_where(&too_large)
    }

    /// A function of the values alone, for masks and for what is exact by construction.
    pub fn mapped(&self, function: impl Fn(f64) -> f64) -> Self {
        self.sibling(self.shape.clone(), self.value.iter().map(|&value| function(value)).collect())
    }

    /// Works in place. `inherit` gets both inputs, their bounds and the result; `slopes` gets both inputs.
    #[inline(always)]
    fn arithmetic(
        self,
        other: &Self,
        (roundings, needs_signs): (f64, bool),
        operate: impl Fn(f64, f64) -> f64,
        inherit: impl Fn([f64; 2], [f64; 2], f64) -> f64,
        slopes: fn(f64, f64) -> [f64; 2],
    ) -> Self {
        let (shape, precision) = (Self::joint_shape(&[&self.shape, &other.shape]), self.precision.or(other.precision));
        let own = if self.shape == shape { self } else { self.broadcast(&shape).into_owned() };
        let mut result = Self { precision, ..own }.inexact();
        let charge = result.charge(roundings);
        if result.tracks_variance() {
            let other = other.broadcast(&shape);
            let (va, vb) = (result.variances(), other.variances());
            let variance = |(at, (&a, &b)): (usize, (&f64, &f64))| {
                let [da, db] = slopes(a, b);
                da * da * va[at] + db * db * vb[at] + charge.variance(operate(a, b))
            };
            result.variance = result.value.iter().zip(&other.value).enumerate().map(variance).collect();
        }
        let (other, mut new) = (Tiles::new(other, &shape), [[0.0; TILE]; 2]);
        let Self { value: values, bound: bounds, .. } = &mut result;
        vectorised(
            #[inline(always)]
            || {
                other.for_each(
                    #[inline(always)]
                    |first, b, wb| {
                        let len = b.len();
                        let (a, wb) = (&mut values[first..][..len], &wb[..len]);
                        if precision.is_none() {
                            for at in 0..len {
                                a[at] = operate(a[at], b[at]);
                            }
                            return;
                        }
                        let (wa, [values, bounds]) =
                            (&mut bounds[first..][..len], new.each_mut().map(|tile| &mut tile[..len]));
                        for at in 0..len {
                            values[at] = operate(a[at], b[at]);
                            bounds[at] =
                                charge.bound(values[at], inherit([a[at], b[at]], [wa[at], wb[at]], values[at]));
                        }
                        for at in 0..if all_finite(values, bounds) { 0 } else { len } {
                            bounds[at] =
                                special_bound(values[at], bounds[at], &[(a[at], wa[at]), (b[at], wb[at])], needs_signs);
                        }
                        a.copy_from_slice(values);
                        wa.copy_from_slice(bounds);
                    },
                );
            },
        );
        result
    }

    fn sum_with(self, other: &Self, sign: f64) -> Self {
        self.arithmetic(other, (1.0, false), move |a, b| a + sign * b, |_, [wa, wb], _| wa + wb, |_, _| [1.0; 2])
    }

    fn plus(self, other: &Self) -> Self {
        self.sum_with(other, 1.0)
    }

    fn minus(self, other: &Self) -> Self {
        self.sum_with(other, -1.0)
    }

    fn times(self, other: &Self) -> Self {
        let inherit = |[a, b]: [f64; 2], [wa, wb]: [f64; 2], _| a.abs() * wb + b.abs() * wa + wa * wb;
        self.arithmetic(other, (1.0, true), |a, b| a * b, inherit, |a, b| [b, a])
    }

    /// It is charged as an approximate reciprocal and a product.
    fn over(self, other: &Self) -> Self {
        let inherit = |[_, b]: [f64; 2], [wa, wb]: [f64; 2], quotient: f64| {
            if b.abs() > 2.0 * wb { (wa + quotient.abs() * wb) / (b.abs() - wb) } else { f64::INFINITY }
        };
        self.arithmetic(other, (5.0, true), |a, b| a / b, inherit, |a, b| [1.0 / b, a / b / b])
    }

    pub fn squared(&self) -> Self {
        let inherit = |[a, _]: [f64; 2], [wa, _]: [f64; 2], _| (2.0 * a.abs() + wa) * wa;
        self.clone().arithmetic(self, (1.0, false), |a, _| a * a, inherit, |a, _| [2.0 * a, 0.0])
    }

    /// `then` where `test` holds of these values, and `otherwise` where it does not. Where their error
    /// leaves that open, either will do. A NaN among these values gets through.
    pub fn choose(&self, test: impl Fn(f64) -> bool, then: &Self, otherwise: &Self) -> Self {
        let shape = Self::joint_shape(&[&self.shape, &then.shape, &otherwise.shape]);
        let (tested, sides) = (self.broadcast(&shape), [otherwise.broadcast(&shape), then.broadcast(&shape)]);
        let precision = then.precision.or(otherwise.precision).or(self.precision);
        let pick = |[otherwise, then]: [&[f64]; 2], for_nan: f64| -> Vec<f64> {
            let sides = tested.value.iter().zip(then.iter().zip(otherwise));
            sides
                .map(|(&tested, (&then, &otherwise))| {
                    if tested.is_nan() {
                        for_nan
                    } else if test(tested) {
                        then
                    } else {
                        otherwise
                    }
                })
                .collect()
        };
        let mut result = Self { precision, ..Self::new(shape, pick([&sides[0].value, &sides[1].value], f64::NAN)) };
        let Some(precision) = precision else { return result };
        result.bound = pick([&sides[0].bounds(), &sides[1].bounds()], 0.0);
        if precision.tracks_variance {
            result.variance = pick([&sides[0].variances(), &sides[1].variances()], 0.0);
        }
        for (at, &value) in tested.value.iter().enumerate() {
            let reach = precision.slack() * tested.bound_at(at);
            if reach.is_infinite() {
                result.bound[at] = f64::INFINITY;
            } else if reach > 0.0 && test(value - reach) != test(value + reach) {
                result.admit(at, &sides[usize::from(!test(value))], precision.slack());
            }
        }
        result
    }

    /// These values, where a kernel may as well come to `other`'s.
    pub fn or(self, other: &Self) -> Self {
        if self.precision.is_none() {
            return self;
        }
        let (other, mut result) = (other.broadcast(&self.shape), self.inexact());
        (0..result.len()).for_each(|at| result.admit(at, &other, 1.0));
        result
    }

    /// Widens one bound so that, times `slack`, it takes in `other`'s element.
    fn admit(&mut self, at: usize, other: &Self, slack: f64) {
        let (own, theirs) = (self.value[at], other.value[at]);
        let gap = if own == theirs || (own.is_nan() && theirs.is_nan()) { 0.0 } else { (own - theirs).abs() };
        let reach = gap / slack + other.bound_at(at);
        self.bound[at] = if reach.is_nan() { f64::INFINITY } else { self.bound[at].max(reach) };
        if self.tracks_variance() {
            self.variance.resize(self.len(), 0.0);
            self.variance[at] += gap * gap + other.variance.get(at).unwrap_or(&0.0);
        }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $step:ident,)*) => {$(
        operators!(@for $operator $method $step Array, std::convert::identity);
        operators!(@for $operator $method $step &Array, Array::clone);
    )*};
    (@for $operator:ident $method:ident $step:ident $array:ty, $own:path) => {
        impl $operator<&Array> for $array {
            type Output = Array;
            fn $method(self, other: &Array) -> Array { $own(self).$step(other) }
        }
        impl $operator<Array> for $array {
            type Output = Array;
            fn $method(self, other: Array) -> Array { $own(self).$step(&other) }
        }
        impl $operator<f64> for $array {
            type Output = Array;
            fn $method(self, other: f64) -> Array {
                let other = self.constant(other);
                $own(self).$step(&other)
            }
        }
        impl $operator<$array> for f64 {
            type Output = Array;
            fn $method(self, other: $array) -> Array { other.constant(self).$step(&other) }
        }
    };
}

operators!(Add add plus, Sub sub minus, Mul mul times, Div div over,);

impl Neg for Array {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.value.iter_mut().for_each(|value| *value = -*value);
        self
    }
}
