"""Working out from a function's signature which tensors and parameters it takes."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import NamedTuple

from . import _core

OUT = "out"
# `out` names the output tensor, so the type parameter of that name needs another.
OUT_DTYPE = "out_dtype"


class Binding(NamedTuple):
    """How to call a function. Operands are given by their positions in the op."""

    positional: tuple[int, ...]
    by_keyword: dict[str, int]
    out: tuple[int, ...]
    outputs: tuple[int, ...]
    params: tuple[str, ...]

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
    readable = [(index, name, written) for index, (name, read, written) in enumerate(op.operands) if read]
    # With a `beta` of zero, an operand that is updated is not read, so a kernel may do without it.
    needed = [name for _, name, written in readable if not (written and "beta" in names)]
    positional = [one for one in arguments if one.kind <= Parameter.POSITIONAL_OR_KEYWORD and one.name != OUT]
    free = [one for one in positional if one.name not in names or one.name in needed]
    if len(free) < len(needed):
        free = positional[: len(needed)]
    has_rest = any(one.kind == Parameter.VAR_POSITIONAL for one in arguments)
    taken: dict[int, Parameter | None] = {}
    for position, (index, name, _) in enumerate(readable):
        argument = free[position] if position < len(free) else None
        if name in needed:
            if argument is None and not has_rest:
                raise TypeError(f"a {op.name} kernel takes {len(needed)} tensors by position: {', '.join(needed)}")
            taken[index] = argument
        elif argument and (argument.name.lower() == name.lower() or _is_plain_tensor(argument, names)):
            taken[index] = argument
    return taken


def _is_plain_tensor(argument: Parameter, names: list[str]) -> bool:
    """Whether an argument is neither a setting of the kernel's own nor a misspelt parameter."""
    return argument.default is Parameter.empty and "did you mean" not in _core.unknown("", argument.name, names)


def bind(op: _core.Op, function: Callable[..., object], can_write: bool) -> Binding:
    """`can_write` says whether the framework's tensors can be changed."""
    arguments = _arguments(function)
    params = {argument_name(name): (name, choices) for name, _, choices in op.params}
    tensors = _tensor_arguments(op, arguments, list(params))
    outputs = tuple(index for index, (_, _, written) in enumerate(op.operands) if written)
    spare = tuple(index for index in outputs if index not in tensors and can_write)

    out: tuple[int, ...] = ()
    taken = []
    for argument in (one for one in arguments if one not in tensors.values()):
        name, by_name = argument.name, argument.kind != Parameter.POSITIONAL_ONLY
        if argument.kind == Parameter.VAR_KEYWORD:
            taken += [param for param, shown_by_operands, _ in op.params if not shown_by_operands]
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
        if argument and argument is not arguments[position]
    }
    positional = tuple(index for index in tensors if index not in by_keyword.values())
    return Binding(positional, by_keyword, out, outputs, tuple(dict.fromkeys(taken)))
