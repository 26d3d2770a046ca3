"""`kp.check` on `numpy.matmul`, beside the loop that one would write by hand, on the same shapes.

Run it with a Python that has the package installed. Each side is a process of its own, timed from start to end,
and makes the same number of checked calls on each shape. BLAS has one thread on both.
"""

import json
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Cost, cost_of

ROUNDS = 3
SMALL_CASES = 10_000

KERNEL = """
import kernelproof as kp, numpy as np, sys
matmul = kp.kernel("matmul")(np.matmul)
if __name__ == "__main__":
    assert kp.check(matmul, suite=sys.argv[2:] or None, budget=3600).calls == int(sys.argv[1])
"""

LOOP = """
import json, numpy as np, sys
random = np.random.default_rng(0)
for (a_shape, b_shape), calls in json.load(sys.stdin):
    for _ in range(calls):
        a, b = random.random(a_shape, np.float32), random.random(b_shape, np.float32)
        assert np.allclose(np.matmul(a, b), a.astype(np.float64) @ b.astype(np.float64), rtol=1e-3)
"""


def shapes_of(case: str) -> list[list[int]]:
    given = dict(pair.split("=") for pair in case.split(":")[2].split(","))
    m, n, k = (int(given[name]) for name in "mnk")
    shapes = []
    for side, matrix in (("a", [m, k]), ("b", [k, n])):
        batch = given.get(f"batch_{side}", given.get("batch", "none"))
        leading = [] if batch == "none" else [int(size) for size in batch.split("x")]
        shapes.append([k] if given.get("vector") in (side, "both") else leading + matrix)
    return shapes


def compare(title: str, suites: list[str], folder: str) -> None:
    kernel, report = Path(folder, "kernel.py"), Path(folder, "run.jsonl")
    kernel.write_text(KERNEL)
    command = ["-m", "kernelproof", "run", "-b", f"python:{kernel}", *suites, "--budget", "3600"]
    cost_of([sys.executable, *command, "--json", str(report)])
    events = map(json.loads, report.read_text().splitlines())
    work = [(shapes_of(event["id"]), event["calls"]) for event in events if event["event"] == "case"]
    calls = sum(count for _, count in work)

    costs: dict[str, list[Cost]] = {"bare loop": [], "kp.check": []}
    for _ in range(ROUNDS):
        costs["bare loop"].append(cost_of([sys.executable, "-c", LOOP], json.dumps(work)))
        costs["kp.check"].append(cost_of([sys.executable, str(kernel), str(calls), *suites]))
    print(f"{title}: {len(work):,} cases, {calls:,} checked calls")
    for clock in ("wall", "cpu"):
        bare, ours = (calls / statistics.median(getattr(c, f"{clock}_seconds") for c in one) for one in costs.values())
        print(f"  per {clock:4} second: bare loop {bare:7,.0f}, kp.check {ours:7,.0f}: {ours / bare:.1f}x")


def main() -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder:
        draw, suite = random.Random(0), Path(folder, "small.yaml")
        sizes = [
            [1 + number // 64**axis % 64 for axis in range(3)] for number in draw.sample(range(64**3), SMALL_CASES)
        ]
        suite.write_text(f'tests: [{{op: matmul, dtype: f32, "m,n,k": {sizes}}}]')
        compare("sizes from 1 to 64", [str(suite)], folder)
        compare("the quick sweep", [], folder)


if __name__ == "__main__":
    main()
