//! The routines of cuDNN's legacy API, one for each op: softmax, pooling, batch and local response norms, and biases.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::cudnn::sys::cudnnBatchNormMode_t::CUDNN_BATCHNORM_SPATIAL;
use cudarc::cudnn::sys::cudnnLRNMode_t::CUDNN_LRN_CROSS_CHANNEL_DIM1;
use cudarc::cudnn::sys::cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN;
use cudarc::cudnn::sys::cudnnPoolingMode_t::*;
use cudarc::cudnn::sys::cudnnSoftmaxAlgorithm_t::{CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_LOG};
use cudarc::cudnn::sys::cudnnSoftmaxMode_t::CUDNN_SOFTMAX_MODE_CHANNEL;
use cudarc::cudnn::sys::{self, cudnnStatus_t};

use super::library::{check, data_type};
use super::per_axis;
use super::request::{Addresses, Place, Request, Route, Step, require};
use crate::cuda::view::View;
use crate::fault::Fault;

struct Owned<T> {
    raw: *mut T,
    destroy: unsafe fn(*mut T) -> cudnnStatus_t,
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the routine that goes with the one that created it.
        unsafe { (self.destroy)(self.raw) };
    }
}

/// Creates a descriptor, and sets it to the arguments.
macro_rules! descriptor {
    ($create:ident, $destroy:ident, $set:ident($($argument:expr),*)) => {{
        let mut raw = null_mut();
        // SAFETY: the descriptor is set only once it exists, and each array is as long as the count beside it.
        unsafe {
            check(sys::$create(&mut raw), stringify!($create)).and_then(|()| {
                let owned = Rc::new(Owned { raw, destroy: sys::$destroy });
                check(sys::$set(raw, $($argument),*), stringify!($set)).map(|()| owned)
            })
        }
    }};
}

/// What a step keeps of one argument, until a call gives the addresses.
trait Argument {
    type Raw;
    fn raw(&self, at: &Addresses) -> Self::Raw;
}

impl Argument for Place {
    type Raw = *mut std::ffi::c_void;
    fn raw(&self, at: &Addresses) -> Self::Raw {
        at.of(self)
    }
}

impl<T> Argument for Rc<Owned<T>> {
    type Raw = *mut T;
    fn raw(&self, _: &Addresses) -> *mut T {
        self.raw
    }
}

/// A step that calls a routine with the handle and these arguments. Those in brackets are plain values.
macro_rules! step {
    ($request:ident, $routine:ident { $($argument:tt),* }) => {{
        let handle = $request.handle;
        $(keep!($argument);)*
        let step: Step = Rc::new(move |at| {
            // SAFETY: each descriptor is alive, and describes the memory at the place that goes with it.
            check(unsafe { sys::$routine(handle.0, $(pass!($argument, at)),*) }, stringify!($routine))
        });
        step
    }};
}

macro_rules! keep {
    ($argument:ident) => {
        let $argument = $argument.clone();
    };
    ([$value:expr]) => {};
}

macro_rules! pass {
    ($argument:ident, $at:ident) => {
        $argument.raw($at)
    };
    ([$value:expr], $at:ident) => {
        $value
    };
}

type Layout = Rc<Owned<sys::cudnnTensorStruct>>;

fn integers(numbers: &[usize]) -> Result<Vec<i32>, Fault> {
    let narrowed: Result<_, _> = numbers.iter().map(|&number| i32::try_from(number)).collect();
    narrowed.map_err(|_| Fault::unsupported("cuDNN's legacy routines take 32-bit sizes and strides"))
}

fn layout(view: &View) -> Result<Layout, Fault> {
    let (sizes, strides, rank) = (integers(&view.sizes)?, integers(&view.strides)?, view.rank() as i32);
    descriptor!(
        cudnnCreateTensorDescriptor,
        cudnnDestroyTensorDescriptor,
        cudnnSetTensorNdDescriptor(data_type(view.dtype), rank, sizes.as_ptr(), strides.as_ptr())
    )
}

fn image(request: &Request, name: &str) -> Result<(Layout, Place), Fault> {
    require(request.view(name).rank() <= 5, "cuDNN's images have at most three axes of positions")?;
    Ok((layout(&request.view(name).image())?, request.place(name)))
}

/// The operand `name`, which has one element for each channel of the operand `full`.
fn per_channel(request: &Request, name: &str, full: &str) -> Result<(Layout, Place), Fault> {
    let (view, mut sizes) = (request.view(name), vec![1; request.view(full).image().rank()]);
    sizes[1] = view.sizes[0];
    Ok((layout(&View::contiguous(view.dtype, &sizes))?, request.place(name)))
}

/// The factors on a routine's result and on what its output held before.
fn one_and_zero(request: &Request) -> [Place; 2] {
    [1.0, 0.0].map(|factor| Place::number(request.wide(), factor))
}

pub fn add_bias(request: &Request) -> Result<Step, Fault> {
    let ((channels, bias), (full, out)) = (per_channel(request, "bias", "out")?, image(request, "out")?);
    let [one, _] = one_and_zero(request);
    Ok(step!(request, cudnnAddTensor { one, channels, bias, one, full, out }))
}

pub fn bias_gradient(request: &Request) -> Result<Step, Fault> {
    let ((channels, db), (full, dy)) = (per_channel(request, "grad_bias", "grad_out")?, image(request, "grad_out")?);
    let [one, zero] = one_and_zero(request);
    Ok(step!(request, cudnnConvolutionBackwardBias { one, full, dy, zero, channels, db }))
}

pub fn softmax(request: &mut Request) -> Result<Vec<Route>, Fault> {
    let (case, [one, zero]) = (request.case, one_and_zero(request));
    let kind = if case.op().name().starts_with("log") { CUDNN_SOFTMAX_LOG } else { CUDNN_SOFTMAX_ACCURATE };
    let (rank, mode) = (case.shape("shape").len(), CUDNN_SOFTMAX_MODE_CHANNEL);
    let axis = case.axes("dim", rank)[0];
    let rows = |name| {
        let view = request.view(name).merged(&[axis, 1, rank - axis - 1, 0])?;
        Ok::<_, Fault>((layout(&view)?, request.place(name)))
    };
    let step = if request.has("grad_out") {
        let [(y_form, y), (dy_form, dy), (dx_form, dx)] = [rows("output")?, rows("grad_out")?, rows("grad_input")?];
        step!(request, cudnnSoftmaxBackward { [kind], [mode], one, y_form, y, dy_form, dy, zero, dx_form, dx })
    } else {
        let [(x_form, x), (y_form, y)] = [rows("input")?, rows("out")?];
        step!(request, cudnnSoftmaxForward { [kind], [mode], one, x_form, x, zero, y_form, y })
    };
    Ok(vec![request.route(vec![step])])
}

/// cuDNN takes no padding after an axis: windows go on for as long as the output does.
pub fn pooling(request: &mut Request) -> Result<Vec<Route>, Fault> {
    let (case, [one, zero]) = (request.case, one_and_zero(request));
    let [taps, strides] = ["kernel_size", "stride"].map(|name| per_axis(case, name, 1));
    let [before, after] = ["padding", "padding_end"].map(|name| per_axis(case, name, 0));
    let mode = if case.op().name().starts_with("max") {
        require(case.shape("dilation").iter().all(|&step| step == 1), "cuDNN's pooling has no dilation")?;
        CUDNN_POOLING_MAX
    } else if case.integer("divisor_override") != 0 {
        return Err(Fault::unsupported("cuDNN's pooling takes no divisor"));
    } else if case.flag("count_include_pad") {
        let [sizes, windows] = ["input", "out"].map(|name| request.view(name).image().sizes.split_off(2));
        let counts_alike = |at: usize| {
            let overhang = ((windows[at] - 1) * strides[at] + taps[at]).saturating_sub(before[at] + sizes[at]);
            overhang.min(before[at]) == overhang.min(after[at])
        };
        require((0..taps.len()).all(counts_alike), "cuDNN counts as much padding after an axis as before it")?;
        CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
    } else {
        CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING
    };
    let (rank, taps, before, strides) = (taps.len() as i32, integers(&taps)?, integers(&before)?, integers(&strides)?);
    let windows = descriptor!(
        cudnnCreatePoolingDescriptor,
        cudnnDestroyPoolingDescriptor,
        cudnnSetPoolingNdDescriptor(mode, CUDNN_PROPAGATE_NAN, rank, taps.as_ptr(), before.as_ptr(), strides.as_ptr())
    )?;
    let [(x_form, x), (y_form, y)] = [image(request, "input")?, image(request, "out")?];
    Ok(vec![request.route(vec![step!(request, cudnnPoolingForward { windows, one, x_form, x, zero, y_form, y })])])
}

pub fn local_response_norm(request: &mut Request) -> Result<Vec<Route>, Fault> {
    let (case, [one, zero], mode) = (request.case, one_and_zero(request), CUDNN_LRN_CROSS_CHANNEL_DIM1);
    let (size, [alpha, beta, k]) = (case.integer("size"), ["alpha", "beta", "k"].map(|name| case.real(name)));
    require(size % 2 == 1, "cuDNN puts the spare channel of an even window after the centre, and not before it")?;
    require(size <= 16 && k >= 1e-5 && beta >= 0.01, "cuDNN needs size <= 16, k >= 1e-5 and beta >= 0.01")?;
    let norm = descriptor!(
        cudnnCreateLRNDescriptor,
        cudnnDestroyLRNDescriptor,
        cudnnSetLRNDescriptor(size as u32, alpha, beta, k)
    )?;
    let (x_form, x) = image(request, "input")?;
    let y_view = request.view(if request.has("out") { "out" } else { "grad_out" }).image();
    let (y_form, y) = (layout(&y_view)?, request.place_or_scratch("out", &y_view));
    let mut route = request
        .route(vec![step!(request, cudnnLRNCrossChannelForward { norm, [mode], one, x_form, x, zero, y_form, y })]);
    if request.has("grad_out") {
        let (dy, (dx_form, dx)) = (request.place("grad_out"), image(request, "grad_input")?);
        route.steps.push(step!(
            request,
            cudnnLRNCrossChannelBackward { norm, [mode], one, y_form, y, y_form, dy, x_form, x, zero, dx_form, dx }
        ));
        // The gradient reads the forward result, which is stored in the case's type.
        route.variant.contract.intermediate_bits = route.variant.contract.output_bits;
    }
    Ok(vec![route])
}

pub fn batch_norm(request: &mut Request) -> Result<Vec<Route>, Fault> {
    let (case, [one, zero], mode) = (request.case, one_and_zero(request), CUDNN_BATCHNORM_SPATIAL);
    require(request.has("weight"), "cuDNN's norms need a weight")?;
    let (eps, (x_form, x)) = (case.real("eps"), image(request, "input")?);
    let (channels, weight) = per_channel(request, "weight", "input")?;
    let [bias, mean, rstd, old_mean, old_var, new_mean, new_var] =
        ["bias", "mean", "rstd", "running_mean", "running_var", "new_mean", "new_var"].map(|name| request.place(name));
    if request.has("grad_out") {
        let [(dy_form, dy), (dx_form, dx)] = [image(request, "grad_out")?, image(request, "grad_input")?];
        let (dw, db) = (request.place("grad_weight"), request.place_or_scratch("grad_bias", &request.view("weight")));
        let step = step!(request, cudnnBatchNormalizationBackward {
            [mode], one, zero, one, zero, x_form, x, dy_form, dy, dx_form, dx, channels, weight, dw, db, [eps], mean, rstd
        });
        return Ok(vec![request.route(vec![step])]);
    }
    require(request.has("bias"), "cuDNN's norms need a bias")?;
    let ((y_form, y), mut steps) = (image(request, "out")?, Vec::new());
    if case.op().name() == "batch_norm" {
        steps.push(step!(request, cudnnBatchNormalizationForwardInference {
            [mode], one, zero, x_form, x, y_form, y, channels, weight, bias, old_mean, old_var, [eps]
        }));
    } else {
        // cuDNN updates the running statistics in place, so they are copied first.
        if request.has("new_mean") {
            steps.push(step!(request, cudnnTransformTensor { one, channels, old_mean, zero, channels, new_mean }));
            steps.push(step!(request, cudnnTransformTensor { one, channels, old_var, zero, channels, new_var }));
        }
        let share = case.real("momentum");
        steps.push(step!(request, cudnnBatchNormalizationForwardTraining {
            [mode], one, zero, x_form, x, y_form, y, channels, weight, bias, [share], new_mean, new_var, [eps], mean, rstd
        }));
    }
    Ok(vec![request.route(steps)])
}
