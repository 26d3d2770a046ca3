//! A kernel to be checked. It knows nothing of kernelproof.

use std::ops::{AddAssign, Mul};

/// `out = a @ b`, for contiguous row-major matrices: `a` is m by k, and `b` is k by n.
pub fn matmul<T: Copy + Default + AddAssign + Mul<Output = T>>(a: &[T], b: &[T], out: &mut [T], [m, n, k]: [usize; 3]) {
    out.fill(T::default());
    for i in 0..m {
        for step in 0..k {
            for (sum, &factor) in out[i * n..][..n].iter_mut().zip(&b[step * n..][..n]) {
                *sum += a[i * k + step] * factor;
            }
        }
    }
}
