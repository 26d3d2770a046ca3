//! One declaration gives a test for each type, set of parameters and backend, such as
//! `product::f64::tall::mine`. This target has `harness = false`.

use std::process::ExitCode;

use kernelproof::{Call, DType, Kernel, Test, Tests, tensors};

fn gemm(call: &mut Call) {
    let sizes = ["m", "n", "k"].map(|name| call.case.integer(name));
    if call.case.dtype() == DType::F32 {
        let [a, b, c] = tensors::<f32, 3>(call);
        my_kernels::matmul(a.data, b.data, c.data, sizes);
    } else {
        let [a, b, c] = tensors::<f64, 3>(call);
        my_kernels::matmul(a.data, b.data, c.data, sizes);
    }
}

fn main() -> ExitCode {
    let dtypes = [DType::F32, DType::F64];
    let product = Test::new("product", "gemm")
        .dtypes(&dtypes)
        .params("tall", "m=193,n=16,k=40,layout=row")
        .params("deep", "m=2,n=3,k=5000,layout=row")
        .on(Kernel::new("gemm", &dtypes, gemm).contiguous().named("mine"))
        // With no GPU, these are listed as ignored.
        .on("cuda");
    Tests::from([product]).run()
}
