"""Loads and stores, with the faults that any kernel can have in them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

Array = np.ndarray[Any, Any]


def is_float(x: Array) -> bool:
    return x.dtype.kind not in "biu"


def differ(ones: Sequence[Array], others: Sequence[Array]) -> bool:
    """Whether any bit of value differs. The sign of zero counts, and all NaNs are one value."""
    for one, other in zip(ones, others, strict=True):
        bits = f"u{one.itemsize}"
        unlike = one.view(bits) != other.view(bits)
        if unlike.any() and (unlike & ((one == one) | (other == other))).any():  # noqa: PLR0124
            return True
    return False


def restrided(x: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    return as_strided(x.view(f"u{x.itemsize}"), shape, strides).view(x.dtype)


def _as_contiguous(x: Array) -> Array:
    return restrided(x, (x.size,), (x.itemsize,)).reshape(x.shape)


def load(x: Array, position: int, flags: tuple[str, ...]) -> Array:
    if not flags or x.size == 0 or x.ndim == 0:
        return x
    if position == 1 and "other_taken_as_contiguous" in flags:
        return _as_contiguous(x)
    if position > 0:
        return x
    if "input_taken_as_contiguous" in flags:
        return _as_contiguous(x)
    if "inner_stride_taken_as_one" in flags:
        return restrided(x, x.shape, (*x.strides[:-1], x.itemsize))
    if "address_taken_as_aligned" in flags:
        start = restrided(x, (2,), (-(x.ctypes.data % 16),))[1:]
        return restrided(start, x.shape, x.strides)
    if "offsets_wrap_at_32_bits" in flags:
        offsets = np.tensordot(np.array(x.strides) // x.itemsize, np.indices(x.shape), 1)
        wrapped: Array = restrided(x, (offsets.max() + 1,), (x.itemsize,))[offsets % 2**32]
        return wrapped
    return x


def store(result: Array, out: Array, flags: tuple[str, ...]) -> None:
    if "store_truncates" in flags and out.itemsize < result.itemsize and is_float(out):
        rounded = result.astype(out.dtype)
        went_up = np.abs(rounded.astype(result.dtype)) > np.abs(result)
        result = np.asarray(rounded.view(f"u{out.itemsize}") - went_up).view(out.dtype)
    if "output_taken_as_contiguous" in flags and out.size:
        out = _as_contiguous(out)
    if "row_tail_not_stored" in flags and out.ndim and out.shape[-1] > 8:
        whole = out.shape[-1] // 8 * 8
        result, out = result[..., :whole], out[..., :whole]
    if "grid_rounds_down" in flags and out.size > 256:
        is_covered = np.arange(out.size).reshape(out.shape) < out.size // 256 * 256
        result = np.where(is_covered, result.astype(out.dtype), out)
    out[...] = result
