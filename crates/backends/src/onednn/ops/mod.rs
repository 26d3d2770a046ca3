//! Which primitive each op is, and what oneDNN promises for it.

mod elements;
mod movement;
mod norms;
mod products;
mod windows;

use kernelproof_ops::{Algorithm, Case, Contract};

use super::library::Library;
use super::plan::{Plan, Primitive, WINOGRAD};
use crate::fault::Fault;

/// The ways to run a case.
pub fn plans(case: &Case) -> Result<Vec<Plan>, Fault> {
    let name = case.op().name();
    let forward = name.split("_backward").next().unwrap_or(name);
    let plan = match ["1d", "2d", "3d"].iter().find_map(|rank| forward.strip_suffix(rank)).unwrap_or(forward) {
        "conv" | "conv_transpose" | "quantized_conv" => return Ok(products::convolution(case)),
        "linear" | "quantized_linear" => return Ok(products::linear(case)),
        "matmul" => products::matmul(case),
        "max_pool" | "avg_pool" => windows::pooling(case),
        "interpolate" => windows::resampling(case),
        "softmax" | "log_softmax" => Ok(norms::softmax(case)),
        "layer_norm" | "rms_norm" | "group_norm" | "instance_norm" | "batch_norm" | "batch_norm_training" => {
            norms::normalization(case, forward)
        }
        "local_response_norm" => norms::local_response(case),
        "prelu" => Ok(elements::prelu(case)),
        "cast" => movement::cast(case),
        "quantize" | "dequantize" => movement::quantize(case),
        "transpose" | "permute" => Ok(movement::permute(case)),
        "cat" | "stack" => Ok(movement::concat(case)),
        "channel_shuffle" => Ok(movement::shuffle(case)),
        _ => [elements::eltwise, elements::binary, elements::reduction]
            .iter()
            .find_map(|table| table(case, forward))
            .unwrap_or_else(|| Err(Fault::lacks_op("oneDNN", case))),
    };
    plan.map(|plan| vec![plan])
}

/// The pages named are those of oneDNN's developer guide.
pub fn contract(case: &Case, plan: &Plan, _library: &Library) -> Contract {
    let mut contract = case.op().contract(case);
    // "API", input validation notes: NaN is the caller's to keep out. Masked softmax rests on infinities.
    contract.finite_only = !matches!(plan.primitive, Primitive::Softmax { .. });
    if matches!(plan.primitive, Primitive::Convolution(WINOGRAD, _)) {
        contract.algorithm = Algorithm::Winograd;
    }
    contract
}
