//! Functions of one, two or three tensors' elements, and reductions. A table gives `None` for an op that it lacks.

use kernelproof_numerics::DType;
use kernelproof_ops::Case;

use crate::fault::Fault;
use crate::onednn::plan::argument::*;
use crate::onednn::plan::{Plan, Primitive, View};

/// Past this, softplus and its input are the same in f32.
const IDLE_THRESHOLD: f64 = 17.0;

/// The numbers are `dnnl_eltwise_*`, named where the op's name differs.
pub fn eltwise(case: &Case, name: &str) -> Option<Result<Plan, Fault>> {
    let is_forward = case.op().name() == name;
    let (algorithm, alpha, beta) = match name {
        // The `use_dst_for_bwd` forms.
        "tanh" if !is_forward => (0x101, 0.0, 0.0),
        "sqrt" if !is_forward => (0x103, 0.0, 0.0),
        "sigmoid" if !is_forward => (0x104, 0.0, 0.0),
        "relu" => (0x20, 0.0, 0.0),
        "leaky_relu" => (0x20, case.real("negative_slope"), 0.0),
        "tanh" => (0x21, 0.0, 0.0),
        "elu" => (0x22, case.real("alpha"), 0.0),
        "square" => (0x23, 0.0, 0.0),
        "abs" => (0x24, 0.0, 0.0),
        "sqrt" => (0x25, 0.0, 0.0),
        "affine" => (0x26, case.real("alpha"), case.real("beta")), // linear
        "neg" => (0x26, -1.0, 0.0),
        "softplus" if case.real("threshold") < IDLE_THRESHOLD => {
            return Some(Err(Fault::unsupported("oneDNN's softplus has no threshold")));
        }
        "softplus" => (0x27, case.real("beta"), 0.0), // soft_relu
        "hardsigmoid" => (0x28, 1.0 / 6.0, 0.5),
        "sigmoid" => (0x29, 0.0, 0.0), // logistic
        "exp" => (0x2a, 0.0, 0.0),
        "gelu" => (if case.choice("approximate") == "tanh" { 0x2b } else { 0x31 }, 0.0, 0.0),
        "silu" => (0x2c, 1.0, 0.0), // swish
        "log" => (0x2d, 0.0, 0.0),
        "hardtanh" => (0x2f, case.real("min_val"), case.real("max_val")), // clip_v2
        "relu6" => (0x2f, 0.0, 6.0),
        "reciprocal" => (0x30, 1.0, -1.0), // pow
        "rsqrt" => (0x30, 1.0, -0.5),
        "round" => (0x32, 0.0, 0.0),
        "mish" => (0x33, 0.0, 0.0),
        "hardswish" => (0x34, 1.0 / 6.0, 0.5),
        _ => return None,
    };
    let mut plan = Plan::new(case, Primitive::Eltwise { algorithm, alpha: alpha as f32, beta: beta as f32 });
    plan.view(&[SRC, DST], |view| view.raise_rank(1));
    Some(Ok(plan))
}

pub fn binary(case: &Case, name: &str) -> Option<Result<Plan, Fault>> {
    /// In the order of `dnnl_binary_*`, from 0x1fff0.
    const NAMES: [&str; 12] = ["add", "mul", "maximum", "minimum", "div", "sub", "ge", "gt", "le", "lt", "eq", "ne"];
    let primitive = match name {
        "where" => Primitive::Select,
        _ => Primitive::Binary(0x1fff0 + NAMES.iter().position(|&known| known == name)? as i32),
    };
    let mut plan = Plan::new(case, primitive);
    let rank = plan.argument(DST)?.shape.len().max(1);
    plan.view(&[SRC, SRC_1, SRC_2, DST], |view| view.raise_rank(rank));
    plan.view(&[SRC_2], |condition| condition.dtype = DType::I8);
    Some(Ok(plan))
}

pub fn prelu(case: &Case) -> Plan {
    let mut plan = Plan::new(case, Primitive::Prelu);
    plan.view(&[WEIGHTS], |weight| {
        (2..case.shape("shape").len()).for_each(|_| weight.insert_axis(1));
        weight.insert_axis(0);
    });
    plan
}

/// The numbers are `dnnl_reduction_*`.
pub fn reduction(case: &Case, name: &str) -> Option<Result<Plan, Fault>> {
    let (algorithm, power) = match name {
        "amax" => (0x2fff2, 0.0),
        "amin" => (0x2fff3, 0.0),
        "sum" => (0x2fff4, 0.0),
        "prod" => (0x2fff5, 0.0), // mul
        "mean" => (0x2fff6, 0.0),
        "vector_norm" => match case.choice("ord") {
            "inf" => return Some(Err(Fault::unsupported("oneDNN's norms have a finite power"))),
            ord => (0x2fff8, ord.parse().ok()?), // norm_lp_sum
        },
        _ => return None,
    };
    let mut plan = Plan::new(case, Primitive::Reduction { algorithm, power });
    if !case.flag("keepdim") {
        let mut axes = case.axes("dim", case.shape("shape").len());
        axes.sort_unstable();
        plan.view(&[DST], |out| axes.iter().for_each(|&axis| out.insert_axis(axis)));
    }
    Some(Ok(plan))
}
