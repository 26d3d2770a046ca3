"""Running one test on several targets: the processor, a model of a device, and the device itself.

pytest loads this wherever the package is installed, so it leaves alone every test that does not ask for it.
"""

import argparse
import contextlib
import functools
import os
import re
from collections.abc import Generator, Iterable

import pytest

from . import _core

_DEFAULT_BACKENDS = {"cpu": "reference", "model": "model:h100", "hardware": "cuda"}
# The last spellings of each are PopART's.
_SPELLINGS = {"cpu": "cpu", "model": r"model|ipumodel\d*|sim\d*", "hardware": "hardware|hw"}
_TARGET = "kernelproof_target"


class Backend(str):
    """A backend as `kp.check` and `-b` take it."""

    target: str
    """`cpu`, `model` or `hardware`."""


def _targets(names: Iterable[object]) -> list[str]:
    def target(name: str) -> str:
        for known, spellings in _SPELLINGS.items():
            if re.fullmatch(spellings, name.strip(), re.IGNORECASE):
                return known
        raise pytest.UsageError(_core.unknown("target", name, list(_SPELLINGS)))

    return list(dict.fromkeys(target(name) for text in names for name in str(text).split(",") if name))


def _add_option(parser: pytest.Parser, flag: str) -> None:
    text = "run tests only on these targets: cpu, model, hardware (default: TEST_TARGET, or else all)"
    parser.getgroup("kernelproof").addoption(flag, action="append", dest=_TARGET, metavar="A,B", help=text)


def pytest_addoption(parser: pytest.Parser) -> None:
    _add_option(parser, "--kernelproof-target")
    for target, backend in _DEFAULT_BACKENDS.items():
        parser.addini(f"kernelproof_{target}", f"the backend of the {target} target ({backend})", default=backend)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None, object, object]:
    result = yield
    # A project that has a `--target` of its own keeps it.
    with contextlib.suppress(ValueError, argparse.ArgumentError):
        _add_option(parser, "--target")
    return result


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "targets(*names): run the test on each of cpu, model and hardware that is named")
    config.addinivalue_line("markers", "requires_device(count=1): skip the test unless there are this many GPUs")
    _targets(config.getoption(_TARGET) or [])


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("targets")
    if _TARGET not in metafunc.fixturenames:
        if marker is None:
            return
        metafunc.fixturenames.append(_TARGET)
    chosen = _targets(metafunc.config.getoption(_TARGET) or [os.environ.get("TEST_TARGET", "")])

    def param(target: str) -> object:
        reason = f"the target {target} is not selected, only {', '.join(chosen)}"
        return pytest.param(target, marks=[pytest.mark.skip(reason)] if chosen and target not in chosen else [])

    declared = _targets(marker.args if marker and marker.args else _SPELLINGS)
    metafunc.parametrize(_TARGET, [param(target) for target in declared], indirect=True)


def pytest_runtest_setup(item: pytest.Item) -> None:
    for marker in item.iter_markers("requires_device"):
        count = marker.args[0] if marker.args else marker.kwargs.get("count", 1)
        try:
            found = _core.device_count()
            reason = f"this machine has {found}"
        except RuntimeError as error:
            found, reason = 0, str(error)
        if found < count:
            pytest.skip(f"needs {count} GPU{'s' * (count != 1)}: {reason}")


_why_unavailable = functools.cache(_core.why_unavailable)


@pytest.fixture
def kernelproof_target(request: pytest.FixtureRequest) -> Backend:
    """What `backend` gives, for projects that have another fixture of that name."""
    backend = Backend(request.config.getini(f"kernelproof_{request.param}"))
    backend.target = request.param
    if reason := _why_unavailable(backend):
        pytest.skip(f"the target {backend.target} ({backend}) is unavailable: {reason}")
    return backend


@pytest.fixture
def backend(kernelproof_target: Backend) -> Backend:
    """Runs the test once for each target, and gives that target's backend."""
    return kernelproof_target
