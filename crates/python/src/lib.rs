//! `kernelproof._core`: what the Python package needs of the Rust core. `_core.pyi` gives its types.

mod backend;
mod check;
mod declaration;
mod dlpack;
mod hint;
mod tensor;
mod values;

use std::ffi::OsString;

use kernelproof_runner::Launch;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

// Small cases make many small allocations. This also keeps our heap apart from a faulty kernel's.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

kernelproof_backends::export_xerbla!();

fn bad_input(problem: impl ToString) -> PyErr {
    PyValueError::new_err(problem.to_string())
}

/// How to reach the `worker` command through this interpreter.
fn own_launch(py: Python<'_>) -> PyResult<Launch> {
    let start = kernelproof_backends::python_arguments("kernelproof.__main__");
    Ok(Launch {
        program: py.import("sys")?.getattr("executable")?.extract()?,
        arguments: start.into_iter().chain(["worker".into()]).collect(),
        environment: Vec::new(),
    })
}

/// Runs a command line and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
    let launch = own_launch(py)?;
    Ok(py.detach(|| kernelproof::cli::main(arguments, &launch)))
}

/// The number of GPUs. If there is none, it raises the reason.
#[pyfunction]
fn device_count(py: Python<'_>) -> PyResult<usize> {
    py.detach(kernelproof_backends::cuda::device_count).map_err(PyRuntimeError::new_err)
}

#[pyfunction]
fn still_compiling() {
    kernelproof_runner::still_compiling();
}

#[pyfunction]
fn unknown(what: &str, given: &str, known: Vec<String>) -> String {
    kernelproof_ops::unknown(what, given, known)
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::backend::serve;
    #[pymodule_export]
    use crate::check::{run, why_unavailable};
    #[pymodule_export]
    use crate::declaration::{Op, validate};
    #[pymodule_export]
    use crate::tensor::Tensor;
    #[pymodule_export]
    use crate::{command, device_count, still_compiling, unknown};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
