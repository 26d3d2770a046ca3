"""Every op's formula against implementations that are not ours, and every gradient against its forward op."""

import itertools
import json
import math
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from kernelproof import _core

HERE = Path(__file__).resolve().parent
KNOWN_BUGS = HERE.parents[1] / "known-bugs/torch.yaml"
# The most cases of each op that are taken from its quick sweep.
SAMPLE = 32
TRIES = 2
# A parameter that no case's text shows, with the one that sets it.
FOLLOWS = {"enable_gqa": "kv_heads"}
STORAGE = ("layout", "view_")


def command(*arguments):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    arguments = [sys.executable, "-m", "kernelproof", *map(str, arguments)]
    done = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def ops():
    """Each op with its types, but for the BLAS routines, which real libraries and `test_routines_outside` confirm."""
    found = {op: types.split() for op, types in re.findall(r"^(\w+): .*\n  types: (.*)", command("ops"), re.MULTILINE)}
    assert {"gemm", "attention_backward", "interpolate"} <= found.keys()
    routines = {op for op in found if "batching" in (param[0] for param in _core.Op(op).params)} - {"gemm"}
    return {op: types for op, types in found.items() if op not in routines | {"invalid"}}


@pytest.fixture
def run(tmp_path):
    """Gives the cases that pass. None may fail."""

    def passed(backend, *selection):
        results = tmp_path / "results.jsonl"
        command("run", "-b", backend, "--known-bugs", KNOWN_BUGS, "--budget", 600, "--json", results, *selection)
        events = map(json.loads, results.read_text().splitlines())
        return {event["id"] for event in events if event.get("outcome") == "pass"}

    return passed


def op_of(case):
    return case.partition(":")[0]


def settings(case):
    return dict(re.findall(r"(\w+)=([^,]+)", case))


class Coverage:
    """What must be seen of each op: every parameter away from its default, and every choice of behaviour."""

    def __init__(self, ops):
        plain = command("list", *(f"{op}:{types[0]}" for op, types in ops.items())).split()
        # A case's text leaves out defaults, but for those of its sizes.
        self.defaults = {op_of(case): settings(case) for case in plain}
        self.missing = {op: self.wanted(op) for op in ops}

    @staticmethod
    def wanted(op):
        params = _core.Op(op).params
        # The first choice is the default.
        choices = {
            f"{name}={one}" for name, _, choices in params for one in choices[1:] if not name.startswith(STORAGE)
        }
        return {FOLLOWS.get(name, name) for name, _, _ in params} | choices

    def add(self, case):
        """Says whether the case showed anything new."""
        op = op_of(case)
        changed = settings(case).items() - self.defaults[op].items()
        new = self.missing[op] & {text for name, value in changed for text in (name, f"{name}={value}")}
        self.missing[op] -= new
        return bool(new)


def listed(ops, *selection):
    return command("list", "--op", ",".join(ops), *selection).split()


def choose(ops, dtype, candidates):
    """Some of each op's quick sweep, in `dtype` if it has that, and the first candidates that show each setting."""
    sweeps = defaultdict(list)
    for case in listed(ops):
        op, own, *_ = case.split(":")
        if own == dtype or dtype not in ops[op]:
            sweeps[op].append(case)
    chosen = dict.fromkeys(case for sweep in sweeps.values() for case in sweep[:: math.ceil(len(sweep) / SAMPLE)])
    # No implementation takes every combination, so each setting gets several tries.
    for _ in range(TRIES):
        coverage = Coverage(ops)
        chosen |= dict.fromkeys(case for case in candidates if case not in chosen and coverage.add(case))
    return list(chosen)


def not_shown(ops, passed):
    coverage = Coverage(ops)
    for case in passed:
        coverage.add(case)
    return {op: sorted(missing) for op, missing in coverage.missing.items() if missing}


def test_every_op_and_parameter_agrees_with_an_outside_implementation(ops, run):
    candidates = listed(ops, "--category", "standard", "--dtype", "f64,bool") + listed(ops)
    candidates += listed(ops, "--category", "nightly", "--dtype", "f16", "-k", "exhaustive")
    left, passed = choose(ops, "f64", candidates), set()
    for target in ("torch", HERE / "outside/beyond_pytorch.py", HERE / "outside/composed.py"):
        passed |= run(f"python:{target}", *left)
        left = [case for case in left if case not in passed]
    assert not_shown(ops, passed) == {}


def test_every_gradient_is_the_derivative_of_its_forward_op(ops, run):
    gradients = {op: types for op, types in ops.items() if "_backward" in op}
    cases = choose(gradients, "f32", listed(gradients, "--category", "standard", "--dtype", "f32"))
    assert not_shown(gradients, run(f"python:{HERE / 'outside/derivatives.py'}", *cases)) == {}


def test_pytorch_passes_in_narrower_types(run):
    ops = ["conv1d", "rms_norm", "softmax", "gelu", "cat"]
    passed = run("python:torch", "--op", ",".join(ops), "--dtype", "f32,bf16")
    assert {tuple(case.split(":")[:2]) for case in passed} == set(itertools.product(ops, ["f32", "bf16"]))


def test_known_bugs_have_reproducers():
    named = set(re.findall(r'reason: "(\w+)', KNOWN_BUGS.read_text()))
    shown = set(re.findall(r"@fault\ndef (\w+)", (HERE.parents[1] / "reproducers/pytorch.py").read_text()))
    assert named and named <= shown
