//! A case in the form that C reads. It is made once for all the calls of the case.

use std::ffi::{c_char, c_void};
use std::fmt::Display;
use std::ptr::{from_ref, null, null_mut};

use kernelproof_ops::{Case, Operand, Param, Value};

use super::abi::{kp_call, kp_host, kp_param, kp_tensor};
use crate::backend::Call;

/// Owns what the structs point to. Each piece has its own allocation, so none moves as more come.
#[derive(Default)]
struct Storage {
    texts: Vec<String>,
    numbers: Vec<Vec<i64>>,
}

impl Storage {
    fn text(&mut self, text: impl Display) -> *const c_char {
        self.texts.push_mut(format!("{text}\0")).as_ptr().cast()
    }

    fn numbers(&mut self, numbers: &[usize]) -> *const i64 {
        self.numbers.push_mut(numbers.iter().map(|&number| number.try_into().unwrap_or(i64::MAX)).collect()).as_ptr()
    }

    fn tensor(&mut self, operand: &Operand) -> kp_tensor {
        kp_tensor {
            size: size_of::<kp_tensor>(),
            name: self.text(operand.name),
            data: null_mut(),
            dtype: self.text(operand.dtype),
            element_bytes: operand.dtype.bytes(),
            rank: operand.shape.len(),
            shape: self.numbers(&operand.shape),
            strides: self.numbers(&operand.strides),
        }
    }

    fn param(&mut self, param: &Param, value: &Value) -> kp_param {
        let (size, name, text) = (size_of::<kp_param>(), self.text(param.name), self.text(value));
        let plain = kp_param { size, name, text, integer: 0, real: 0.0, imaginary: 0.0, rank: 0, shape: null() };
        match value {
            &Value::Integer(integer) => kp_param { integer: integer as i64, ..plain },
            Value::Scalar(scalar) => kp_param { real: scalar.re, imaginary: scalar.im, ..plain },
            Value::Shape(sizes) => kp_param { rank: sizes.len(), shape: self.numbers(sizes), ..plain },
            &Value::Flag(flag) => kp_param { integer: flag.into(), ..plain },
            Value::Signed(numbers) => {
                let shape = self.numbers.push_mut(numbers.clone()).as_ptr();
                kp_param { integer: numbers[0], rank: numbers.len(), shape, ..plain }
            }
            _ => plain,
        }
    }
}

pub struct Arguments {
    op: *const c_char,
    case_text: *const c_char,
    tensors: Vec<kp_tensor>,
    params: Vec<kp_param>,
    /// C gets arrays of pointers, since an array of structs would fix their size for good.
    tensor_pointers: Vec<*const kp_tensor>,
    param_pointers: Vec<*const kp_param>,
    _storage: Storage,
}

impl Arguments {
    /// The tensors have no data until [`Arguments::place`].
    pub fn new(case: &Case) -> Self {
        let mut storage = Storage::default();
        let params: Vec<_> =
            case.op().params().iter().zip(case.values()).map(|(param, value)| storage.param(param, value)).collect();
        Self {
            op: storage.text(case.op().name()),
            case_text: storage.text(case),
            tensors: case.operands().iter().map(|operand| storage.tensor(operand)).collect(),
            tensor_pointers: Vec::new(),
            param_pointers: params.iter().map(from_ref).collect(),
            params,
            _storage: storage,
        }
    }

    pub fn place(&mut self, call: &Call) {
        for (index, tensor) in self.tensors.iter_mut().enumerate() {
            tensor.data = call.pointer(index).cast();
        }
    }

    /// It points into `self`, and holds until that changes.
    pub fn as_call(&mut self, memory: usize, stream: *mut c_void, host: &'static kp_host) -> kp_call {
        self.tensor_pointers.clear();
        self.tensor_pointers.extend(self.tensors.iter().map(from_ref));
        kp_call {
            size: size_of::<kp_call>(),
            op: self.op,
            case_text: self.case_text,
            tensors: self.tensor_pointers.as_ptr(),
            tensor_count: self.tensors.len(),
            params: self.param_pointers.as_ptr(),
            param_count: self.params.len(),
            memory,
            stream,
            host,
        }
    }
}
