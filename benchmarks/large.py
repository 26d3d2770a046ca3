"""The whole command on one large and one tiny f32 case, beside NumPy's usual check on the same OpenBLAS.

Needs NumPy from PyPI, and `cargo build --release`.
"""

import os
import statistics
import sys
from pathlib import Path

import numpy
from measure import cost_of, kernelproof_run

SIZE = 4096
ROUNDS = 3

NUMPY_CHECK = f"""
import numpy as np
a, b = np.random.default_rng(0).standard_normal((2, {SIZE}, {SIZE}), dtype=np.float32)
out = a @ b
assert np.allclose(out, a.astype(np.float64) @ b.astype(np.float64), atol=1e-2)
"""


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    library = next(Path(numpy.__file__).parent.parent.glob("numpy.libs/libscipy_openblas*"))
    case = f"gemm:f32:m={SIZE},n={SIZE},k={SIZE}"
    theirs = statistics.median(cost_of([sys.executable, "-c", NUMPY_CHECK]).cpu_seconds for _ in range(ROUNDS))
    runs = sorted(
        (kernelproof_run(case, "-b", f"blas:{library}") for _ in range(ROUNDS)), key=lambda run: run.cost.cpu_seconds
    )
    ours = runs[ROUNDS // 2]
    kernel, harness = ours.kernel_seconds / ours.calls, (ours.cost.cpu_seconds - ours.kernel_seconds) / ours.calls
    print(f"f32 {SIZE}^3, CPU seconds; the kernel takes {kernel:.2f} a call")
    print(f"  NumPy        {theirs:.2f} for one checked call, {theirs - kernel:.2f} besides the kernel")
    print(f"  kernelproof  {ours.cost.cpu_seconds:.2f} for {ours.calls}, {harness:.3f} a call besides the kernel")
    tiny = statistics.median(kernelproof_run("gemm:f32:m=8,n=8,k=8", "-b", "faer").cost.wall_seconds for _ in range(21))
    print(f"one tiny case, whole command: {tiny * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
