//! A case's parameters as Python values.

use kernelproof_ops::{Case, Kind, Param, Scalar, Value};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyTuple};

use crate::tensor::in_frameworks;

/// The values of the parameters in `names`, and apart from them the names of those that are types.
pub fn values<'py>(py: Python<'py>, case: &Case, names: &[String]) -> PyResult<[Bound<'py, PyDict>; 2]> {
    let (plain, types) = (PyDict::new(py), PyDict::new(py));
    let is_named = |(param, _): &(&Param, _)| names.iter().any(|name| name == param.name);
    for (param, value) in case.op().params().iter().zip(case.values()).filter(is_named) {
        match *value {
            Value::Integer(integer) => plain.set_item(param.name, integer),
            Value::Shape(ref sizes) => plain.set_item(param.name, PyTuple::new(py, sizes)?),
            Value::Signed(ref numbers) if numbers.len() == 1 && param.name != "dims" => {
                plain.set_item(param.name, numbers[0])
            }
            Value::Signed(ref numbers) => plain.set_item(param.name, PyTuple::new(py, numbers)?),
            Value::Flag(flag) => plain.set_item(param.name, flag),
            Value::Scalar(value) => plain.set_item(param.name, scalar(py, case, value)?),
            Value::Type(dtype) => types.set_item(param.name, in_frameworks(dtype).0),
            Value::Choice(value) => plain.set_item(param.name, choice(case, param, value)),
        }?;
    }
    Ok([plain, types])
}

/// Like a C kernel, a Python one gets a scalar in the compute type, where the op has one.
fn scalar<'py>(py: Python<'py>, case: &Case, value: Scalar) -> PyResult<Bound<'py, PyAny>> {
    let (dtype, [re, im]) = match case.get("compute") {
        Some(&Value::Type(compute)) => (compute, [value.re, value.im].map(|part| compute.format().round(part))),
        _ => (case.dtype(), [value.re, value.im]),
    };
    Ok(if dtype.is_complex() {
        PyComplex::from_doubles(py, re, im).into_any()
    } else if dtype.is_integer() && re.fract() == 0.0 {
        (re as i64).into_pyobject(py)?.into_any()
    } else {
        re.into_pyobject(py)?.into_any()
    })
}

/// Conjugating real numbers does nothing, so a kernel for them need not know of `c`.
fn choice(case: &Case, param: &Param, value: &'static str) -> &'static str {
    let is_transpose = param.kind == Kind::Choice(&["n", "t", "c"]);
    if is_transpose && value == "c" && !case.dtype().is_complex() { "t" } else { value }
}
