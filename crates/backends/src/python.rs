//! `python:FILE`: the kernels that a Python file marks. The backend itself is in the Python
//! package, since the command never links libpython.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use crate::catalog::{Family, Setting, path_target};
use crate::spec::Spec;

pub const FAMILY: Family = Family {
    name: "python",
    usage: "python:FILE",
    options: &[
        Setting { name: "python", help: "the interpreter, in which kernelproof is installed", values: &[] },
        Setting { name: "kernel", help: "only the kernel of this name", values: &[] },
        crate::cuda::DEVICE_SETTING,
    ],
    environment: crate::blas::FAMILY.environment,
    target: path_target,
    open: |_| Err("a Python kernel runs only in a Python worker".into()),
    discover: Vec::new,
};

/// The interpreter is the option's, `KERNELPROOF_PYTHON`, the active environment's, or `python3`.
pub fn worker(spec: &Spec) -> (OsString, Vec<OsString>) {
    let in_environment = || Some(Path::new(&env::var_os("VIRTUAL_ENV")?).join("bin/python").into());
    let chosen =
        spec.option("python").map(OsString::from).or_else(|| env::var_os("KERNELPROOF_PYTHON")).or_else(in_environment);
    // With -m, a file in the working directory could stand in for any module.
    let start = "import sys; sys.path[:] = filter(None, sys.path); from kernelproof._worker import main; main()";
    (chosen.unwrap_or_else(|| "python3".into()), vec!["-c".into(), start.into()])
}
