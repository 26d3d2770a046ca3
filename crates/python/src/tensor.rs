//! An operand in place, as any framework's `from_dlpack` takes it.

use kernelproof_numerics::DType;
use kernelproof_ops::Operand;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::dlpack::View;

const UNSIGNED: u8 = 1;

/// A type's name in the frameworks, and its code in DLPack.
pub fn in_frameworks(dtype: DType) -> (&'static str, u8) {
    match dtype {
        DType::F32 | DType::Tf32 => ("float32", 2),
        DType::F64 => ("float64", 2),
        DType::F16 => ("float16", 2),
        DType::Bf16 => ("bfloat16", 4),
        DType::C64 => ("complex64", 5),
        DType::C128 => ("complex128", 5),
        DType::E4m3 => ("float8_e4m3fn", 10),
        DType::E4m3Fnuz => ("float8_e4m3fnuz", 11),
        DType::E5m2 => ("float8_e5m2", 12),
        DType::E5m2Fnuz => ("float8_e5m2fnuz", 13),
        DType::I8 => ("int8", 0),
        DType::I32 => ("int32", 0),
        DType::I64 => ("int64", 0),
        DType::Bool => ("bool", 6),
        DType::U8 => ("uint8", UNSIGNED),
    }
}

#[pyclass(frozen, module = "kernelproof._core")]
pub struct Tensor {
    view: View,
    span_bytes: usize,
}

impl Tensor {
    /// `gpu` is the number of the GPU that holds it, if one does.
    pub fn new(operand: &Operand, pointer: *mut u8, gpu: Option<usize>) -> Self {
        // An empty operand may lie at a guard page, which a framework would take for a bad pointer.
        let address = if operand.is_empty() { 0 } else { pointer as usize };
        let view = View {
            address,
            device: gpu.map_or([1, 0], |ordinal| [2, ordinal as i32]),
            type_code: in_frameworks(operand.dtype).1,
            bits: 8 * operand.dtype.bytes() as u8,
            axes: operand.shape.iter().chain(&operand.strides).map(|&size| size as i64).collect(),
        };
        Self { view, span_bytes: operand.span_bytes() }
    }
}

#[pymethods]
impl Tensor {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.view.axes[..self.view.axes.len() / 2])
    }

    fn holds(&self, address: usize) -> bool {
        (self.view.address..self.view.address + self.span_bytes).contains(&address)
    }

    /// The same memory as unsigned integers, for a type that a framework has and cannot import.
    fn bits(&self) -> Self {
        Self { view: View { type_code: UNSIGNED, ..self.view.clone() }, ..*self }
    }

    /// The backend orders the streams itself, and the memory is never copied.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let _ = (stream, dl_device, copy);
        self.view.capsule(py, max_version.is_some_and(|(major, _)| major >= 1))
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        self.view.device.into()
    }
}
