//! `python:FILE`: the kernels that a Python file marks. The backend itself is in the Python
//! package, since the command never links libpython.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use crate::catalog::{Family, Setting, path_target};
use crate::spec::Spec;

pub const FAMILY: Family = Family {
    name: "python",
    usage: "python:FILE, or python:torch for PyTorch's own ops",
    options: &[
        Setting { name: "python", help: "the interpreter, in which kernelproof is installed", values: &[] },
        Setting { name: "kernel", help: "only the kernel of this name", values: &[] },
        Setting {
            name: "device",
            help: "`cuda` runs python:torch on the GPUs, and a number chooses one",
            values: &["cpu", "cuda", "N"],
        },
    ],
    environment: crate::blas::FAMILY.environment,
    target: path_target,
    open: |_| Err("a Python kernel runs only in a Python worker".into()),
    discover: Vec::new,
};

pub fn chosen_interpreter(spec: &Spec) -> Option<OsString> {
    spec.option("python").map(OsString::from).or_else(|| env::var_os("KERNELPROOF_PYTHON"))
}

/// The interpreter is the option's, `KERNELPROOF_PYTHON`, the active environment's, or `python3`.
pub fn worker(spec: &Spec) -> (OsString, Vec<OsString>) {
    let in_environment = || Some(Path::new(&env::var_os("VIRTUAL_ENV")?).join("bin/python").into());
    let interpreter = chosen_interpreter(spec).or_else(in_environment).unwrap_or_else(|| "python3".into());
    (interpreter, python_arguments("kernelproof._worker"))
}

/// What makes an interpreter run the `main` of one of the package's modules.
pub fn python_arguments(module: &str) -> Vec<OsString> {
    // With -m, a file in the working directory could stand in for any module.
    let start = format!(
        "import sys; sys.path[:] = filter(None, sys.path); from importlib.util import find_spec; \
         find_spec('kernelproof') or sys.exit(f'the kernelproof package is missing: install its wheel or source \
         folder with `{{sys.executable}} -m pip install PATH`, or choose an interpreter with the option python=PATH'); \
         from {module} import main; main()"
    );
    vec!["-c".into(), start.into()]
}
