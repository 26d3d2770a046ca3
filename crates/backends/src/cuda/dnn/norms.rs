//! Layer, RMS and instance norms and their gradients, through the graph API.

use cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use cudarc::cudnn::sys::cudnnBackendNormFwdPhase_t::{CUDNN_NORM_FWD_INFERENCE, CUDNN_NORM_FWD_TRAINING};
use cudarc::cudnn::sys::cudnnBackendNormMode_t::{self as Mode, *};

use super::descriptor::Draft;
use super::engines;
use super::graph::Graph;
use super::request::{Request, Route, require};
use crate::cuda::view::View;
use crate::fault::Fault;

/// An operand's form in the graph, where all have four axes.
fn view(request: &Request, mode: Mode, name: &str) -> Result<View, Fault> {
    let case = request.case;
    let rank = case.shape("shape").len();
    let runs = match mode {
        CUDNN_INSTANCE_NORM => [1, 1, rank - 2, 0],
        _ => [rank - case.shape("normalized_shape").len(), case.shape("normalized_shape").len(), 0, 0],
    };
    let input = request.view("input").merged(&runs)?;
    let (rows, columns) = (input.sizes[0], input.sizes[1]);
    let statistics = [rows, if mode == CUDNN_INSTANCE_NORM { columns } else { 1 }, 1, 1];
    match name {
        "mean" | "rstd" => Ok(View::contiguous(request.wide(), &statistics)),
        "weight" | "bias" | "grad_weight" | "grad_bias" => Ok(View::contiguous(case.dtype(), &[1, columns, 1, 1])),
        _ => request.view(name).merged(&runs),
    }
}

pub fn routes(request: &mut Request, mode: Mode) -> Result<Vec<Route>, Fault> {
    let (has_mean, is_backward) = (mode != CUDNN_RMS_NORM, request.has("grad_out"));
    require(request.has("weight"), "cuDNN's norms need a weight")?;
    require(request.has("bias") || is_backward || !has_mean, "cuDNN's norms need a bias")?;
    let mut graph = Graph::default();
    let (operation, mut names, mut ports) = if is_backward {
        let names = vec![
            (CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, "input"),
            (CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, "grad_out"),
            (CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, "weight"),
            (CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, "mean"),
            (CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, "rstd"),
            (CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, "grad_input"),
            (CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, "grad_weight"),
            (CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, "grad_bias"),
        ];
        let operation = Draft::new(CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR);
        (operation.set(CUDNN_ATTR_OPERATION_NORM_BWD_MODE, mode), names, vec![])
    } else {
        let mut names = vec![
            (CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, "input"),
            (CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, "weight"),
            (CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, "bias"),
            (CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, "out"),
        ];
        let phase = if request.has("rstd") || mode == CUDNN_INSTANCE_NORM {
            names.push((CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, "mean"));
            names.push((CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, "rstd"));
            CUDNN_NORM_FWD_TRAINING
        } else {
            CUDNN_NORM_FWD_INFERENCE
        };
        let operation = Draft::new(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, mode)
            .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, phase);
        let eps = graph.number(request.wide(), request.case.real("eps"));
        (operation, names, vec![(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, eps)])
    };
    names.retain(|(_, name)| has_mean || request.has(name));
    for (port, name) in names {
        let view = view(request, mode, name)?;
        let place = request.place_or_scratch(name, &view);
        ports.push((port, graph.tensor(view, place)));
    }
    graph.add(operation, &ports);
    engines::routes(request, graph)
}
