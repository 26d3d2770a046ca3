//! The quick sweep, from an ordinary test.

use kernelproof::{Check, DType, Kernel, tensors};

#[test]
fn matmul_is_right() {
    let kernel = Kernel::new("matmul", &[DType::F32], |call| {
        let [a, b, out] = tensors::<f32, 3>(call);
        my_kernels::matmul(a.data, b.data, out.data, [a.shape[0], b.shape[1], a.shape[1]]);
    });
    // The sweep is fitted to the limits. Those on sizes only keep this test short.
    Check::new().assert(kernel.contiguous().limits("batch == none, vector == none, m <= 70, n <= 70, k <= 70"));
}
