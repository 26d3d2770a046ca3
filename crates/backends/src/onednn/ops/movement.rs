//! Ops that copy elements, perhaps into another type.

use kernelproof_numerics::DType;
use kernelproof_ops::Case;

use crate::fault::Fault;
use crate::onednn::plan::argument::*;
use crate::onednn::plan::{Format, Plan, Primitive, View, require};

pub fn cast(case: &Case) -> Result<Plan, Fault> {
    let out = case.type_of("out");
    require(out != DType::Bool, "oneDNN does not convert to bool")?;
    require(case.dtype().is_integer() || !out.is_integer(), "oneDNN rounds to an integer, where `cast` truncates")?;
    let mut plan = Plan::new(case, Primitive::Reorder);
    plan.view(&[SRC, DST], |view| view.raise_rank(1));
    Ok(plan)
}

pub fn quantize(case: &Case) -> Result<Plan, Fault> {
    let side = if case.op().name() == "quantize" { DST } else { SRC };
    require(side == SRC || case.choice("rounding") == "even", "oneDNN rounds ties to even")?;
    require(
        side == SRC || case.type_of("out").is_integer(),
        "oneDNN lets 8-bit floats overflow, where `quantize` limits them",
    )?;
    let mask = i32::from(case.flag("per_channel")) << case.axes("dim", case.shape("shape").len())[0];
    let mut plan = Plan::new(case, Primitive::Reorder);
    for (argument, name) in [(SCALES + side, "scale"), (ZERO_POINTS + side, "zero_point")] {
        if let Some(operand) = plan.operand(name) {
            plan.give(argument, operand);
            plan.masks.push((argument, mask));
        }
    }
    Ok(plan)
}

pub fn permute(case: &Case) -> Plan {
    let (mut plan, rank) = (Plan::new(case, Primitive::Reorder), case.shape("shape").len());
    plan.view(&[SRC], |input| {
        if case.get("dims").is_none() {
            return input.swap_axes(case.axes("dim0", rank)[0], case.axes("dim1", rank)[0]);
        }
        let permuted = |sizes: &[usize]| case.axes("dims", rank).iter().map(|&axis| sizes[axis]).collect();
        (input.shape, input.strides) = (permuted(&input.shape), permuted(&input.strides));
    });
    plan
}

pub fn concat(case: &Case) -> Plan {
    let is_stack = case.op().name() == "stack";
    let axis = case.axes("dim", case.shape("shape").len() + usize::from(is_stack))[0];
    let mut plan = Plan::new(case, Primitive::Concat { axis: axis as i32 });
    if is_stack {
        plan.view(&[SRC, SRC_1], |source| source.insert_axis(axis));
    }
    plan.arguments.iter_mut().filter(|given| given.0 != DST).for_each(|given| given.0 += MULTIPLE_SRC - SRC);
    plan
}

pub fn shuffle(case: &Case) -> Plan {
    let group_size = (case.shape("shape")[1] / case.integer("groups")) as i64;
    let mut plan = Plan::new(case, Primitive::Shuffle { group_size });
    plan.formats = Format::IMAGES;
    plan
}
