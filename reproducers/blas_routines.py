"""Findings in BLAS routines other than gemm, with nothing of kernelproof's. Each prints a result or dies.

python3 blas_routines.py LIBRARY FINDING
"""

import ctypes
import mmap
import os
import sys
from collections.abc import Callable
from ctypes import c_double, c_float, c_void_p
from math import nan
from typing import Any

ROW, COL, N, T, C, UPPER, LOWER, LEFT, NON_UNIT = 101, 102, 111, 112, 113, 121, 122, 141, 131
FAR = (1 << 29) + 16
mappings = []


def doubles(*values: float) -> Any:
    return (c_double * len(values))(*values)


def mapped(size: int) -> int:
    """Zeros between two inaccessible pages. The address is that of their end."""
    size = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    mappings.append(mmap.mmap(-1, size + 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE | 0x4000))
    start = ctypes.addressof(ctypes.c_char.from_buffer(mappings[-1]))
    for guard in (start, start + mmap.PAGESIZE + size):
        ctypes.CDLL(None).mprotect(c_void_p(guard), mmap.PAGESIZE, 0)
    return start + mmap.PAGESIZE + size


def guarded(count: int) -> c_void_p:
    """Complex doubles that end at an inaccessible page."""
    return c_void_p(mapped(16 * count) - 16 * count)


def spare() -> Any:
    return doubles(*[1.0] * 256)


def dsdot(blas: Any) -> object:
    blas.cblas_dsdot.restype = c_double
    x = (c_float * 32)(*[1 + 2**-12] * 32)
    return blas.cblas_dsdot(32, x, 1, x, 1), "must be", 32 * (1 + 2**-12) ** 2


def sdsdot_of_nothing(blas: Any) -> object:
    blas.cblas_sdsdot.restype = c_float
    return blas.cblas_sdsdot(0, c_float(1), spare(), 1, spare(), 1), "must be 1"


def conjugated_before_refusal(blas: Any) -> object:
    """The library's handler ends the process, so a child makes the call."""
    y = doubles(5, 7)
    shared = mmap.mmap(-1, ctypes.sizeof(y))
    shared.write(bytes(y))
    y = type(y).from_buffer(shared)
    if os.fork() == 0:
        blas.cblas_zhemv(ROW, 0, 1, ONE, spare(), 1, spare(), 1, ONE, y, 1)
        os._exit(0)
    os.wait()
    return list(y), "must be 5, 7"


def changed(start: list[float], right: str, call: Callable[[Any, Any], object]) -> Callable[[Any], object]:
    def finding(blas: Any) -> object:
        operand = doubles(*start)
        call(blas, operand)
        return list(operand), "must be", right

    return finding


ZERO, ONE, NANS = doubles(0, 0), doubles(1, 0), doubles(nan, nan)
FINDINGS: dict[str, Callable[[Any], object]] = {
    "gemv-past-x": lambda blas: blas.cblas_zgemv(COL, N, 6, 1, ONE, spare(), 6, guarded(1), 1, ZERO, spare(), 1),
    "hemv-past-y": lambda blas: blas.cblas_zhemv(COL, UPPER, 1, ONE, spare(), 1, spare(), 1, ZERO, guarded(1), 1),
    "dot-past-x": lambda blas: blas.cblas_zdotu_sub(1, guarded(1), 2, spare(), 1, spare()),
    "far-backward": lambda blas: blas.cblas_zcopy(4, guarded(3 * FAR + 1), -FAR, spare(), 1),
    "far-row-major": lambda blas: blas.cblas_zhemv(
        ROW, UPPER, 2, ONE, spare(), 2, spare(), 1, ZERO, guarded(FAR + 1), FAR
    ),
    "empty-row-major": lambda blas: blas.cblas_zgemv(ROW, C, 0, 1, ONE, spare(), 1, spare(), 1, ZERO, spare(), 1),
    "dsdot": dsdot,
    "sdsdot-empty": sdsdot_of_nothing,
    "zero-increment": changed(
        [5, 0],
        "5, 0, after xerbla",
        lambda blas, y: blas.cblas_zhemv(ROW, UPPER, 1, ONE, spare(), 1, spare(), 0, ONE, y, 1),
    ),
    "early-conjugate": conjugated_before_refusal,
    "scal-nan": changed([nan, 0], "nan, nan", lambda blas, x: blas.cblas_zscal(1, doubles(0, 1), x, 1)),
    "syrk-beta-zero": changed(
        [nan], "0", lambda blas, c: blas.cblas_dsyrk(COL, LOWER, N, 1, 0, c_double(1), spare(), 1, c_double(0), c, 1)
    ),
    "spmv-beta-zero": changed(
        [nan], "0", lambda blas, y: blas.cblas_dspmv(COL, UPPER, 1, c_double(0), spare(), spare(), 1, c_double(0), y, 1)
    ),
    "symm-alpha-zero": changed(
        [1, 1], "0, 0", lambda blas, c: blas.cblas_zsymm(COL, LEFT, UPPER, 1, 1, ZERO, NANS, 1, NANS, 1, ZERO, c, 1)
    ),
}

if __name__ == "__main__":
    print("returned", FINDINGS[sys.argv[2]](ctypes.CDLL(sys.argv[1])))
