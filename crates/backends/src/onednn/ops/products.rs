//! Convolutions and matrix products, of floats and of 8-bit integers.

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Role};

use super::windows::windows;
use crate::fault::Fault;
use crate::onednn::plan::argument::*;
use crate::onednn::plan::{Algorithm, Format, Pass, Plan, Primitive, View, WINOGRAD, require};

const DIRECT: Algorithm = 1;
const DECONVOLUTION_DIRECT: Algorithm = 0xa;

pub fn convolution(case: &Case) -> Vec<Plan> {
    let (mut windows, groups) = (windows(case), case.integer("groups"));
    let is_transposed = case.get("output_padding").is_some();
    let primitive = if is_transposed {
        windows.after.iter_mut().zip(case.shape("output_padding")).for_each(|(after, &extra)| *after -= extra as i64);
        Primitive::Deconvolution(DECONVOLUTION_DIRECT, windows.clone())
    } else {
        Primitive::Convolution(DIRECT, windows.clone())
    };
    let mut plan = Plan::new(case, primitive);
    (plan.formats, plan.option) = (Format::CHOSEN, Some(("algorithm", "direct")));
    if plan.operand("grad_weight").is_some() {
        plan.pass = Pass::BackwardWeights;
    }
    // oneDNN's weights are [groups,] output channels, input channels and taps.
    plan.view(&[WEIGHTS], |weight| {
        let first = usize::from(groups > 1);
        if groups > 1 {
            weight.split_axis(0, groups);
        }
        if is_transposed {
            weight.swap_axes(first, first + 1);
        }
    });
    quantize(&mut plan, case, if groups > 1 { 0b11 } else { 0b1 });
    let winograd = (!is_transposed).then(|| {
        let mut plan = plan.clone();
        (plan.primitive, plan.option) = (Primitive::Convolution(WINOGRAD, windows), Some(("algorithm", "winograd")));
        plan
    });
    [plan].into_iter().chain(winograd).collect()
}

pub fn linear(case: &Case) -> Vec<Plan> {
    let (own_rank, rank) = (case.shape("shape").len(), case.shape("shape").len().max(2));
    let start = |primitive, name, channel_axis: usize| {
        let mut plan = Plan::new(case, primitive);
        (plan.formats, plan.option) = (Format::CHOSEN, Some(("primitive", name)));
        quantize(&mut plan, case, 1 << channel_axis);
        plan
    };
    let mut matmul = start(Primitive::Matmul, "matmul", rank - 1);
    matmul.view(&[WEIGHTS], |weight| weight.swap_axes(0, 1));
    matmul.view(&[SRC, WEIGHTS, BIAS, DST], |view| view.raise_rank(rank));
    let mut inner_product = start(Primitive::InnerProduct, "inner_product", 0);
    let has_rows = inner_product.merge(&[SRC, DST], 0..own_rank - 1).is_ok();
    [matmul].into_iter().chain(has_rows.then_some(inner_product)).collect()
}

pub fn matmul(case: &Case) -> Result<Plan, Fault> {
    require(case.type_of("compute") != DType::F64 || case.dtype() == DType::F64, "oneDNN does not sum f32 in f64")?;
    let (mut plan, batch_rank) = (Plan::new(case, Primitive::Matmul), case.shape("batch").len());
    plan.formats = Format::CHOSEN;
    let is_vector = |side| [side, "both"].contains(&case.choice("vector"));
    if is_vector("a") {
        plan.view(&[DST], |out| out.insert_axis(batch_rank));
    }
    if is_vector("b") {
        plan.view(&[WEIGHTS, DST], |view| view.insert_axis(view.shape.len()));
    }
    plan.view(&[SRC, WEIGHTS], |view| view.raise_rank(batch_rank + 2));
    Ok(plan)
}

/// Gives a quantised op's zero points and scales. `channel_mask` has the weight's axes of output channels.
fn quantize(plan: &mut Plan, case: &Case, channel_mask: i32) {
    for (argument, name) in [(SRC, "input_zero_point"), (WEIGHTS, "weight_zero_point"), (DST, "out_zero_point")] {
        if let Some(zero) = case.get(name).map(|_| case.signed(name)[0]).filter(|&zero| zero != 0) {
            plan.give_own(ZERO_POINTS + argument, name, Role::Input, DType::I32, &[1]);
            plan.convert(name, &[], move |_| zero as f64);
            plan.masks.push((ZERO_POINTS + argument, 0));
        }
    }
    let Some(scale) = plan.operand("scale") else { return };
    // oneDNN adds the bias after it scales.
    if plan.operand("bias").is_some() {
        plan.give_own(BIAS, "scaled bias", Role::Input, DType::F32, &scale.shape);
        plan.convert("scaled bias", &["bias", "scale"], |factors| factors[0] * factors[1]);
    }
    plan.give(SCALES + WEIGHTS, scale);
    plan.masks.push((SCALES + WEIGHTS, channel_mask));
}
