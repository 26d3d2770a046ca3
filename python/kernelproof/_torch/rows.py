"""Softmax, cross-entropy and reductions."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .table import Table, gradients, require, writing

aten = torch.ops.aten


def cross_entropy(x: Tensor, target: Tensor, weight: Tensor | None = None, **params: Any) -> Tensor:
    return F.cross_entropy(x, target, weight, **params)


def cross_entropy_backward(
    grad_out: Tensor, x: Tensor, target: Tensor, weight: Tensor | None = None, **params: Any
) -> Tensor | None:
    return gradients(functools.partial(cross_entropy, target=target, weight=weight, **params), grad_out, x)[0]


def prod(x: Tensor, dim: int | tuple[int, ...], keepdim: bool, out: Tensor) -> None:
    require(isinstance(dim, int), "prod takes one axis")
    torch.prod(x, dim, keepdim, out=out)  # type: ignore[arg-type]


def vector_norm(x: Tensor, ord: str, **params: Any) -> Any:
    return torch.linalg.vector_norm(x, float(ord), **params)


def add_to(table: Table) -> None:
    for op in ("sum", "mean", "amax", "amin", "var", "cumsum", "topk"):
        table.add(op, writing(getattr(torch, op)))
    # The processor's kernels keep the exponentials or their sum in the input's type.
    table.add("softmax", writing(torch.softmax), stepwise=table.on_cpu)
    table.add("log_softmax", writing(torch.log_softmax), stepwise=table.on_cpu)
    table.add("prod", prod)
    # A GPU stores `grad * y` first.
    table.add(
        "softmax_backward",
        lambda grad, y, dim: aten._softmax_backward_data(grad, y, dim, y.dtype),
        stepwise=table.on_gpu,
    )
    table.add("log_softmax_backward", lambda grad, y, dim: aten._log_softmax_backward_data(grad, y, dim, y.dtype))
    table.add("cross_entropy", cross_entropy, stepwise=True)
    table.add("cross_entropy_backward", cross_entropy_backward, stepwise=True)
    table.add("logsumexp", writing(torch.logsumexp), stepwise=True)
    table.add("vector_norm", vector_norm)
    # The first of equal elements is promised.
    table.add("argmax", lambda x, ties, out, **params: torch.argmax(x, out=out, **params), limits="ties != last")
    table.add("argmin", lambda x, ties, out, **params: torch.argmin(x, out=out, **params), limits="ties != last")
