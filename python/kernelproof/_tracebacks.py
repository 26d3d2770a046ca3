"""Exceptions in words, with only the frames that the user wrote."""

import os
import sysconfig
from traceback import StackSummary, TracebackException

_OURS = (os.path.dirname(__file__) + os.sep, "<frozen ")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


def _is_library(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY) or "site-packages" in path or "dist-packages" in path


def _trim(trace: TracebackException | None) -> None:
    if trace is not None:
        frames = [frame for frame in trace.stack if not frame.filename.startswith(_OURS)]
        # A kernel that is installed is a library itself.
        trace.stack = StackSummary.from_list([frame for frame in frames if not _is_library(frame.filename)] or frames)
        _trim(trace.__cause__)
        _trim(trace.__context__)


def describe(error: BaseException) -> tuple[str, str]:
    """Its type and place, which do not vary with the case as its text may, and its traceback."""
    trace = TracebackException.from_exception(error, lookup_lines=False)
    _trim(trace)
    place = "".join(f" at {os.path.basename(frame.filename)}:{frame.lineno}" for frame in trace.stack[-1:])
    return f"raised {type(error).__name__}{place}", "".join(trace.format()).rstrip()
