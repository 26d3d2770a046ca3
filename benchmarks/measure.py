"""Running commands and counting the processor time that they and their children use."""

import json
import os
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELPROOF = Path(os.environ.get("KERNELPROOF", ROOT / "target" / "release" / "kernelproof"))


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float


@dataclass
class Run:
    cost: Cost
    passed: int
    calls: int
    kernel_seconds: float


def cost_of(command: list[str], stdin: str = "", cwd: str | None = None) -> Cost:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu, wall = cpu_seconds(), time.perf_counter()
    subprocess.run(command, input=stdin, text=True, cwd=cwd, check=True, capture_output=True)
    return Cost(cpu_seconds() - cpu, time.perf_counter() - wall)


def kernelproof_run(*arguments: str) -> Run:
    """Times `kernelproof run`, with its supervisor, its workers and a JSON report."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "run.jsonl")
        cost = cost_of([str(KERNELPROOF), "run", *arguments, "--json", str(report)])
        summary = json.loads(report.read_text().splitlines()[-1])
    return Run(cost, summary["counts"]["pass"], summary["calls"], summary["kernel_seconds"])
