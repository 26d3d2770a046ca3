"""The usual checks: one N(0, 1) input in a case's own layout, an f64 reference, and a fixed tolerance."""

import json
import mmap
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401 (It teaches NumPy the names of its types.)
import numpy as np
import torch

from .catalog import Variant
from .memory import Array, differ, is_float

_TORCH_TYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


class Opinion(NamedTuple):
    changed: bool
    assert_close: bool
    """Whether it raises an alarm."""
    allclose: bool


def _zeros(shape: list[int], strides: list[int], name: str) -> Array:
    # Rows may be gigabytes apart, so only the pages that are touched may count as memory.
    span = sum(max(0, size - 1) * stride for size, stride in zip(shape, strides, strict=True)) + 8
    flags = mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0x4000)
    memory = mmap.mmap(-1, span, flags) if span > 1 << 20 else np.zeros(span, np.uint8).data
    return np.ndarray(shape, np.dtype(name), memory, strides=strides)


def _draw(random: np.random.Generator, form: Any) -> Array:
    x = _zeros(*form)
    if is_float(x):
        x[...] = random.standard_normal(x.shape)
    else:
        x[...] = random.integers(0, 2, x.shape) if x.dtype == bool else random.integers(-128, 128, x.shape)
    return x


def _tensor(x: Array) -> torch.Tensor:
    return torch.from_numpy(x.astype(np.float64, order="C"))


def _fails_assert_close(result: Array, reference: Array) -> bool:
    dtype = _TORCH_TYPES.get(result.dtype.name, torch.float64)
    # PyTorch's default for integers and 8-bit floats is equality.
    tolerance = 0 if not is_float(result) or result.itemsize == 1 else None
    pair = (_tensor(result).to(dtype), _tensor(reference).to(dtype))
    try:
        torch.testing.assert_close(*pair, rtol=tolerance, atol=tolerance, equal_nan=True)
    except AssertionError:
        return True
    return False


class Trial:
    """One case of one kernel, from the line that a traced worker printed for it."""

    def __init__(self, variant: Variant, case: str, line: str) -> None:
        inputs, params, self.outputs = json.loads(line)
        self.params = {name: tuple(value) if isinstance(value, list) else value for name, value in params.items()}
        random = np.random.default_rng(zlib.crc32(case.encode()))
        self.tensors = [form and _draw(random, form) for form in inputs]
        if variant.kernel.make_valid:
            variant.kernel.make_valid(random, *self.tensors, **self.params)
        self.reference = self._results(variant.twin, exact=True)
        self.twins: dict[Variant, Sequence[Array]] = {}

    def _results(self, variant: Variant, exact: bool = False) -> Sequence[Array]:
        outs = [_zeros(*form) for form in self.outputs]
        variant(self.tensors, self.params, outs, exact)
        return outs

    def opinion(self, variant: Variant) -> Opinion:
        if variant.twin not in self.twins:
            self.twins[variant.twin] = self._results(variant.twin)
        results = self._results(variant) if variant.is_fault else self.twins[variant]
        pairs = [pair for pair in zip(results, self.reference, strict=True) if differ(pair[:1], pair[1:])]
        return Opinion(
            differ(results, self.twins[variant.twin]),
            any(_fails_assert_close(*pair) for pair in pairs),
            not all(torch.allclose(_tensor(one), _tensor(right), 1e-2, 1e-2, equal_nan=True) for one, right in pairs),
        )
