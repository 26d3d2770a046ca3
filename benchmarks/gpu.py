"""kernelproof beside PyTorch on one GPU: a large bf16 product, and many small f32 ones.

Needs PyTorch with CUDA, and `cargo build --release` (or KERNELPROOF set to the binary).
Start-up is left out on both sides: each is timed after a first, smaller case of the same kind.
"""

import json
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch
from measure import KERNELPROOF

LARGE = 16384
SMALL_CASES = 2000
ROUNDS = 5
GIB = 1 << 30


def torch_check(m: int, n: int, k: int, dtype: torch.dtype) -> None:
    """The usual route: random data, the product, the same in f64, and a comparison."""
    a, b = (torch.randn(shape, dtype=dtype, device="cuda") for shape in [(m, k), (k, n)])
    out = a @ b
    reference = (a.double() @ b.double()).to(dtype)
    assert torch.allclose(out, reference, rtol=2e-2, atol=2e-2 * k**0.5)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def kernelproof_times(cases: list[str]) -> list[tuple[float, int]]:
    """For each case in order: when its result came, and its checked calls."""
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.yaml")
        suite.write_text("tests:\n" + "".join(f"  - {case}\n" for case in cases))
        command = [str(KERNELPROOF), "run", "-b", "cuda,device=0", str(suite), "--json", "-"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    events = [event for event in map(json.loads, output.splitlines()) if event["event"] == "case"]
    assert all(event["outcome"] == "pass" for event in events)
    return [(event["at_seconds"], event["calls"]) for event in events]


def peak_bytes(work: Callable[[], object]) -> int:
    """The most device memory that `work` adds to what is in use, by any process."""
    free_before, _ = torch.cuda.mem_get_info()
    least, done = [free_before], threading.Event()

    def watch() -> None:
        while not done.wait(0.001):
            least.append(torch.cuda.mem_get_info()[0])

    watcher = threading.Thread(target=watch)
    watcher.start()
    work()
    done.set()
    watcher.join()
    return int(free_before - min(least))


def large() -> None:
    warm_up = "gemm:bf16:m=4096,n=4096,k=4096"
    case = f"gemm:bf16:m={LARGE},n={LARGE},k={LARGE}"
    times = [at for at, _ in kernelproof_times([warm_up] + [case] * ROUNDS)]
    ours = statistics.median(later - earlier for earlier, later in pairwise(times))
    our_bytes = peak_bytes(lambda: kernelproof_times([case] * ROUNDS)) - peak_bytes(
        lambda: kernelproof_times(["gemm:bf16"])
    )

    torch_check(4096, 4096, 4096, torch.bfloat16)
    theirs = statistics.median(
        seconds_of(lambda: torch_check(LARGE, LARGE, LARGE, torch.bfloat16)) for _ in range(ROUNDS)
    )
    their_bytes = torch.cuda.max_memory_allocated()
    print(f"bf16 {LARGE}^3  PyTorch {theirs * 1e3:.0f} ms, {their_bytes / GIB:.2f} GiB")
    print(f"bf16 {LARGE}^3  kernelproof {ours * 1e3:.1f} ms, {our_bytes / GIB:.2f} GiB")
    print(f"  {ours / theirs:.2f} of the time, {our_bytes / their_bytes:.2f} of the memory")


def small() -> None:
    shapes = [tuple(random.randint(1, 64) for _ in range(3)) for _ in range(2 * SMALL_CASES)]
    times = kernelproof_times([f"gemm:f32:m={m},n={n},k={k}" for m, n, k in shapes])
    seconds = times[-1][0] - times[SMALL_CASES - 1][0]
    ours = sum(calls for _, calls in times[SMALL_CASES:]) / seconds

    def loop(shapes: list[tuple[int, ...]]) -> None:
        for m, n, k in shapes:
            torch_check(m, n, k, torch.float32)

    loop(shapes[:SMALL_CASES])
    theirs = SMALL_CASES / seconds_of(lambda: loop(shapes[SMALL_CASES:]))
    print(f"small f32  PyTorch {theirs:,.0f} checked calls/s, one for each case")
    print(
        f"small f32  kernelproof {ours:,.0f} checked calls/s ({ours / theirs:.1f}x), {SMALL_CASES / seconds:,.0f} cases/s"
    )


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    large()
    small()
