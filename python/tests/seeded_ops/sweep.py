"""Running many variants through `quick` with few workers, and with no shrinking."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from .catalog import Kernel, Variant

Event = dict[str, Any]


class Result(NamedTuple):
    case: str
    outcome: str
    detail: str
    printed: str

    @property
    def is_alarm(self) -> bool:
        return self.outcome == "known-bug"


def _rounds(variants: Iterable[Variant]) -> list[list[Variant]]:
    """A worker can serve one kernel of each op."""
    rounds: dict[int, list[Variant]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for variant in variants:
        rounds[seen[variant.kernel.op]].append(variant)
        seen[variant.kernel.op] += 1
    return list(rounds.values())


def _run(variants: Sequence[Variant], *arguments: str, trace: bool = False) -> list[tuple[Variant, Event]]:
    backend = f"python:{Path(__file__).with_name('worker.py')}"
    command = [sys.executable, "-m", "kernelproof", "run", "-b", backend, "-j", "1", "--json", "-", *arguments]
    settings = {"SEEDED": " ".join(one.name for one in variants), "SEEDED_TRACE": "1" if trace else ""}
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    events = [json.loads(line) for line in run.stdout.splitlines()]
    if not events or events[-1]["event"] != "summary" or events[-1]["unavailable"] or events[-1]["interrupted"]:
        raise RuntimeError(run.stderr)
    by_op = {one.kernel.op: one for one in variants}
    return [(by_op[event["op"]], event) for event in events if event["event"] == "case"]


def quick_cases(variants: Sequence[Variant]) -> dict[Variant, list[str]]:
    """The cases that `quick` has for each variant, in its order."""
    cases: dict[Kernel, list[Event]] = defaultdict(list)
    for group in _rounds({one.kernel: one.twin for one in variants}.values()):
        # With no time to run any, the sweep is fitted to the kernels and listed as skipped.
        for variant, event in _run(group, "--op", ",".join(one.kernel.op for one in group), "--budget", "0.000001"):
            cases[variant.kernel].append(event)
    return {one: [event["id"] for event in cases[one.kernel] if event["dtype"] in one.dtypes] for one in variants}


def check(cases: Mapping[Variant, Sequence[str]], trace: bool = False) -> dict[Variant, list[Result]]:
    """Every case is marked as a known bug, so that a failure is neither replayed nor shrunk."""

    def run_round(group: list[Variant]) -> list[tuple[Variant, Event]]:
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as suite:
            tests = [{"case": cases[variant]} for variant in group]
            json.dump({"tests": tests, "known_bugs": [{"reason": "seeded"}]}, suite, indent=1)
            suite.flush()
            return _run(group, suite.name, trace=trace)

    results: dict[Variant, list[Result]] = {variant: [] for variant in cases}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for events in pool.map(run_round, _rounds(variant for variant in cases if cases[variant])):
            for variant, event in events:
                outcome, detail = event["outcome"].removeprefix("unexpected-"), event.get("detail", "")
                # An exception is a mistake in the seeded kernel, and must not count as a catch.
                if "Traceback" in detail:
                    raise RuntimeError(f"{variant.name} on {event['id']}: {detail}")
                results[variant].append(Result(event["id"], outcome, detail, event.get("output", "")))
    return results
