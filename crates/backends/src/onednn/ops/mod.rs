//! Which primitive each op is, and what oneDNN promises for it.

mod attention;
mod elements;
mod movement;
mod norms;
mod products;
mod windows;

use kernelproof_numerics::DType;
use kernelproof_ops::{Algorithm, Case, Contract};

use super::plan::{Plan, Primitive, WINOGRAD};
use crate::fault::Fault;
pub use attention::attention;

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

/// A graph has no `primitive`. The pages named are those of oneDNN's developer guide.
pub fn contract(case: &Case, primitive: Option<&Primitive>) -> Contract {
    use Primitive::*;
    let (mut contract, out) = (case.op().contract(case), case.operands().pop().map(|out| out.dtype));
    // "API", input validation notes: NaN is the caller's to keep out. But masks rest on infinities.
    contract.finite_only = !matches!(primitive, None | Some(Softmax { .. }));
    // "Data types": every result is an f32 before it is stored, and an 8-bit float is then an f16.
    if out == Some(DType::I32) && !matches!(primitive, Some(Reorder | Concat { .. } | Shuffle { .. })) {
        contract.output_bits = 24;
    }
    // "Eltwise" has these as e^x - 1 and through log(1 + e^x), which cancel where they are small.
    contract.absolute_functions = ["elu", "softplus", "mish"].contains(&case.op().name());
    match primitive {
        Some(Reorder) if out.is_some_and(DType::is_fp8) => contract.intermediate_bits = 11,
        Some(Binary(_) | Select) if case.dtype() == DType::I32 => contract.input_bits = 24,
        Some(Convolution(WINOGRAD, _)) => contract.algorithm = Algorithm::Winograd,
        _ => {}
    }
    contract
}
