"""BLAS's gemm, in place. Check it with `python gemm.py` or `kernelproof run -b python:gemm.py`."""

import kernelproof as kp


def op(matrix, trans):
    return {"n": matrix, "t": matrix.T, "c": matrix.conj().T}[trans]


@kp.kernel("gemm", dtypes=["f32", "c64"])
def gemm(a, b, c, alpha, beta, transa, transb):
    # A factor of zero means that the operand is not read: it may hold NaN.
    c[...] = beta * c if beta != 0 else 0
    if alpha != 0:
        c += alpha * (op(a, transa) @ op(b, transb))


if __name__ == "__main__":
    print(kp.check(gemm))
