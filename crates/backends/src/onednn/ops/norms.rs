//! Softmax and the norms, with their gradients.

use kernelproof_numerics::DType::F32;
use kernelproof_ops::{Case, Operand, Role};

use crate::fault::Fault;
use crate::onednn::plan::argument::*;
use crate::onednn::plan::{Algorithm, Format, Pass, Plan, Primitive, View, require};

const SOFTMAX: Algorithm = 0x30000;
const LOG_SOFTMAX: Algorithm = 0x30001;

/// `dnnl_normalization_flags_t`.
const GIVEN_STATISTICS: u32 = 0x1;
const HAS_SCALE: u32 = 0x2;
const HAS_SHIFT: u32 = 0x4;
const RMS: u32 = 0x20;

pub fn softmax(case: &Case) -> Plan {
    let algorithm = if case.op().name().starts_with("log") { LOG_SOFTMAX } else { SOFTMAX };
    let axis = case.axes("dim", case.shape("shape").len())[0] as i32;
    Plan::new(case, Primitive::Softmax { algorithm, axis })
}

pub fn local_response(case: &Case) -> Result<Plan, Fault> {
    let (size, [alpha, beta, k]) =
        (case.integer("size") as i64, ["alpha", "beta", "k"].map(|name| case.real(name) as f32));
    require(size % 2 == 1, "oneDNN's windows of channels are symmetric, so an even `size` means something else")?;
    let mut plan = Plan::new(case, Primitive::Lrn { size, alpha, beta, k });
    plan.formats = Format::IMAGES;
    Ok(plan)
}

pub fn normalization(case: &Case, name: &str) -> Result<Plan, Fault> {
    let (shape, eps) = (case.shape("shape"), case.real("eps") as f32);
    let is_set = |name| case.get(name) == Some(&true.into());
    let bits = [
        (GIVEN_STATISTICS, name == "batch_norm"),
        (HAS_SCALE, is_set("weight")),
        (HAS_SHIFT, is_set("bias")),
        (RMS, name == "rms_norm"),
    ];
    let flags = bits.iter().filter(|bit| bit.1).map(|bit| bit.0).sum();
    let (mut plan, statistics) = match name {
        "layer_norm" | "rms_norm" => {
            let leading = shape.len() - case.shape("normalized_shape").len();
            let mut plan = Plan::new(case, Primitive::LayerNorm { eps, flags });
            plan.merge(&[SRC, DST], leading..shape.len())?;
            plan.view(&[SRC, DST], |view| view.raise_rank(2));
            (plan, if leading == 0 { vec![1] } else { shape[..leading].to_vec() })
        }
        "group_norm" | "instance_norm" => {
            let groups = if name == "group_norm" { case.integer("num_groups") } else { shape[1] };
            let mut plan = Plan::new(case, Primitive::GroupNorm { groups: groups as i64, eps, flags });
            // Its guide lists only tensors with positions. It accepts others, and misreads them.
            if shape.len() == 2 {
                plan.view(&[SRC, DST], |view| view.insert_axis(2));
            }
            (plan, vec![shape[0], groups])
        }
        _ => {
            let mut plan = Plan::new(case, Primitive::BatchNorm { eps, flags });
            plan.formats = Format::IMAGES;
            (plan, vec![shape[1]])
        }
    };
    if plan.pass.is_forward() {
        if is_set("stats") || name == "batch_norm_training" {
            plan.pass = Pass::Training;
        }
    } else if is_set("weight") || is_set("bias") {
        plan.pass = Pass::Backward;
    }
    give_weights(&mut plan);
    give_statistics(&mut plan, case, &statistics, flags);
    Ok(plan)
}

/// oneDNN has a norm's weights and their gradients in f32, along one axis.
fn give_weights(plan: &mut Plan) {
    let weights = [
        (WEIGHTS, SCALE, "f32 weight"),
        (BIAS, SHIFT, "f32 bias"),
        (DIFF + WEIGHTS, DIFF_SCALE, "f32 grad_weight"),
        (DIFF + BIAS, DIFF_SHIFT, "f32 grad_bias"),
    ];
    for (usual, argument, wide) in weights {
        let Some(given) = plan.take(usual) else { continue };
        if given.dtype == F32 {
            plan.give(argument, Operand::contiguous(given.name, given.role, F32, vec![given.len()]));
        } else {
            plan.give_own(argument, wide, given.role, F32, &[given.len()]);
            let (to, from) = if given.is_output() { (given.name, wide) } else { (wide, given.name) };
            plan.convert(to, &[from], |values| values[0]);
        }
    }
}

/// oneDNN saves a variance where the op has `rstd`, and updates no running statistics.
fn give_statistics(plan: &mut Plan, case: &Case, shape: &[usize], flags: u32) {
    if flags & GIVEN_STATISTICS != 0 {
        for (argument, name) in [(MEAN, "running_mean"), (VARIANCE, "running_var")] {
            plan.give(argument, Operand::contiguous(name, Role::Input, F32, shape.into()));
        }
        return;
    }
    let (eps, role) = match plan.pass {
        Pass::Inference => return,
        Pass::Training => (case.real("eps"), Role::Output),
        _ => (case.real("eps"), Role::Input),
    };
    if plan.operand("mean").is_some() {
        plan.give(MEAN, Operand::contiguous("mean", role, F32, shape.into()));
    } else if flags & RMS == 0 {
        plan.give_own(MEAN, "mean", role, F32, shape);
    }
    plan.give_own(VARIANCE, "variance", role, F32, shape);
    if role == Role::Input {
        plan.convert("variance", &["rstd"], move |rstd| rstd[0].powi(-2) - eps);
    } else if plan.operand("rstd").is_some() {
        plan.convert("rstd", &["variance"], move |variance| (variance[0] + eps).sqrt().recip());
    }
    if plan.operand("new_mean").is_some() {
        let (momentum, count) =
            (case.real("momentum"), (case.shape("shape").iter().product::<usize>() / shape[0]) as f64);
        let update = |factor: f64| move |pair: &[f64]| (1.0 - momentum) * pair[0] + momentum * factor * pair[1];
        plan.convert("new_mean", &["running_mean", "mean"], update(1.0));
        plan.convert("new_var", &["running_var", "variance"], update(count / (count - 1.0)));
    }
}
