"""`kp.check`."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from . import _core
from ._declaration import Function, contract_entries, declarations_of, dtype_names

in_worker = False
"""A worker that runs a file must not start that file's checks again."""


class Failure(NamedTuple):
    """The cases that fail with one symptom."""

    outcome: str
    smallest: str
    detail: str


class Report(NamedTuple):
    counts: Counter[str]
    """The number of cases with each outcome."""
    calls: int
    """Checked calls."""
    failures: list[Failure]
    text: str
    """What the command would print."""

    def __repr__(self) -> str:
        return self.text


class CheckError(AssertionError):
    """A case failed, or nothing was checked."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


class UnavailableError(RuntimeError):
    """The kernel or the backend cannot be loaded."""


class Request(NamedTuple):
    sources: list[str]
    dtypes: list[str]
    categories: list[str]
    keyword: str | None
    seed: int
    timeout: float | None
    budget: float | None
    jobs: int | None
    contract: list[tuple[str, str]]
    all_fills: bool
    ops: Sequence[str] = ()


def _texts(name: str, given: object) -> list[str]:
    """Takes nothing, one text or path, or several."""
    if given is None:
        return []
    several = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not several or not all(isinstance(one, str | os.PathLike) for one in several):
        raise ValueError(f"`{name}` must be a string or a list of them, not {given!r}")
    return [str(one) for one in several]


def _check_numbers(request: Request) -> None:
    for name, least in (("seed", 0), ("jobs", 1)):
        value = getattr(request, name)
        if value is not None and not (hasattr(value, "__index__") and least <= value < 2**64):
            raise ValueError(f"`{name}` must be a whole number from {least}, not {value!r}")
    for name in ("timeout", "budget"):
        value = getattr(request, name)
        if value is not None and not (isinstance(value, int | float) and 0 < value < 2**63):
            raise ValueError(f"`{name}` must be a positive number of seconds, not {value!r}")


def _run_kernel(kernel: Function, request: Request, *scopes: dict[str, object]) -> str:
    # These take long to import, and neither the command nor most workers need them.
    import tempfile

    from ._files import name_of
    from ._parcel import pack

    if not (declarations := declarations_of(kernel)):
        raise ValueError(f'{kernel!r} is neither a backend nor a kernel; mark it, as in kp.kernel("matmul")(function)')
    if not request.sources:
        # This spares making the sweeps that the kernel would only refuse.
        declared = [dtype for declaration in declarations for dtype in declaration.dtypes]
        request = request._replace(ops=[one.op for one in declarations], dtypes=request.dtypes or declared)
    with tempfile.NamedTemporaryFile(prefix="kernelproof") as parcel:
        parcel.write(pack(kernel))
        parcel.flush()
        return _core.run(f"python:{name_of(kernel, *scopes)}", parcel.name, request)


def _unavailable(reason: str, text: str) -> Exception:
    """Only a missing GPU is a skip: a kernel that does not load must not turn a test run green."""
    if "PYTEST_CURRENT_TEST" in os.environ and "pytest" in sys.modules:
        try:
            _core.device_count()
        except RuntimeError as no_gpu:
            if str(no_gpu) in reason:
                from unittest import SkipTest

                return SkipTest(reason)
    return UnavailableError(text)


def check(
    kernel: Function | str,
    *,
    cases: str | Iterable[str] | None = None,
    suite: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    dtypes: object = None,
    category: str | Iterable[str] | None = None,
    k: str | None = None,
    seed: int = 0,
    timeout: float | None = None,
    budget: float | None = None,
    jobs: int | None = None,
    contract: Mapping[str, object] | None = None,
    all_fills: bool = False,
) -> Report:
    """Checks a kernel in worker processes. By default it runs the quick sweep of the kernel's op and types.

    Args:
        kernel: A function marked with `kernel`, or a backend as `-b` names it.
        cases: Cases to run in place of the sweep, such as `"matmul:f32:m=3,n=5,k=33"`.
        suite: Suite files to run in place of the sweep.
        dtypes: Only these types.
        category: `quick`, `standard`, `nightly`, or a suite's own.
        k: Only the cases that match, as in pytest: `"f32 and not transa=t"`.
        seed: Draws other data and placements for the same cases.
        timeout: The deadline for one call, in seconds.
        budget: Skips the cases that are left after this many seconds. The quick sweep of a kernel has 30.
        jobs: The number of workers.
        contract: What the kernel promises, on top of what it declares.
        all_fills: Runs every fill on the largest cases too.

    Raises:
        CheckError: An `AssertionError` with the report, if a case failed or nothing was checked.
        UnavailableError: If the kernel cannot be loaded. Under pytest, a missing GPU is a skip instead.
        ValueError: If an argument is not valid.
    """
    __tracebackhide__ = True
    if in_worker:
        return Report(Counter(), 0, [], "")
    if not isinstance(k, str | None):
        raise ValueError(f'`k` must be an expression such as "f32 and not transa=t", not {k!r}')  # noqa: TRY004
    sources = _texts("cases", cases) + _texts("suite", suite)
    types = [] if dtypes is None else dtype_names(dtypes)
    categories = [name for text in _texts("category", category) for name in text.split(",")]
    request = Request(sources, types, categories, k, seed, timeout, budget, jobs, contract_entries(contract), all_fills)
    _check_numbers(request)
    if isinstance(kernel, str):
        found = json.loads(_core.run(kernel, None, request))
    else:
        caller = sys._getframe(1)
        found = json.loads(_run_kernel(kernel, request, dict(caller.f_locals), caller.f_globals))
    failures = [Failure(**failure) for failure in found["failures"]]
    report = Report(Counter(found["counts"]), found["calls"], failures, found["report"].rstrip())
    if found["unavailable"] is not None:
        raise _unavailable(found["unavailable"], f"the backend is unavailable: {found['unavailable']}")
    if not found["passed"]:
        raise CheckError(report)
    return report
