"""The process in which Python kernels run."""

import io
import os
import sys
from pathlib import Path

from . import _check, _core
from ._caller import Caller
from ._compiling import watch_for_compilers
from ._declaration import Function, declarations_of
from ._files import kernels_in
from ._tracebacks import describe

_READY_MADE = "torch"
"""The target that stands for PyTorch's own ops. A file of this name is `./torch`."""


def _find(target: str, device: str | None, parcel: str | None) -> list[tuple[str, Function]]:
    if parcel is None and target != _READY_MADE and not os.path.isfile(target):
        raise LookupError(f"there is no file {target}")
    on_gpu = device not in (None, "cpu")
    if parcel is None and target == _READY_MADE and on_gpu:
        # Without a GPU this gives the reason once, and not for each kernel.
        _core.device_count()
    try:
        if parcel is not None:
            from ._parcel import unpack

            return [(target, unpack(Path(parcel).read_bytes()))]
        if target == _READY_MADE:
            from ._torch import kernels

            return kernels("cuda" if on_gpu else "cpu")
        return list(kernels_in(target).items())
    except BaseException as error:
        raise ImportError(f"it cannot be loaded:\n{describe(error)[1]}") from error


def _load(target: str, only: str | None, device: str | None, parcel: str | None) -> list[Caller]:
    """The text of what this raises is the reason why the backend is unavailable."""
    kernels = _find(target, device, parcel)
    if not kernels:
        raise LookupError('it marks no kernel; put a line such as @kp.kernel("matmul") above a function')
    if only is not None and only not in dict(kernels):
        raise LookupError(_core.unknown("kernel", only, list(dict(kernels))))
    import numpy

    # Some of the data is NaN or infinite on purpose.
    numpy.seterr(all="ignore")
    return [
        Caller(name, function, declaration)
        for name, function in kernels
        for declaration in declarations_of(function)
        if only in (None, name)
    ]


def main() -> None:
    """Serves the file that the supervisor names, or the parcel from `kp.check` that is the one argument."""
    parcel = sys.argv.pop() if len(sys.argv) > 1 else None
    _check.in_worker = True
    # Otherwise JAX takes most of the GPU for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # What a kernel prints belongs to the case that is running, even if that crashes.
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(descriptor, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        for descriptor in (1, 2)
    )
    watch_for_compilers()
    _core.serve(lambda target, only, device: _load(target, only, device, parcel))
