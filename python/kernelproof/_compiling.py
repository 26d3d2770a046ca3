"""Telling a kernel that is being compiled from one that hangs."""

import sys
import threading
import time
from types import FrameType

from . import _core

_COMPILERS = (
    "cupy.cuda.compiler",
    "jax._src.compiler",
    "jax._src.interpreters.mlir",
    "numba.core.compiler",
    "numba.cuda.compiler",
    "torch._dynamo.convert_frame",
    "torch._inductor.async_compile",
    "torch._inductor.codecache",
    "torch._inductor.compile_fx",
    "torch.utils.cpp_extension",
    "triton.compiler",
    "triton.runtime.build",
    "triton.testing",  # Where the autotuner times its configurations.
)
_PERIOD_SECONDS = 0.1
_MOST_SECONDS_A_CALL = 600


def _compiling_call(frame: FrameType | None, root: FrameType) -> FrameType | None:
    """The frame that `root` has called, if a compiler is at work below it."""
    call, is_compiling = None, False
    while frame is not None and frame is not root:
        is_compiling |= str(frame.f_globals.get("__name__")).startswith(_COMPILERS)
        call, frame = frame, frame.f_back
    return call if is_compiling else None


def watch_for_compilers() -> None:
    """From now on, holds off the deadline whenever something that the caller has called is compiling."""
    thread, root = threading.get_ident(), sys._getframe(1)

    def watch() -> None:
        last_call, since = None, 0.0
        while True:
            time.sleep(_PERIOD_SECONDS)
            if call := _compiling_call(sys._current_frames().get(thread), root):
                if call is not last_call:
                    last_call, since = call, time.monotonic()
                if time.monotonic() - since < _MOST_SECONDS_A_CALL:
                    _core.still_compiling()

    threading.Thread(target=watch, name="kernelproof compile watch", daemon=True).start()
