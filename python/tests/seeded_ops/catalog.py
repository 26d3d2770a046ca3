"""Declaring kernels and their variants, and calling one."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .memory import Array, is_float, load, store

Function = Callable[..., Any]
Tensors = Sequence[Array | None]
FLOATS = ("f32", "f16", "bf16")


@dataclass(frozen=True, eq=False)
class Kernel:
    op: str
    function: Function
    dtypes: tuple[str, ...]
    widens: bool
    """Whether floats are converted to the type of the arithmetic as they are loaded."""
    make_valid: Function | None
    """Changes random inputs in place where the op demands it, as for indices and saved statistics."""
    limits: str
    contract: Mapping[str, object] | None

    @functools.cached_property
    def arguments(self) -> list[inspect.Parameter]:
        """The tensors, and then by keyword the parameters."""
        return list(inspect.signature(self.function).parameters.values())[1:]


@dataclass(frozen=True)
class Run:
    """A kernel's first argument. `"name" in run` says whether a fault or a right variation is on."""

    flags: tuple[str, ...]
    op: str = ""
    wide: Any = np.float64
    storage: Any = np.float64
    outs: Sequence[Array] = ()
    """For their shapes and types. A kernel returns its results, which are rounded as they are stored."""

    def __contains__(self, flag: str) -> bool:
        return flag in self.flags

    def narrow(self, x: Array) -> Array:
        """Rounds to the type of the case."""
        return x.astype(self.storage).astype(x.dtype)


EXACT = Run(())


@dataclass(frozen=True)
class Variant:
    kernel: Kernel
    flags: tuple[str, ...]
    dtypes: tuple[str, ...]
    is_fault: bool = False

    @property
    def name(self) -> str:
        return ".".join((self.kernel.op, *self.flags))

    @property
    def twin(self) -> "Variant":
        """The same kernel without the fault."""
        return Variant(self.kernel, self.flags[:-1], self.kernel.dtypes) if self.is_fault else self

    def __call__(self, tensors: Tensors, params: Mapping[str, Any], outs: Sequence[Array], exact: bool = False) -> None:
        """Computes in f32, or if `exact` in f64 with no narrow intermediate."""
        kernel, wide = self.kernel, np.float64 if exact else np.float32
        run = Run(self.flags, kernel.op, wide, wide if exact or tensors[0] is None else tensors[0].dtype, outs)
        loaded = [None if x is None else load(x, position, self.flags) for position, x in enumerate(tensors)]
        if kernel.widens:
            loaded = [x.astype(wide, order="C") if x is not None and is_float(x) else x for x in loaded]
        named = {one.name: params[one.name] for one in kernel.arguments[len(tensors) :]}
        results = kernel.function(run, *loaded, **named)
        present = [one for one in results if one is not None] if isinstance(results, tuple) else [results]
        for result, out in zip(present, outs, strict=True):
            store(np.reshape(result, out.shape), out, self.flags)


_variants: dict[str, Variant] = {}


def seeded(
    op: str,
    faults: str = "",
    correct: str = "",
    *,
    dtypes: tuple[str, ...] = FLOATS,
    widens: bool = True,
    make_valid: Function | None = None,
    limits: str = "",
    contract: Mapping[str, object] | None = None,
) -> Callable[[Function], Function]:
    """Lists a kernel's variants, as words.

    `online.no_rescale` is the fault `no_rescale` in the right variant `online`, which is its twin and is checked too.
    A suffix such as `:f16,bf16` names the only types in which a fault has a meaning.
    """

    def register(function: Function) -> Function:
        kernel = Kernel(op, function, dtypes, widens, make_valid, limits, contract)
        for words, is_fault in ((faults, True), (correct, False)):
            for word in words.split():
                flags, _, only = word.partition(":")
                variant = Variant(kernel, tuple(flags.split(".")), tuple(only.split(",")) if only else dtypes, is_fault)
                _variants.update({one.name: one for one in (variant.twin, variant)})
        return function

    return register


@functools.cache
def variants() -> dict[str, Variant]:
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("kernels"))]):
        import_module(f"{__package__}.kernels.{module.name}")
    return _variants
