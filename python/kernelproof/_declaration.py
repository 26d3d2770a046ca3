"""`@kp.kernel`."""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, ParamSpec, TypeVar

from . import _core
from ._frameworks import FRAMEWORKS
from ._signature import OUT, OUT_DTYPE, Binding, bind

P = ParamSpec("P")
R = TypeVar("R")
Function = Callable[..., Any]

_ATTRIBUTE = "_kernelproof_declarations"


class Declaration(NamedTuple):
    op: str
    dtypes: list[str]
    framework: str
    device: str
    contiguous: bool
    limits: str
    contract: list[tuple[str, str]]
    binding: Binding
    module: str
    """Where it was made."""

    @property
    def takes(self) -> tuple[str, ...]:
        return self.binding.params + self.binding.switches


listeners: list[Callable[[Function], None]] = []
"""Each is told of every function that is marked."""


def declarations_of(function: object) -> tuple[Declaration, ...]:
    """One for each `@kp.kernel` on `function`, innermost first."""
    return getattr(function, _ATTRIBUTE, ())


def declare(function: Function, declarations: tuple[Declaration, ...]) -> None:
    setattr(function, _ATTRIBUTE, declarations)


def dtype_names(dtypes: object) -> list[str]:
    """Takes one type or several: names, or the frameworks' own objects."""
    if isinstance(dtypes, str):
        return dtypes.split(",")
    several = dtypes if isinstance(dtypes, Iterable) and not isinstance(dtypes, type) else [dtypes]
    names = [str(getattr(dtype, "__name__", dtype)).rpartition(".")[2] for dtype in several]
    if not names:
        raise ValueError("`dtypes` names no type")
    return names


def contract_entries(contract: Mapping[str, object] | None) -> list[tuple[str, str]]:
    if not isinstance(contract, Mapping | None):
        raise ValueError(f'`contract` must be a dict such as {{"input_bits": 11}}, not {contract!r}')  # noqa: TRY004
    return [(str(key), str(value)) for key, value in (contract or {}).items()]


def kernel(
    op: str,
    dtypes: object = ("f32",),
    *,
    framework: str = "numpy",
    device: str = "cpu",
    contiguous: bool = False,
    limits: str | Iterable[str] = "",
    contract: Mapping[str, object] | None = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Marks a function as a kernel, for `check` and for `kernelproof run -b python:FILE`.

    The function gets the op's tensors by position, and those of its parameters that it names. It returns its result,
    or writes it into an argument named `out`.

    Args:
        op: What it computes. `kernelproof ops` lists the ops and their parameters.
        dtypes: The types that it takes, as names or as the framework's own.
        framework: Whose tensors it takes: `numpy`, `torch`, `jax` or `cupy`.
        device: `cpu` or `cuda`.
        contiguous: Whether it needs contiguous, row-major tensors.
        limits: The sizes that it takes, such as `"k % 16 == 0, batch == none"`. Sweeps are fitted to them.
        contract: What it promises where its types do not say, such as `{"input_bits": 11}`.
    """
    if not isinstance(op, str):
        raise TypeError('name the op, as in @kp.kernel("matmul")')
    described = _core.Op(op)
    if framework not in FRAMEWORKS:
        raise ValueError(_core.unknown("framework", str(framework), list(FRAMEWORKS)))
    adapter = FRAMEWORKS[framework]
    if device not in adapter.devices:
        raise ValueError(_core.unknown(f"{framework} device", str(device), adapter.devices))
    stated = (limits if isinstance(limits, str) else ",".join(limits)).replace(OUT_DTYPE, OUT)
    module = sys._getframe(1).f_globals.get("__name__", "__main__")

    def mark(function: Callable[P, R]) -> Callable[P, R]:
        binding = bind(described, function, can_write=not adapter.immutable)
        is_blind = any(
            read and written and not binding.receives(index)
            for index, (_, read, written, _) in enumerate(described.operands)
        )
        declaration = Declaration(
            described.name,
            dtype_names(dtypes),
            framework,
            device,
            contiguous or adapter.immutable,
            ",".join([*binding.limits, stated, "beta == 0" if is_blind else ""]),
            contract_entries(adapter.contract) + contract_entries(contract),
            binding,
            module,
        )
        _core.validate(declaration)

        # The mark goes on a wrapper, since `function` may be a library's, or be marked again with other types.
        @functools.wraps(function, updated=())
        def marked(*args: P.args, **kwargs: P.kwargs) -> R:
            return function(*args, **kwargs)

        declare(marked, (*declarations_of(function), declaration))
        for listener in listeners:
            listener(marked)
        return marked

    return mark
