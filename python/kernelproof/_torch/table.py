"""The list of kernels, and ways to make a kernel of a PyTorch function."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._declaration import Function, kernel

WIDE = ("f32", "f64")
HALF_BITS = {"f16": 11, "bf16": 8}
FLOATS = (*WIDE, *HALF_BITS)


class Table:
    def __init__(self, device: str) -> None:
        self.device = device
        self.on_gpu = device == "cuda"
        self.on_cpu = not self.on_gpu
        self.kernels: list[tuple[str, Function]] = []

    def add(
        self,
        op: str,
        function: Function,
        dtypes: Sequence[str] = FLOATS,
        *,
        name: str = "",
        limits: str = "",
        stepwise: bool | str = False,
        contract: Mapping[str, object] | None = None,
    ) -> None:
        """`stepwise` says that a 16-bit case keeps intermediate results in its own type: always, or where a
        limit such as `bias == true` holds."""

        def declare(dtypes: Sequence[str], condition: str = "", **promise: object) -> None:
            options: dict[str, Any] = {"limits": f"{limits},{condition}", "contract": {**(contract or {}), **promise}}
            mark = kernel(op, dtypes, framework="torch", device=self.device, **options)
            self.kernels.append((name or op, mark(function)))

        narrow = [dtype for dtype in dtypes if stepwise and dtype in HALF_BITS]
        if others := [dtype for dtype in dtypes if dtype not in narrow]:
            declare(others)
        condition = stepwise if isinstance(stepwise, str) else ""
        for dtype in narrow:
            declare([dtype], condition, intermediate_bits=HALF_BITS[dtype])
        if narrow and condition:
            declare(narrow, condition.replace("==", "!="))

    def add_product(self, op: str, function: Function, dtypes: Sequence[str] = FLOATS, **options: Any) -> None:
        """A GPU also runs products in tf32."""
        self.add(op, function, dtypes, **options)
        if self.on_gpu:
            with_tf32 = with_setting(function, "allow_tf32", True, torch.backends.cudnn, torch.backends.cuda.matmul)
            self.add(op, with_tf32, ["tf32"], **options)


def with_setting(function: Function, name: str, value: bool, *modules: object) -> Function:
    """Changes a setting of `torch.backends` for each call, from the opposite value."""

    @functools.wraps(function)
    def call(*tensors: Tensor, **params: Any) -> Any:
        for module in modules:
            setattr(module, name, value)
        try:
            return function(*tensors, **params)
        finally:
            for module in modules:
                setattr(module, name, not value)

    return call


def returning(function: Function) -> Function:
    """For a function whose arguments have the names of the op's parameters."""
    return lambda *tensors, **params: function(*tensors, **params)


def writing(function: Function) -> Function:
    """Likewise, for one that takes `out`, so that the output's strides and guards are put to use."""
    return lambda *tensors, out, **params: function(*tensors, out=out, **params)


def gradients(function: Function, grad_out: Tensor, *inputs: Tensor | None) -> tuple[Tensor | None, ...]:
    """By autograd, for an op that has no backward op of its own. An absent input has no gradient."""
    leaves = [None if one is None else one.detach().requires_grad_() for one in inputs]
    found = iter(torch.autograd.grad(function(*leaves), [one for one in leaves if one is not None], grad_out))
    return tuple(None if one is None else next(found) for one in leaves)


def input_gradient(function: Function) -> Function:
    """The backward kernel of a function of one tensor."""
    return lambda grad_out, x, **params: gradients(functools.partial(function, **params), grad_out, x)[0]


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise NotImplementedError(reason)
