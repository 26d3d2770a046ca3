"""kernelproof beside Netlib's xblat3s, on the same OpenBLAS and the same grid of sgemm calls.

Needs Debian's libblas-test and libopenblas0-serial, and `cargo build --release`.
"""

import platform
import re
import statistics
import tempfile
from pathlib import Path

from measure import cost_of, kernelproof_run

LIBRARIES = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
OPENBLAS = LIBRARIES / "openblas-serial"
SIZES = [1, 8, 16, 24, 32, 40, 48, 56, 64]
ROUNDS = 3

SUITE = f"""
tests:
  - op: gemm
    dtype: f32
    m,ldc: {[[size, size + 1] for size in SIZES]}
    n: {SIZES}
    k: {SIZES}
    transa: [n, t, c]
    transb: [n, t, c]
    alpha: [0, 1, 0.7]
    beta: [0, 1, 1.3]
"""

XBLAT_INPUT = "\n".join(
    ["'summary'", "6", "'snapshot'", "-1", "F", "F", "F", "16.0"]
    + [str(len(SIZES)), " ".join(map(str, SIZES)), "3", "0.0 1.0 0.7", "3", "0.0 1.0 1.3"]
    + ["SGEMM  T", ""]
)


def xblat_rate(folder: str) -> float:
    command = ["env", f"LD_LIBRARY_PATH={OPENBLAS}", str(LIBRARIES / "blas" / "xblat3s")]
    cost = cost_of(command, XBLAT_INPUT, folder)
    passed = re.search(r"PASSED THE COMPUTATIONAL TESTS \( *(\d+)", Path(folder, "summary").read_text())
    assert passed, "xblat3s did not pass"
    return int(passed[1]) / cost.cpu_seconds


def main() -> None:
    backend = f"blas:{OPENBLAS / 'libblas.so.3'}"
    theirs, calls, cases = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "grid.yaml")
        suite.write_text(SUITE)
        for _ in range(ROUNDS):
            theirs.append(xblat_rate(folder))
            run = kernelproof_run(str(suite), "-b", backend)
            calls.append(run.calls / run.cost.cpu_seconds)
            cases.append(run.passed / run.cost.cpu_seconds)
    their_rate, call_rate, case_rate = map(statistics.median, (theirs, calls, cases))
    print(f"xblat3s      {their_rate:8,.0f} checked calls per CPU second, one for each case")
    print(f"kernelproof  {call_rate:8,.0f} checked calls per CPU second: {call_rate / their_rate:.1f}x")
    print(f"kernelproof  {case_rate:8,.0f} cases per CPU second: {case_rate / their_rate:.2f}x")
    for name, arguments in [("the embedded backends", []), ("OpenBLAS", ["-b", backend])]:
        quick = kernelproof_run("--op", "gemm", *arguments)
        print(f"quick on {name}: {quick.passed:,} cases, {quick.calls:,} calls, {quick.cost.wall_seconds:.1f} s")


if __name__ == "__main__":
    main()
