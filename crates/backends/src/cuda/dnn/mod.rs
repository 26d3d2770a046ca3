//! Neural-network ops on cuDNN 9, which is loaded when the first of them comes.

mod attention;
mod convolution;
mod descriptor;
mod engines;
mod graph;
mod legacy;
mod library;
mod norms;
mod request;

use cudarc::cudnn::sys::cudnnBackendNormMode_t::{CUDNN_INSTANCE_NORM, CUDNN_LAYER_NORM, CUDNN_RMS_NORM};
use kernelproof_ops::{Case, Operand};

use self::engines::Choice;
use self::library::Handle;
use self::request::{Addresses, Request, Route, require};
use super::gpu::Gpu;
use crate::backend::{Call, Variant};
use crate::fault::Fault;
use crate::memory::{Block, Device};
use crate::spec::Spec;

/// Scratch memory of this size is kept between cases.
const KEPT_SCRATCH_BYTES: usize = 64 << 20;

type Planner = fn(&mut Request) -> Result<Vec<Route>, Fault>;

fn planner(op: &str) -> Option<Planner> {
    Some(match ["1d", "2d", "3d"].iter().fold(op.to_owned(), |op, rank| op.replace(rank, "")).as_str() {
        "conv" => convolution::forward,
        "conv_transpose" => convolution::transposed,
        "conv_backward_input" => convolution::input_gradient,
        "conv_backward_weight" => convolution::weight_gradient,
        "softmax" | "softmax_backward" | "log_softmax" | "log_softmax_backward" => legacy::softmax,
        "max_pool" | "avg_pool" => legacy::pooling,
        "local_response_norm" | "local_response_norm_backward" => legacy::local_response_norm,
        "batch_norm" | "batch_norm_training" | "batch_norm_training_backward" => legacy::batch_norm,
        "layer_norm" | "layer_norm_backward" => |request| norms::routes(request, CUDNN_LAYER_NORM),
        "rms_norm" | "rms_norm_backward" => |request| norms::routes(request, CUDNN_RMS_NORM),
        "instance_norm" | "instance_norm_backward" => |request| norms::routes(request, CUDNN_INSTANCE_NORM),
        "attention" | "attention_backward" => attention::routes,
        _ => return None,
    })
}

/// A parameter for each axis of positions. cuDNN has at least two, so a lone one gets `neutral` before it.
fn per_axis(case: &Case, name: &str, neutral: usize) -> Vec<usize> {
    match case.shape(name) {
        &[only] => vec![neutral, only],
        several => several.into(),
    }
}

pub struct Dnn {
    handle: Option<Result<Handle, String>>,
    choice: Choice,
    scratch: Option<Block>,
    routes: Vec<Route>,
}

impl Dnn {
    pub fn new(spec: &Spec) -> Self {
        let choice =
            Choice { math: spec.option("math").unwrap_or("strict").into(), algos: super::chosen_algorithms(spec) };
        Self { handle: None, choice, scratch: None, routes: Vec::new() }
    }

    pub fn prepare(&mut self, gpu: &mut Gpu, case: &Case) -> Result<Vec<Variant>, Fault> {
        let (op, operands) = (case.op().name(), case.operands());
        let plan = planner(op).ok_or_else(|| Fault::lacks_op("cuda", case))?;
        let handle = self.handle.get_or_insert_with(|| Handle::open(gpu)).clone().map_err(Fault::unsupported)?;
        require(!operands.iter().any(Operand::is_empty), "cuDNN takes no empty tensors")?;
        self.routes = plan(&mut Request { case, operands, handle, choice: &self.choice, scratch_bytes: 0 })?;
        let needed = self.routes.iter().map(|route| route.scratch_bytes).fold(KEPT_SCRATCH_BYTES, usize::max);
        if let Some(unfit) = self.scratch.take_if(|block| !(needed..2 * needed).contains(&block.capacity)) {
            gpu.free(unfit);
        }
        if self.scratch.is_none() {
            self.scratch = Some(gpu.allocate(needed, None)?);
        }
        Ok(self.routes.iter().map(|route| route.variant.clone()).collect())
    }

    pub fn call(&self, call: &Call) -> Result<(), Fault> {
        let addresses = Addresses { call, scratch: self.scratch.as_ref().expect("a case was prepared").address };
        self.routes[call.variant].steps.iter().try_for_each(|step| step(&addresses))
    }
}
