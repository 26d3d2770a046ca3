//! A case in oneDNN's terms: one primitive, views of operands as its arguments, and conversions around it.

use std::ops::Range;
use std::rc::Rc;

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Operand, Role};

use crate::fault::Fault;

/// `DNNL_ARG_*`.
pub mod argument {
    pub const SRC: i32 = 1;
    pub const SRC_1: i32 = 2;
    pub const SRC_2: i32 = 3;
    pub const DST: i32 = 17;
    pub const WEIGHTS: i32 = 33;
    pub const BIAS: i32 = 41;
    pub const MEAN: i32 = 49;
    pub const VARIANCE: i32 = 50;
    pub const SCALE: i32 = 51;
    pub const SHIFT: i32 = 52;
    pub const WORKSPACE: i32 = 64;
    pub const SCRATCHPAD: i32 = 80;
    /// Added to one of those from `SRC` to `BIAS` for its gradient.
    pub const DIFF: i32 = 128;
    pub const DIFF_SCALE: i32 = 255;
    pub const DIFF_SHIFT: i32 = 256;
    pub const MULTIPLE_SRC: i32 = 1024;
    /// Added to an argument for its scales, or for its zero points.
    pub const SCALES: i32 = 4096;
    pub const ZERO_POINTS: i32 = 8192;
}

/// `dnnl_prop_kind_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub enum Pass {
    Training = 64,
    Inference = 96,
    Backward = 128,
    BackwardData = 160,
    BackwardWeights = 192,
}

impl Pass {
    pub fn is_forward(self) -> bool {
        matches!(self, Self::Training | Self::Inference)
    }
}

/// A `dnnl_alg_kind_t`.
pub type Algorithm = i32;
pub const WINOGRAD: Algorithm = 2;

/// One entry for each axis of positions.
#[derive(Clone)]
pub struct Windows {
    pub taps: Vec<i64>,
    pub strides: Vec<i64>,
    /// Positions skipped between taps, which is how oneDNN counts dilation.
    pub gaps: Vec<i64>,
    pub before: Vec<i64>,
    pub after: Vec<i64>,
}

#[derive(Clone)]
pub enum Primitive {
    Convolution(Algorithm, Windows),
    Deconvolution(Algorithm, Windows),
    Pooling(Algorithm, Windows),
    InnerProduct,
    Matmul,
    Softmax { algorithm: Algorithm, axis: i32 },
    LayerNorm { eps: f32, flags: u32 },
    GroupNorm { groups: i64, eps: f32, flags: u32 },
    BatchNorm { eps: f32, flags: u32 },
    Lrn { size: i64, alpha: f32, beta: f32, k: f32 },
    Eltwise { algorithm: Algorithm, alpha: f32, beta: f32 },
    Binary(Algorithm),
    Select,
    Prelu,
    Reduction { algorithm: Algorithm, power: f32 },
    Resampling(Algorithm),
    Shuffle { group_size: i64 },
    Concat { axis: i32 },
    Reorder,
}

/// Where the primitive finds its large tensors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// In our operands.
    Strided,
    /// In copies that it lays out as it likes.
    Any,
    /// In copies whose channels come in blocks, as a convolution leaves them.
    Blocked8,
    Blocked16,
}

impl Format {
    pub const CHOSEN: &[Self] = &[Self::Strided, Self::Any];
    pub const IMAGES: &[Self] = &[Self::Strided, Self::Blocked8, Self::Blocked16];

    pub fn name(self) -> &'static str {
        ["strided", "any", "blocked8", "blocked16"][self as usize]
    }
}

/// Sets each element of a small contiguous tensor from the same element of others.
#[derive(Clone)]
pub struct Conversion {
    pub to: &'static str,
    pub from: Vec<&'static str>,
    pub formula: Rc<Formula>,
}

type Formula = dyn Fn(&[f64]) -> f64;

#[derive(Clone)]
pub struct Plan {
    pub primitive: Primitive,
    pub pass: Pass,
    /// Each is a view of the operand, or of the tensor in `own`, that has its name.
    pub arguments: Vec<(i32, Operand)>,
    /// Small tensors that the adapter holds. The conversions to its inputs precede the primitive.
    pub own: Vec<Operand>,
    pub conversions: Vec<Conversion>,
    /// For each argument of scales or zero points, a bit for each axis along which they differ.
    pub masks: Vec<(i32, i32)>,
    pub allows_tf32: bool,
    pub formats: &'static [Format],
    /// The backend option that picks this among its op's plans.
    pub option: Option<(&'static str, &'static str)>,
    operands: Vec<Operand>,
}

impl Plan {
    /// Operands with their usual names are passed as they are, until `give` says otherwise.
    pub fn new(case: &Case, primitive: Primitive) -> Self {
        use argument::*;
        let operands = case.operands();
        let usual = |operand: &Operand| {
            let argument = match operand.name {
                "input" | "a" => SRC,
                "other" => SRC_1,
                "condition" => SRC_2,
                "weight" | "b" => WEIGHTS,
                "bias" => BIAS,
                "out" | "output" => DST,
                "mean" => MEAN,
                "grad_input" => DIFF + SRC,
                "grad_weight" => DIFF + WEIGHTS,
                "grad_bias" => DIFF + BIAS,
                "grad_out" => DIFF + DST,
                _ => return None,
            };
            Some((argument, operand.clone()))
        };
        Self {
            primitive,
            pass: if case.op().name().contains("_backward") { Pass::BackwardData } else { Pass::Inference },
            arguments: operands.iter().filter_map(usual).collect(),
            own: Vec::new(),
            conversions: Vec::new(),
            masks: Vec::new(),
            allows_tf32: case.dtype() == DType::Tf32,
            formats: &[Format::Strided],
            option: None,
            operands,
        }
    }

    pub fn operand(&self, name: &str) -> Option<Operand> {
        self.operands.iter().find(|operand| operand.name == name).cloned()
    }

    pub fn argument(&self, argument: i32) -> Option<&Operand> {
        self.arguments.iter().find(|given| given.0 == argument).map(|given| &given.1)
    }

    pub fn take(&mut self, argument: i32) -> Option<Operand> {
        let position = self.arguments.iter().position(|given| given.0 == argument)?;
        Some(self.arguments.remove(position).1)
    }

    pub fn give(&mut self, argument: i32, view: Operand) {
        self.take(argument);
        self.arguments.push((argument, view));
    }

    /// Gives a tensor of the adapter's own.
    pub fn give_own(&mut self, argument: i32, name: &'static str, role: Role, dtype: DType, shape: &[usize]) {
        let tensor = Operand::contiguous(name, role, dtype, shape.into());
        self.own.push(tensor.clone());
        self.give(argument, tensor);
    }

    pub fn convert(&mut self, to: &'static str, from: &[&'static str], formula: impl Fn(&[f64]) -> f64 + 'static) {
        self.conversions.push(Conversion { to, from: from.into(), formula: Rc::new(formula) });
    }

    /// Changes the view of each of these arguments that the plan has, and of its gradient.
    pub fn view(&mut self, arguments: &[i32], change: impl Fn(&mut Operand)) {
        let is_meant = |given: i32| arguments.iter().any(|&meant| given == meant || given == argument::DIFF + meant);
        self.arguments.iter_mut().filter(|given| is_meant(given.0)).for_each(|given| change(&mut given.1));
    }

    /// Makes one axis of several in these arguments, or says that their strides forbid it.
    pub fn merge(&mut self, arguments: &[i32], axes: Range<usize>) -> Result<(), Fault> {
        let is_even = std::cell::Cell::new(true);
        self.view(arguments, |view| {
            let moving = Vec::from_iter(axes.clone().filter(|&axis| view.shape[axis] != 1));
            let follows = |pair: &[usize]| view.strides[pair[0]] == view.strides[pair[1]] * view.shape[pair[1]];
            is_even.set(is_even.get() && moving.windows(2).all(follows));
            let (size, stride) =
                (view.shape[axes.clone()].iter().product(), moving.last().map(|&axis| view.strides[axis]));
            view.shape.drain(axes.clone());
            view.strides.drain(axes.clone());
            view.insert_axis(axes.start);
            view.shape[axes.start] = size;
            view.strides[axes.start] = stride.unwrap_or(view.strides[axes.start]);
        });
        require(is_even.get(), "oneDNN takes one axis here, and these strides do not merge into one")
    }
}

pub fn require(holds: bool, reason: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::unsupported(reason)) }
}

/// Other ways to see the same memory.
pub trait View {
    /// The new axis has size one, and the stride that a dense tensor would give it.
    fn insert_axis(&mut self, axis: usize);
    fn raise_rank(&mut self, rank: usize);
    fn swap_axes(&mut self, one: usize, other: usize);
    /// Makes two axes of one, the first of them of size `parts`.
    fn split_axis(&mut self, axis: usize, parts: usize);
}

impl View for Operand {
    fn insert_axis(&mut self, axis: usize) {
        let reaches = (axis..self.shape.len()).map(|finer| self.shape[finer].saturating_mul(self.strides[finer]));
        self.strides.insert(axis, reaches.fold(1, usize::max));
        self.shape.insert(axis, 1);
    }

    fn raise_rank(&mut self, rank: usize) {
        (self.shape.len()..rank).for_each(|_| self.insert_axis(0));
    }

    fn split_axis(&mut self, axis: usize, parts: usize) {
        self.shape[axis] /= parts;
        self.strides.insert(axis, self.strides[axis] * self.shape[axis]);
        self.shape.insert(axis, parts);
    }

    fn swap_axes(&mut self, one: usize, other: usize) {
        self.shape.swap(one, other);
        self.strides.swap(one, other);
    }
}
