//! Convolutions and their gradients, through the graph API.

use cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use cudarc::cudnn::sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION;
use kernelproof_numerics::DType;

use super::descriptor::{Descriptor, Draft};
use super::graph::Graph;
use super::library::data_type;
use super::request::{Request, Route};
use super::{engines, legacy, per_axis};
use crate::fault::Fault;

/// Which of the image, the filter and the response is the result.
#[derive(Clone, Copy)]
enum Pass {
    Forward,
    Data,
    Filter,
}

pub fn forward(request: &mut Request) -> Result<Vec<Route>, Fault> {
    routes(request, Pass::Forward, ["input", "weight", "out"])
}

pub fn transposed(request: &mut Request) -> Result<Vec<Route>, Fault> {
    routes(request, Pass::Data, ["out", "weight", "input"])
}

pub fn input_gradient(request: &mut Request) -> Result<Vec<Route>, Fault> {
    routes(request, Pass::Data, ["grad_input", "weight", "grad_out"])
}

pub fn weight_gradient(request: &mut Request) -> Result<Vec<Route>, Fault> {
    routes(request, Pass::Filter, ["input", "grad_weight", "grad_out"])
}

/// cuDNN infers the groups from the channels of the image and of the filter.
fn windows(request: &Request) -> Result<Descriptor, Fault> {
    let case = request.case;
    let strides = per_axis(case, "stride", 1);
    Draft::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, data_type(request.wide()))
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, strides.len() as i64)
        .sizes(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &per_axis(case, "padding", 0))
        .sizes(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &per_axis(case, "padding_end", 0))
        .sizes(CUDNN_ATTR_CONVOLUTION_DILATIONS, &per_axis(case, "dilation", 1))
        .sizes(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &strides)
        .finish()
}

/// `names` are those of the image, the filter and the response.
fn routes(request: &mut Request, pass: Pass, names: [&str; 3]) -> Result<Vec<Route>, Fault> {
    let (kind, [alpha, beta, convolution, image, filter, response]) = match pass {
        Pass::Forward => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
            ],
        ),
        Pass::Data => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
            ],
        ),
        Pass::Filter => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
            ],
        ),
    };
    let operation = Draft::new(kind).part(convolution, &windows(request)?);
    let operation = match request.wide() {
        DType::F64 => operation.set(alpha, 1f64).set(beta, 0f64),
        _ => operation.set(alpha, 1f32).set(beta, 0f32),
    };
    let mut graph = Graph::default();
    let [x, w, y] = names.map(|name| graph.tensor(request.view(name).image(), request.place(name)));
    graph.add(operation, &[(image, x), (filter, w), (response, y)]);

    let adds_bias = request.has("bias");
    let bias = adds_bias.then(|| legacy::add_bias(request)).transpose()?;
    let grad_bias = request.has("grad_bias").then(|| legacy::bias_gradient(request)).transpose()?;
    let mut routes = engines::routes(request, graph)?;
    for Route { variant, steps, .. } in &mut routes {
        steps.extend(bias.iter().chain(&grad_bias).cloned());
        if adds_bias {
            // The sum is stored before the bias is added, as in PyTorch.
            variant.contract.intermediate_bits = variant.contract.output_bits;
        }
    }
    Ok(routes)
}
