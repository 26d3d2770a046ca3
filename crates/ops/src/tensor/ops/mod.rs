//! The tensor ops, a family to a file. `docs/ops.md` describes them.

mod activations;
mod attention;
mod attention_data;
mod bilinear;
mod binary;
mod block_scaled;
mod cast;
mod convolution;
mod cross_entropy;
mod indexing;
mod interpolate;
mod linear;
mod movement;
mod neighbour_norms;
mod norms;
mod picks;
mod pooling;
mod quantize;
mod quantized;
mod reductions;
mod rotary;
mod softmax;
mod unary;
mod windows;

use super::TensorOp;

pub fn ops() -> Vec<TensorOp> {
    let families = [
        convolution::ops,
        linear::ops,
        attention::ops,
        softmax::ops,
        cross_entropy::ops,
        norms::ops,
        neighbour_norms::ops,
        rotary::ops,
        pooling::ops,
        reductions::ops,
        picks::ops,
        activations::ops,
        binary::ops,
        cast::ops,
        quantize::ops,
        block_scaled::ops,
        movement::ops,
        indexing::ops,
        interpolate::ops,
    ];
    families.into_iter().flat_map(|family| family()).collect()
}

/// An op and its gradient. `definition` gets whether it is the gradient's.
fn with_backward<D: super::Definition + 'static>(
    name: &str,
    summary: &str,
    definition: impl Fn(bool) -> D,
) -> [TensorOp; 2] {
    let backward = TensorOp::new(format!("{name}_backward"), format!("the gradient of {name}"), definition(true));
    [TensorOp::new(name, summary, definition(false)), backward]
}
