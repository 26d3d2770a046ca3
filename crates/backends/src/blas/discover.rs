//! Finding installed BLAS libraries by their file names.

use crate::platform::find_libraries;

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
    find_libraries(&alternatives(), NAMES).iter().map(|path| format!("blas:{}", path.display())).collect()
}
