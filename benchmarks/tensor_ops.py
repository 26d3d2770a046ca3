"""The harness's time for a checked call of large neural-network ops, beside PyTorch's usual check.

Needs PyTorch and the kernelproof package. Both sides get one thread, and the kernel's own time is left out of both.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

ROUNDS = 3
BACKEND = os.environ.get("BACKEND", "python:torch")
ATTENTION = "attention:f32:batch=1,heads=32,q_len=2048,head_dim=128"
HEADS = [(1, 32, 2048, 128)] * 3

WORK: dict[str, tuple[Callable[..., torch.Tensor], list[tuple[int, ...]]]] = {
    "softmax:f32:shape=4096x4096": (partial(functional.softmax, dim=-1), [(4096, 4096)]),
    "layer_norm:f32:shape=4096x4096": (
        lambda x, weight, bias: functional.layer_norm(x, (4096,), weight, bias),
        [(4096, 4096), (4096,), (4096,)],
    ),
    "conv2d:f32:shape=32x64x56x56,out_channels=64,kernel_size=3,padding=1": (
        partial(functional.conv2d, padding=1),
        [(32, 64, 56, 56), (64, 64, 3, 3)],
    ),
    ATTENTION: (functional.scaled_dot_product_attention, list(HEADS)),
    ATTENTION + ",is_causal=true": (partial(functional.scaled_dot_product_attention, is_causal=True), list(HEADS)),
}

# It prints the largest resident set, in KiB, of the command that follows or of any process under it.
PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print(resource.getrusage(-1).ru_maxrss)"


def theirs(op: Callable[..., torch.Tensor], shapes: list[tuple[int, ...]]) -> float:
    start = time.perf_counter()
    inputs = [torch.randn(shape) for shape in shapes]
    reference = op(*(tensor.double() for tensor in inputs))
    filled = time.perf_counter()
    result = reference.float()
    resumed = time.perf_counter()
    torch.testing.assert_close(result, reference.float())
    return filled - start + time.perf_counter() - resumed


def ours(case: str, backend: str = BACKEND) -> tuple[float, float]:
    """Seconds for each checked call, with the repeats charged to them, and the peak memory in MiB."""
    # The first case takes the worker's start-up.
    run = [
        sys.executable,
        "-m",
        "kernelproof",
        "run",
        "attention:f32:batch=1,heads=1,q_len=1",
        case,
        "-b",
        backend,
        "-j1",
        "--json",
        "-",
    ]
    lines = subprocess.run(
        [sys.executable, "-c", PEAK, *run], check=True, capture_output=True, text=True
    ).stdout.splitlines()
    first, large = (event for event in map(json.loads, lines[:-1]) if event["event"] == "case")
    assert large["outcome"] == "pass", large
    seconds = large["at_seconds"] - first["at_seconds"] - large["kernel_seconds"]
    return seconds / large["calls"], int(lines[-1]) / 1024


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    print("seconds for a checked call, besides the kernel:  PyTorch, kernelproof, ratio")
    for case, (op, shapes) in WORK.items():
        peer = statistics.median(theirs(op, shapes) for _ in range(ROUNDS))
        own = statistics.median(ours(case)[0] for _ in range(ROUNDS))
        print(f"{peer:7.3f} {own:7.3f} {own / peer:5.2f}  {case}", flush=True)
    print("peak MiB of a worker, with PyTorch in it, on causal attention with one head of 64 features")
    # PyTorch's math back end would itself hold every score.
    for length in (2048, 4096, 8192, 16384):
        case = f"attention:f32:batch=1,heads=1,q_len={length},is_causal=true"
        print(
            f"{ours(case, 'python:torch,kernel=sdpa_flash')[1]:7.0f}  length {length}; its scores in f64 would take {length**2 / 2**17:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
