//! The formulas of the functions of one tensor, and their slopes.
//!
//! Each is written as kernels compute it, so that the cancellation they share is within the bound.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use kernelproof_numerics::Array;

use super::unary::Unary;
use crate::case::Case;
use crate::param::{Kind, Param};
use crate::tensor::TensorOp;
use crate::tensor::engine::params::real;

pub fn ops() -> Vec<TensorOp> {
    UNARY.into_iter().flat_map(Unary::ops).collect()
}

const HARDTANH: [Param; 2] =
    [real("min_val", "the lower limit; -1", |_| (-1.0).into()), real("max_val", "the upper limit; 1", |_| 1.0.into())];
const SOFTPLUS: [Param; 2] = [
    real("beta", "its sharpness; 1", |_| 1.0.into()),
    real("threshold", "past which beta * input is taken as it is; 20", |_| 20.0.into()),
];
const AFFINE: [Param; 2] =
    [real("alpha", "the factor; 1", |_| 1.0.into()), real("beta", "the addend; 0", |_| 0.0.into())];
const NEGATIVE_SLOPE: Param = real("negative_slope", "below zero; 0.01", |_| 0.01.into());
const ELU_ALPHA: Param = real("alpha", "the depth below zero; 1", |_| 1.0.into());
const APPROXIMATE: Param =
    Param::new("approximate", Kind::Choice(&["none", "tanh"]), "`none` uses erf; none", |_| "none".into());

const UNARY: [Unary; 28] = [
    Unary::new("abs", "|x|", |_, x| x.abs())
        .slope("input", |_, x| x.stepped(|x| if x == 0.0 { 0.0 } else { x.signum() })),
    Unary::new("neg", "-x", |_, x| -x.clone()),
    Unary::new("floor", "rounds down", |_, x| x.stepped(f64::floor)),
    Unary::new("ceil", "rounds up", |_, x| x.stepped(f64::ceil)),
    Unary::new("round", "rounds to the nearest integer, ties to even", |_, x| x.stepped(f64::round_ties_even)),
    Unary::new("square", "x * x", |_, x| x.combined(x, |x, _| x * x)).slope("input", |_, x| x.clone().guarded() * 2.0),
    Unary::new("reciprocal", "1 / x", |_, x| 1.0 / x),
    Unary::new("sqrt", "the square root", |_, x| x.sqrt()).positive().slope("output", |_, y| 0.5 / y),
    Unary::new("rsqrt", "1 / sqrt(x)", |_, x| x.rsqrt()).positive(),
    Unary::new("exp", "e to the x", |_, x| x.exp()),
    Unary::new("log", "the natural logarithm", |_, x| x.ln()).positive(),
    Unary::new("sin", "the sine", |_, x| x.wave(f64::sin)),
    Unary::new("cos", "the cosine", |_, x| x.wave(f64::cos)),
    Unary::new("erf", "the error function", |_, x| x.erf()),
    Unary::new("affine", "alpha * x + beta", |case, x| (x * case.real("alpha")).guarded() + case.real("beta"))
        .with(&AFFINE, |draw| _ = (draw.maybe("alpha", 1, &[0.7, -2.0]), draw.maybe("beta", 2, &[1.3, -0.5]))),
    Unary::new("relu", "max(x, 0)", |_, x| above_zero(x, x, &x.constant(0.0))).slope("input", |_, x| step(x, 0.0)),
    Unary::new("relu6", "x limited to 0..6", |case, x| limited(case, x, [0.0, 6.0]))
        .slope("input", |case, x| inside(case, x, [0.0, 6.0])),
    Unary::new("hardtanh", "x limited to min_val..max_val", |case, x| limited(case, x, limits(case)))
        .with(&HARDTANH, |draw| _ = (draw.maybe("min_val", 2, &[0.0, -2.5]), draw.maybe("max_val", 2, &[0.5, 6.0])))
        .slope("input", |case, x| inside(case, x, limits(case))),
    Unary::new("leaky_relu", "x, times negative_slope below zero", |case, x| {
        above_zero(x, x, &(x * case.real("negative_slope")))
    })
    .with(&[NEGATIVE_SLOPE], |draw| _ = draw.maybe("negative_slope", 2, &[0.2, 1.5, -0.5]))
    .slope("input", |case, x| step(x, case.real("negative_slope"))),
    Unary::new("elu", "x, or alpha * (exp(x) - 1) below zero", |case, x| {
        above_zero(x, x, &(x.exp_m1() * case.real("alpha")))
    })
    .with(&[ELU_ALPHA], |draw| _ = draw.maybe("alpha", 2, &[0.5, 1.7]))
    .slope("input", |case, x| above_zero(x, &x.constant(1.0), &(x.exp() * case.real("alpha")))),
    Unary::new("gelu", "x times the normal distribution function of x", |case, x| {
        x.clone().guarded() * gelu_gate(case, x)
    })
    .with(&[APPROXIMATE], |draw| _ = draw.maybe("approximate", 2, &["tanh"]))
    .slope("input", gelu_slope),
    Unary::new("sigmoid", "1 / (1 + exp(-x))", |_, x| x.sigmoid()).slope("output", |_, y| y - y.squared()),
    Unary::new("tanh", "the hyperbolic tangent", |_, x| x.tanh()).slope("output", |_, y| 1.0 - y.squared()),
    Unary::new("silu", "x * sigmoid(x)", |_, x| x * x.sigmoid()).slope("input", |_, x| {
        let gate = x.sigmoid();
        &gate + x * &gate * (1.0 - &gate)
    }),
    Unary::new("softplus", "log(1 + exp(beta * x)) / beta", |case, x| {
        softplus(x, case.real("beta"), case.real("threshold"))
    })
    .with(&SOFTPLUS, |draw| _ = (draw.maybe("beta", 2, &[2.0, 0.3]), draw.maybe("threshold", 4, &[5.0])))
    .slope("input", |case, x| {
        let scaled = (x * case.real("beta")).guarded();
        above_zero(&(&scaled - case.real("threshold")), &x.constant(1.0), &scaled.sigmoid())
    }),
    Unary::new("mish", "x * tanh(softplus(x))", |_, x| x * softplus(x, 1.0, 40.0).tanh()).slope("input", |_, x| {
        let gate = softplus(x, 1.0, 40.0).tanh();
        x * x.sigmoid() * (1.0 - gate.squared()) + gate
    }),
    Unary::new("hardsigmoid", "x / 6 + 1/2, limited to 0..1", |_, x| hardsigmoid(x))
        .slope("input", |_, x| within_three(x, &x.constant(1.0 / 6.0), 0.0)),
    Unary::new("hardswish", "x * hardsigmoid(x)", |_, x| x.clone().guarded() * hardsigmoid(x))
        .slope("input", |_, x| within_three(x, &(x / 3.0 + 0.5), 1.0)),
];

pub fn above_zero(x: &Array, then: &Array, otherwise: &Array) -> Array {
    x.choose(|x| x > 0.0, then, otherwise)
}

/// 1 above zero, and `otherwise` at it and below.
fn step(x: &Array, otherwise: f64) -> Array {
    above_zero(x, &x.constant(1.0), &x.constant(otherwise))
}

fn limits(case: &Case) -> [f64; 2] {
    ["min_val", "max_val"].map(|name| case.real(name))
}

/// A limit, which a kernel may round to the input's type.
fn limit(case: &Case, x: &Array, value: f64) -> Array {
    let exact = x.sibling(Vec::new(), vec![value]);
    exact.clone().or(&exact.mapped(|value| case.dtype().format().round(value)))
}

fn limited(case: &Case, x: &Array, ends: [f64; 2]) -> Array {
    let [least, most] = ends.map(|end| limit(case, x, end));
    above_zero(&(x - &most), &most, &above_zero(&(x - &least), x, &least))
}

/// 1 strictly between the limits, and else 0.
fn inside(case: &Case, x: &Array, ends: [f64; 2]) -> Array {
    let [least, most] = ends.map(|end| limit(case, x, end));
    above_zero(&(most - x), &step(&(x - least), 0.0), &x.constant(0.0))
}

fn hardsigmoid(x: &Array) -> Array {
    let ramp = x / 6.0 + 0.5;
    above_zero(&(&ramp - 1.0), &x.constant(1.0), &above_zero(&ramp, &ramp, &x.constant(0.0)))
}

/// 0 below -3 and `above` past 3. Libraries differ on the two points themselves, so either side will do.
fn within_three(x: &Array, between: &Array, above: f64) -> Array {
    let near = x.charged(1.0);
    near.choose(|x| x < -3.0, &x.constant(0.0), &near.choose(|x| x > 3.0, &x.constant(above), between))
}

fn softplus(x: &Array, beta: f64, threshold: f64) -> Array {
    let scaled = (x * beta).guarded();
    above_zero(&(&scaled - threshold), &x.charged(4.0), &(scaled.exp().ln_1p() / beta))
}

/// √(2/π) and the cubic's coefficient, in the tanh form of GELU.
const GELU_TANH: [f64; 2] = [FRAC_2_SQRT_PI * FRAC_1_SQRT_2, 0.044715];

fn gelu_tanh(x: &Array) -> Array {
    ((x + x * x.squared() * GELU_TANH[1]) * GELU_TANH[0]).tanh()
}

/// Beside the 1, it is enough for erf or tanh to be right to so many places, as the usual polynomials are.
fn gelu_gate(case: &Case, x: &Array) -> Array {
    let x = x.charged(4.0);
    (if case.choice("approximate") == "tanh" { gelu_tanh(&x) } else { (x * FRAC_1_SQRT_2).erf() } + 1.0)
        .with_roundings(4.0)
        * 0.5
}

fn gelu_slope(case: &Case, input: &Array) -> Array {
    let x = input.charged(4.0);
    let density = if case.choice("approximate") == "tanh" {
        (1.0 - gelu_tanh(&x).squared()) * ((&x * x.squared()).guarded() * (3.0 * GELU_TANH[1]) + &x)
    } else {
        (x.squared().guarded() * -0.5).exp() * x
    };
    gelu_gate(case, input) + density * (0.5 * GELU_TANH[0])
}
