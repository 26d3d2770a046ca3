//! A case's tensors, and running its formula on them a few rows at a time.

use std::borrow::Cow;
use std::ops::{Index, Range};

use kernelproof_numerics::{Arithmetic, Array, DType, Precision};

use super::form::{Repeat, Tensor, sizes_of};
use super::{Definition, compute_type};
use crate::buffer::Buffer;
use crate::case::Case;
use crate::contract::Contract;
use crate::operand::{Operand, view_strides};
use crate::recipe::Fill;

/// Elements in the largest array of a chunk. A formula's temporaries then stay in the cache.
const CHUNK_ELEMENTS: f64 = 4096.0;

#[derive(Clone)]
pub struct Problem {
    pub definition: &'static dyn Definition,
    pub case: Case,
    /// Those that the case has, inputs first.
    pub tensors: Vec<Tensor>,
}

/// What a formula works on. Index it with an input's name.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub case: &'a Case,
    pub arithmetic: &'a dyn Arithmetic,
    /// What is being judged, if the formula runs as an oracle.
    pub judged: Option<(Fill, &'a Contract)>,
    pub(super) precision: Option<Precision>,
    pub(super) tensors: &'a [Tensor],
    pub(super) arrays: &'a [Cow<'a, Array>],
}

impl Inputs<'_> {
    pub fn get(&self, name: &str) -> Option<&Array> {
        self.tensors.iter().zip(self.arrays).find(|(tensor, _)| tensor.slot.name == name).map(|(_, array)| &**array)
    }

    /// Whether the case has an operand of this name.
    pub fn has(&self, name: &str) -> bool {
        self.tensors.iter().any(|tensor| tensor.slot.name == name)
    }

    pub fn is_fill(&self, fill: Fill) -> bool {
        self.judged.is_some_and(|judged| judged.0 == fill)
    }
}

impl Index<&str> for Inputs<'_> {
    type Output = Array;

    fn index(&self, name: &str) -> &Array {
        self.get(name).unwrap_or_else(|| panic!("{} has no input `{name}`", self.case))
    }
}

impl Problem {
    pub fn new(definition: &'static dyn Definition, case: &Case) -> Self {
        let mut tensors = definition.tensors(case).expect("the case is valid");
        tensors.retain(|tensor| tensor.is_present);
        Self { definition, case: case.clone(), tensors }
    }

    pub fn input_count(&self) -> usize {
        self.tensors.partition_point(|tensor| !tensor.is_output())
    }

    pub fn outputs(&self) -> &[Tensor] {
        &self.tensors[self.input_count()..]
    }

    pub fn is_empty(&self) -> bool {
        self.outputs().iter().all(|tensor| tensor.elements() == 0.0)
    }

    pub fn operands(&self) -> Vec<Operand> {
        let operand = |(index, tensor): (usize, &Tensor)| {
            let view = match index {
                _ if tensor.is_flat => "contiguous",
                0 => self.case.choice("layout"),
                _ => self.case.choice(if tensor.is_output() { "layout_out" } else { "layout_other" }),
            };
            let (shape, strides) = (tensor.shape.clone(), view_strides(&tensor.shape, view));
            Operand { name: tensor.slot.name, role: tensor.slot.role, dtype: tensor.dtype, shape, strides }
        };
        self.tensors.iter().enumerate().map(operand).collect()
    }

    pub fn contract(&self) -> Contract {
        let (dtype, products) = (self.case.dtype(), self.definition.product_types(&self.case));
        let widest = |tensors: &[Tensor]| {
            let floats = tensors.iter().map(|tensor| tensor.dtype).filter(|dtype| !dtype.is_integer());
            floats.max_by_key(|dtype| dtype.format().precision())
        };
        let sums = products.map_or(compute_type(widest(&self.tensors).unwrap_or(dtype)), |types| types[2]);
        let mut contract = Contract::of_types(dtype, sums, self.outputs()[0].dtype);
        contract.truncates &= products.is_some();
        self.definition.amend(&self.case, &mut contract);
        contract
    }

    pub fn work(&self) -> f64 {
        let largest = self.tensors.iter().map(Tensor::elements).fold(0.0, f64::max);
        // A function of one element takes about as long as this many multiply-adds.
        (self.outputs()[0].elements() * self.definition.terms(&self.case)).max(16.0 * largest)
    }

    /// Elements in the largest array that the formula holds.
    pub fn largest_array(&self) -> f64 {
        let elements = |tensor: &Tensor| tensor.form.iter().map(|dim| dim.size as f64).product::<f64>();
        self.tensors.iter().map(elements).fold(0.0, f64::max) * self.definition.unfolding(&self.case)
    }

    /// The label of the longest axis of rows, and its size.
    pub fn longest_rows(&self) -> Option<(usize, usize)> {
        let rows = self.outputs()[0].form.iter().rev().filter_map(|dim| match dim.repeat {
            Repeat::Rows { label } => Some((label, dim.size)),
            _ => None,
        });
        rows.max_by_key(|rows| rows.1)
    }

    /// The problem with `label` cut down to `size`.
    pub fn resized(mut self, label: usize, size: usize) -> Self {
        let dims = self.tensors.iter_mut().flat_map(|tensor| &mut tensor.form);
        dims.filter(|dim| dim.label() == Some(label)).for_each(|dim| dim.size = size);
        self
    }

    /// Runs the formula on `rows` of the axis labelled `label`, or on all. It gives the outputs, then any `best`.
    pub fn evaluate_rows(&self, inputs: &Inputs, rows: Option<(usize, Range<usize>)>) -> Vec<Array> {
        let axis_of = |tensor: &Tensor| {
            let (label, range) = rows.as_ref()?;
            Some((tensor.form.iter().position(|dim| dim.label() == Some(*label))?, range.clone()))
        };
        let mut arrays =
            Vec::from_iter(self.tensors.iter().zip(inputs.arrays).map(|(tensor, array)| match axis_of(tensor) {
                Some((axis, range)) => Cow::Owned(array.sliced(axis, range)),
                None => Cow::Borrowed(&**array),
            }));
        for array in arrays.iter_mut().filter(|array| array.precision != inputs.precision) {
            array.to_mut().precision = inputs.precision;
        }
        let mut results = self.definition.formula(&Inputs { arrays: &arrays, ..*inputs });
        let last = self.tensors.last().map(|tensor| ("best", tensor));
        let wanted = self.outputs().iter().map(|tensor| (tensor.slot.name, tensor)).chain(last);
        let take = |(name, tensor): (&str, &Tensor)| {
            let mut shape = sizes_of(&tensor.form);
            axis_of(tensor).into_iter().for_each(|(axis, range)| shape[axis] = range.len());
            Some(results.swap_remove(results.iter().position(|result| result.0 == name)?).1.reshaped(&shape))
        };
        wanted.filter_map(take).collect()
    }

    pub fn evaluate(&self, inputs: &Inputs) -> Vec<Array> {
        let (label, size) = self.longest_rows().unwrap_or((0, 1));
        let step = ((CHUNK_ELEMENTS * size as f64 / self.largest_array()) as usize).max(self.least_chunk(label));
        if 2 * step > size {
            return self.evaluate_rows(inputs, None);
        }
        let mut chunks: Vec<Vec<Array>> = Vec::new();
        for first in (0..size).step_by(step) {
            let results = self.evaluate_rows(inputs, Some((label, first..size.min(first + step))));
            chunks.resize_with(results.len(), Vec::new);
            chunks.iter_mut().zip(results).for_each(|(chunks, result)| chunks.push(result));
        }
        let join = |(chunks, tensor): (Vec<Array>, &Tensor)| {
            let axis = tensor.form.iter().position(|dim| dim.label() == Some(label));
            Array::joined(axis.expect("every output has every axis of rows"), &chunks)
        };
        chunks.into_iter().zip(self.outputs().iter().chain(self.tensors.last())).map(join).collect()
    }

    /// Each chunk goes over the inputs that lack `label` again, so it must hold as much as they do.
    fn least_chunk(&self, label: usize) -> usize {
        let size = |has_label: bool| {
            let tensors = self
                .tensors
                .iter()
                .filter(|tensor| tensor.form.iter().any(|dim| dim.label() == Some(label)) == has_label);
            let others = |tensor: &Tensor| {
                tensor.form.iter().filter(|dim| dim.label() != Some(label)).map(|dim| dim.size).product()
            };
            tensors.map(others).max().unwrap_or(1usize)
        };
        size(false).div_ceil(size(true))
    }

    /// The formula as a kernel.
    pub fn evaluate_in_place(&self, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]) {
        if self.is_empty() {
            return;
        }
        let (sources, targets) = buffers.split_at_mut(self.input_count());
        let read = |(buffer, tensor): (&Buffer, &Tensor)| {
            let rows = matrices(buffer.operand).map(|(offset, axes)| buffer.read_rows(offset, axes, 0));
            let values = rows.reduce(|mut all, more| {
                all.extend(more);
                all
            });
            Cow::Owned(Array::new(sizes_of(&tensor.form), values.unwrap_or_default()))
        };
        let arrays = Vec::from_iter(sources.iter().zip(&self.tensors).map(read));
        let inputs = Inputs {
            case: &self.case,
            arithmetic,
            judged: None,
            precision: None,
            tensors: &self.tensors,
            arrays: &arrays,
        };
        for (buffer, result) in targets.iter_mut().zip(self.evaluate(&inputs)) {
            let mut first = 0;
            for (offset, axes) in matrices(buffer.operand) {
                let len = axes[0].0 * axes[1].0;
                buffer.write_rows(offset, axes, 0, &result.value[first..first + len]);
                first += len;
            }
        }
    }

    /// Whether a contract's `input_bits` are those of inputs of this type.
    pub fn is_limited_input(&self, dtype: DType) -> bool {
        dtype == self.case.dtype() && !(dtype.is_integer() && dtype.bytes() == 1)
    }
}

/// An operand as matrices in the order of its indices: where each starts, and its axes.
fn matrices(operand: &Operand) -> impl Iterator<Item = (usize, crate::buffer::MatrixAxes)> + use<'_> {
    let from_last = |back: usize| {
        operand.shape.len().checked_sub(back).map_or((1, 0), |axis| (operand.shape[axis], operand.strides[axis]))
    };
    let axes = if operand.is_contiguous() { [(1, 0), (operand.len(), 1)] } else { [from_last(2), from_last(1)] };
    (0..operand.len()).step_by(axes[0].0 * axes[1].0).map(move |number| (operand.nth_offset(number), axes))
}
