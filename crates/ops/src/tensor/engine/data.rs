//! Drawing the inputs of one call.

use std::borrow::Cow;

use bytemuck::cast_slice_mut;
use kernelproof_numerics::{Array, DType, Double, Float, Format, Stream, pow2};

use super::form::sizes_of;
use super::problem::{Inputs, Problem};
use crate::case::Case;
use crate::contract::Contract;
use crate::recipe::Fill;

pub struct Data<'a> {
    pub case: &'a Case,
    pub fill: Fill,
    pub contract: &'a Contract,
    pub random: Stream,
    /// Whether subnormal inputs stay, even for a kernel that may flush them.
    pub keeps_subnormals: bool,
    problem: &'a Problem,
    arrays: Vec<Option<Array>>,
}

impl<'a> Data<'a> {
    pub(super) fn new(problem: &'a Problem, fill: Fill, contract: &'a Contract, random: Stream) -> Self {
        let (arrays, keeps_subnormals) = (vec![None; problem.input_count()], !contract.flushes_subnormals);
        Self { case: &problem.case, fill, contract, random, keeps_subnormals, problem, arrays }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.problem.tensors[..self.arrays.len()].iter().position(|tensor| tensor.slot.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    pub fn shape(&self, name: &str) -> Vec<usize> {
        sizes_of(&self.problem.tensors[self.position(name).expect("the input exists")].form)
    }

    pub fn dtype(&self, name: &str) -> DType {
        self.problem.tensors[self.position(name).expect("the input exists")].dtype
    }

    /// The format of the case's type, with the bits that the contract promises to use.
    pub fn format(&self) -> Float {
        let format = self.case.dtype().format().float().unwrap_or(Float::F32);
        Float { precision: format.precision.min(self.contract.input_bits), ..format }
    }

    /// Sets an input, if the case has it, to `values` rounded to its type.
    pub fn put(&mut self, name: &str, mut values: Vec<f64>) {
        let Some(position) = self.position(name) else { return };
        let dtype = self.problem.tensors[position].dtype;
        let (format, bits) = (dtype.format(), self.contract.input_bits);
        if self.problem.is_limited_input(dtype) && bits < format.precision() {
            let truncate = |value: &mut f64| *value = f64::from_bits(value.to_bits() & u64::MAX << (53 - bits));
            values.iter_mut().for_each(truncate);
        }
        round_all(format, &mut values);
        if let Some(least) = format.float().filter(|_| !self.keeps_subnormals).map(Float::min_normal) {
            values.iter_mut().for_each(|value| *value = if value.abs() < least { 0.0 } else { *value });
        }
        self.arrays[position] = Some(Array::new(self.shape(name), values));
    }

    pub fn set(&mut self, name: &str, mut draw: impl FnMut(&mut Stream) -> f64) {
        if self.has(name) {
            let values = (0..self.shape(name).iter().product()).map(|_| draw(&mut self.random)).collect();
            self.put(name, values);
        }
    }

    /// Draws an input one row along `axes` at a time. `draw` gets a row of zeros, and its number.
    pub fn set_rows(&mut self, name: &str, axes: &[usize], mut draw: impl FnMut(&mut [f64], usize, &mut Stream)) {
        if self.has(name) {
            let shape = self.shape(name);
            let mut values = vec![0.0; shape.iter().product()];
            for (number, row) in values.chunks_mut(axes.iter().map(|&axis| shape[axis]).product()).enumerate() {
                draw(row, number, &mut self.random);
            }
            self.put(name, Array::new(shape.clone(), values).rows_put_back(&shape, axes).value);
        }
    }

    /// Replaces some elements of an input, and at least one, by the given values.
    pub fn sprinkle(&mut self, name: &str, one_in: usize, choices: &[f64]) {
        let mut values = self.get(name).value.clone();
        let (len, first) = (values.len(), self.random.below(choices.len()));
        for turn in 0..len.div_ceil(one_in) {
            // A kernel's edge code runs on the last elements.
            let place = if turn == 0 && self.random.coin() { len - 1 } else { self.random.below(len) };
            values[place] = choices[(first + turn) % choices.len()];
        }
        self.put(name, values);
    }

    /// An input as it stands. One that was not drawn yet is drawn from N(0,1), or from small integers.
    pub fn get(&mut self, name: &str) -> &Array {
        let position = self.position(name).expect("the input exists");
        if self.arrays[position].is_none() {
            match self.dtype(name) {
                DType::Bool => self.set(name, |random| f64::from(random.coin())),
                DType::U8 => self.set(name, |random| random.below(256) as f64),
                dtype if dtype.is_integer() => self.set(name, |random| random.signed(127)),
                _ => self.set(name, Stream::normal),
            }
        }
        self.arrays[position].as_ref().expect("it was just drawn")
    }

    fn complete(&mut self) {
        let problem = self.problem;
        problem.tensors[..self.arrays.len()].iter().for_each(|tensor| _ = self.get(tensor.slot.name));
    }

    /// Runs a formula on the inputs as they stand, as a backward op needs for what the forward one saved.
    pub fn compute<R>(&mut self, formula: impl FnOnce(&Inputs) -> R) -> R {
        self.complete();
        let arrays = Vec::from_iter(self.arrays.iter().flatten().map(Cow::Borrowed));
        formula(&Inputs {
            case: self.case,
            arithmetic: &Double,
            judged: None,
            precision: None,
            tensors: &self.problem.tensors,
            arrays: &arrays,
        })
    }

    pub(super) fn finish(mut self) -> Vec<Array> {
        self.complete();
        self.arrays.into_iter().flatten().collect()
    }

    /// A number of either sign whose exponent is uniform from `least` to `most`.
    pub fn log_uniform(random: &mut Stream, least: i32, most: i32) -> f64 {
        let significand = random.signed(1) * f64::from_bits(1f64.to_bits() | random.bits() >> 12);
        significand * pow2(least + random.below((most - least + 1) as usize) as i32)
    }
}

fn round_all(format: Format, values: &mut [f64]) {
    let mut words = [0u64; 512];
    for values in values.chunks_mut(words.len()).filter(|_| format != Format::Float(Float::F64)) {
        format.encode_into(values, cast_slice_mut(&mut words), 1);
        format.decode_into(cast_slice_mut(&mut words), 1, values);
    }
}
