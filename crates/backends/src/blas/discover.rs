//! Finding installed BLAS libraries by their file names.

use std::collections::HashSet;
use std::env;
use std::path::PathBuf;

const NAMES: &[&str] = &[
    "libopenblas.so.0",
    "libopenblas64.so.0",
    "libopenblas64_.so.0",
    "libblis.so.4",
    "libblis.so.5",
    "libblis64.so.4",
    "libblis-mt.so",
    "libmkl_rt.so",
    "libmkl_rt.so.2",
    "libmkl_rt.so.3",
    "libflexiblas.so.3",
    "libarmpl.so",
    "libblas.so.3",
    "libblas64.so.3",
];

/// Where Debian keeps each of the libraries that can stand for `libblas.so.3`.
fn alternatives() -> Vec<String> {
    let threaded = ["openblas", "openblas64", "blis", "blis64"]
        .into_iter()
        .flat_map(|name| ["serial", "pthread", "openmp"].map(|threads| format!("{name}-{threads}")));
    ["blas", "blas64", "atlas"].map(String::from).into_iter().chain(threaded).collect()
}

pub fn installed() -> Vec<String> {
    let system = PathBuf::from(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH));
    let mut folders: Vec<PathBuf> = alternatives().iter().map(|folder| system.join(folder)).collect();
    folders.extend(["/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from));
    folders.extend(
        ["CONDA_PREFIX", "VIRTUAL_ENV", "MKLROOT"]
            .into_iter()
            .filter_map(env::var_os)
            .map(|root| PathBuf::from(root).join("lib")),
    );
    folders.extend(env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths));
    folders.push(system);

    let mut seen = HashSet::new();
    let paths = folders.iter().flat_map(|folder| NAMES.iter().map(move |name| folder.join(name)));
    paths
        .filter(|path| path.canonicalize().is_ok_and(|real| seen.insert(real)))
        .map(|path| format!("blas:{}", path.display()))
        .collect()
}
