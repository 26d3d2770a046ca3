"""Working out from a function's signature which tensors and parameters it takes."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import NamedTuple

from . import _core

OUT = "out"
# `out` names the output tensor, so the type parameter of that name needs another.
OUT_DTYPE = "out_dtype"
# What optional tensors are often called.
_SHORT_NAMES = ("w", "b", "gamma", "beta", "mask", "zp")


class Binding(NamedTuple):
    """How to call a function. Operands are given by their positions in the op."""

    positional: tuple[int, ...]
    by_keyword: dict[str, int]
    out: tuple[int, ...]
    outputs: tuple[int, ...]
    params: tuple[str, ...]
    switches: tuple[str, ...]
    """The parameters that it honours by taking the tensors which they add."""
    limits: tuple[str, ...]
    operands: tuple[str, ...]

    def receives(self, operand: int) -> bool:
        return operand in (*self.positional, *self.by_keyword.values(), *self.out)


def argument_name(param: str) -> str:
    return OUT_DTYPE if param == OUT else param


def _arguments(function: Callable[..., object]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        # Many compiled functions have no signature.
        return [Parameter("tensors", Parameter.VAR_POSITIONAL)]


def _tensor_arguments(op: _core.Op, arguments: list[Parameter], names: list[str]) -> dict[int, Parameter | None]:
    """The argument for each operand that is given by position. `None` stands for `*args`."""
    readable = {index: name for index, (name, read, _, _) in enumerate(op.operands) if read}
    # With a `beta` of zero, an operand that is updated is not read, so a kernel may do without it.
    needed = [
        name for name, read, written, switch in op.operands if read and not (switch or (written and "beta" in names))
    ]
    positional = [one for one in arguments if one.kind <= Parameter.POSITIONAL_OR_KEYWORD and one.name != OUT]
    free = [one for one in positional if one.name not in names or one.name in readable.values()]
    if len(free) < len(needed):
        free = positional[: len(needed)]
    has_rest = any(one.kind == Parameter.VAR_POSITIONAL for one in arguments)
    taken: dict[int, Parameter | None] = {}
    for index, name in readable.items():
        if name in needed:
            if not free and not has_rest:
                raise TypeError(f"a {op.name} kernel takes {len(needed)} tensors by position: {', '.join(needed)}")
            taken[index] = free.pop(0) if free else None
        elif named := [one for one in arguments if one.name.lower() == name.lower() and one not in taken.values()]:
            taken[index] = named[0]
            free = [one for one in free if one is not named[0]]
        elif free and free[0].name not in readable.values() and _is_plain_tensor(free[0], names):
            taken[index] = free.pop(0)
    return taken


def _limits_of_optional(op: _core.Op, tensors: dict[int, Parameter | None]) -> list[str]:
    """A kernel gets an optional tensor never, always, or either way if its argument has a default."""
    limits = []
    for index, (_, read, _, switch) in enumerate(op.operands):
        argument = tensors.get(index)
        if read and switch and (argument is None or argument.default is Parameter.empty):
            limits.append(f"{switch} {'!=' if argument else '=='} {op.switches[switch]}")
    return limits


def _is_plain_tensor(argument: Parameter, names: list[str]) -> bool:
    """Whether an argument is neither a setting of the kernel's own nor a misspelt parameter."""
    if argument.name in _SHORT_NAMES:
        return argument.default in (None, Parameter.empty)
    return argument.default is Parameter.empty and "did you mean" not in _core.unknown("", argument.name, names)


def bind(op: _core.Op, function: Callable[..., object], can_write: bool) -> Binding:
    """`can_write` says whether the framework's tensors can be changed."""
    arguments = _arguments(function)
    params = {argument_name(name): (name, choices) for name, _, choices in op.params}
    tensors = _tensor_arguments(op, arguments, list(params))
    outputs = tuple(index for index, (_, _, written, _) in enumerate(op.operands) if written)
    spare = tuple(index for index in outputs if index not in tensors and can_write)

    switches = {index: switch for index, (_, read, _, switch) in enumerate(op.operands) if read and switch}
    readable_names = [name for name, read, _, _ in op.operands if read]
    out: tuple[int, ...] = ()
    taken = []
    for argument in (one for one in arguments if one not in tensors.values()):
        name, by_name = argument.name, argument.kind != Parameter.POSITIONAL_ONLY
        if argument.kind == Parameter.VAR_KEYWORD:
            taken += [param for param, shown, _ in op.params if not (shown or param in readable_names)]
        elif name == OUT and by_name and spare:
            out = spare
        elif name in params and by_name:
            param, choices = params[name]
            if choices and (isinstance(argument.default, bool) or argument.annotation in (bool, "bool")):
                raise TypeError(f"`{name}` is given as one of {', '.join(map(repr, choices))}, not as a bool")
            taken.append(param)
        elif argument.default is not Parameter.empty or argument.kind == Parameter.VAR_POSITIONAL:
            continue
        elif name == OUT and by_name:
            raise TypeError("this kernel has no tensor that `out` could name; return the result")
        elif name == OUT or name in params:
            raise TypeError(f"`{name}` is passed by name, so it cannot be positional-only")
        else:
            problem = _core.unknown(f"{op.name} parameter", name, [OUT, *params])
            raise TypeError(f"{problem} (name the output tensor `out`, and give a default to a setting of your own)")

    # A tensor that follows a parameter, as in `gemm(alpha, a, b)`, has to go by keyword too.
    by_keyword = {
        argument.name: index
        for position, (index, argument) in enumerate(tensors.items())
        if argument and (argument.kind == Parameter.KEYWORD_ONLY or argument is not arguments[position])
    }
    positional = tuple(index for index in tensors if index not in by_keyword.values())
    honoured = tuple(switch for index, switch in switches.items() if index in tensors)
    limits, operands = tuple(_limits_of_optional(op, tensors)), tuple(operand[0] for operand in op.operands)
    return Binding(positional, by_keyword, out, outputs, tuple(dict.fromkeys(taken)), honoured, limits, operands)
