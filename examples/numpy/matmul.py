"""A blocked matrix product. Check it with `python matmul.py` or `kernelproof run -b python:matmul.py`."""

import kernelproof as kp
import numpy as np

BLOCK = 32


@kp.kernel("matmul", dtypes=["f32", "f64"], limits="batch == none, vector == none")
def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    out = np.zeros((m, n), a.dtype)
    for start in range(0, k, BLOCK):
        out += a[:, start : start + BLOCK] @ b[start : start + BLOCK]
    return out


if __name__ == "__main__":
    print(kp.check(matmul))
