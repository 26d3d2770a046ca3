//! The Rust route of `benchmarks/routes.py`: checks a closure that calls `cblas_sgemm` on a suite,
//! and prints the number of checked calls.
#![allow(unsafe_code)]

use std::process::ExitCode;

use kernelproof::op::GemmShape;
use kernelproof::{Check, DType, Kernel};

type Matrix = *mut u8;
type Sgemm = unsafe extern "C" fn(i32, i32, i32, i32, i32, i32, f32, Matrix, i32, Matrix, i32, f32, Matrix, i32);

fn main() -> ExitCode {
    let [_, library, suite] = &std::env::args().collect::<Vec<_>>()[..] else {
        eprintln!("this program is run by benchmarks/routes.py");
        return ExitCode::SUCCESS;
    };
    // SAFETY: the library is a BLAS with 32-bit integers, and outlives the check.
    let library = unsafe { libloading::Library::new(library.as_str()) }.expect("the library loads");
    // SAFETY: this is the type of that function.
    let sgemm: Sgemm = *unsafe { library.get("cblas_sgemm") }.expect("the library has CBLAS");
    let kernel = Kernel::new("gemm", &[DType::F32], move |call| {
        let shape = GemmShape::of(call.case).expect("the op is gemm");
        let layout = if shape.row_major { 101 } else { 102 };
        let [transa, transb] = shape.transposes.map(|transpose| 111 + transpose as i32);
        let ([m, n, k], [lda, ldb, ldc]) =
            ([shape.m, shape.n, shape.k].map(|size| size as i32), shape.leading.map(|ld| ld as i32));
        let ([a, b, c], [alpha, beta]) =
            ([0, 1, 2].map(|index| call.pointer(index)), [shape.alpha.re as f32, shape.beta.re as f32]);
        // SAFETY: the operands have these sizes.
        unsafe { sgemm(layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) };
    });
    let findings = Check::new().suite(suite).run(kernel.takes(&["transa", "transb", "alpha", "beta"]));
    assert!(findings.passed, "{}", findings.report);
    println!("{}", findings.calls);
    ExitCode::SUCCESS
}
