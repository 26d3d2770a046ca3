"""Norms and their gradients."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._prims_common import suggest_memory_format

from .._declaration import Function
from .table import FLOATS, WIDE, Table, gradients, input_gradient, require, returning

aten = torch.ops.aten
Sizes = tuple[int, ...]
Results = tuple[Tensor | None, ...]


def _affine(x: Tensor, shape: Sizes, weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
    """On the processor, the statistics of a 16-bit input are f32 only if its weight is."""
    if x.is_cuda or x.element_size() > 2:
        return weight, bias
    return torch.ones(shape) if weight is None else weight.float(), None if bias is None else bias.float()


def _zeros(x: Tensor, shape: Sizes, wanted: bool, weight: Tensor | None) -> Tensor | None:
    """A bias, whose values no gradient depends on."""
    return (x if weight is None else weight).new_zeros(shape) if wanted else None


def _in_type_of(x: Tensor, results: Results) -> Results:
    return tuple(None if one is None else one.to(x.dtype) for one in results)


def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    normalized_shape: Sizes,
    eps: float,
    stats: bool,
) -> Results:
    if not stats:
        return (F.layer_norm(x, normalized_shape, weight, bias, eps),)
    out, *saved = torch.native_layer_norm(x, normalized_shape, *_affine(x, normalized_shape, weight, bias), eps)
    return out, *(one.view(x.shape[: -len(normalized_shape)]) for one in saved)


def layer_norm_backward(
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None = None,
    *,
    normalized_shape: Sizes,
    eps: float,
    bias: bool,
) -> Results:
    affine = _affine(x, normalized_shape, weight, _zeros(x, normalized_shape, bias, weight))
    wanted = [True, weight is not None, bias]
    return _in_type_of(x, aten.native_layer_norm_backward(grad_out, x, normalized_shape, mean, rstd, *affine, wanted))


def rms_norm(x: Tensor, weight: Tensor | None = None, *, normalized_shape: Sizes, eps: float, stats: bool) -> Results:
    if not stats:
        return (F.rms_norm(x, normalized_shape, weight, eps),)
    out, rstd = aten._fused_rms_norm(x, normalized_shape, weight, eps)
    return out, rstd.view(x.shape[: -len(normalized_shape)])


def rms_norm_backward(
    grad_out: Tensor, x: Tensor, rstd: Tensor, weight: Tensor | None = None, *, normalized_shape: Sizes, eps: float
) -> Results:
    if x.is_cuda:
        return tuple(
            aten._fused_rms_norm_backward(grad_out, x, normalized_shape, rstd, weight, [True, weight is not None])
        )
    return gradients(lambda x, weight: F.rms_norm(x, normalized_shape, weight, eps), grad_out, x, weight)


def _dense_like(x: Tensor, *tensors: Tensor) -> list[Tensor]:
    """The native group norm leaves this to its callers."""
    layout = torch.contiguous_format if x.is_cuda else suggest_memory_format(x)
    return [one.contiguous(memory_format=layout) for one in tensors]


def _image_sizes(x: Tensor) -> Sizes:
    return x.shape[0], x.shape[1], x.shape[2:].numel()


def group_norm(
    x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, *, num_groups: int, eps: float, stats: bool
) -> Results:
    if not stats:
        return (torch.group_norm(x, num_groups, weight, bias, eps),)
    affine = _affine(x, x.shape[1:2], weight, bias)
    results = aten.native_group_norm(*_dense_like(x, x), *affine, *_image_sizes(x), num_groups, eps)
    require(results[1].element_size() > 2, "the statistics are kept in 16 bits")
    return tuple(results)


def group_norm_backward(
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None = None,
    *,
    num_groups: int,
    eps: float,
    bias: bool,
) -> Results:
    saved = _in_type_of(x, (mean, rstd)) if x.is_cuda else (mean, rstd)
    wanted, (weight, _) = [True, weight is not None, bias], _affine(x, x.shape[1:2], weight, None)
    tensors = (*_dense_like(x, grad_out, x), *saved, weight)
    return _in_type_of(x, aten.native_group_norm_backward(*tensors, *_image_sizes(x), num_groups, wanted))


def instance_norm(x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, *, eps: float) -> Tensor:
    return F.instance_norm(x, weight=weight, bias=bias, eps=eps)


def instance_norm_backward(
    grad_out: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor | None = None, *, eps: float, bias: bool
) -> Results:
    zeros = _zeros(x, x.shape[1:2], bias, weight)
    return gradients(lambda *tensors: instance_norm(*tensors, eps=eps), grad_out, x, weight, zeros)


def batch_norm(
    x: Tensor, mean: Tensor, var: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, *, eps: float
) -> Tensor:
    return F.batch_norm(x, mean, var, weight, bias, eps=eps)


def batch_norm_backward(
    grad_out: Tensor, x: Tensor, mean: Tensor, var: Tensor, weight: Tensor | None = None, *, eps: float, bias: bool
) -> Results:
    zeros = torch.zeros_like(mean) if bias else None
    return gradients(lambda x, *affine: batch_norm(x, mean, var, *affine, eps=eps), grad_out, x, weight, zeros)


def batch_norm_training(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    *,
    eps: float,
    momentum: float,
    stats: bool,
) -> Results:
    if stats and weight is None and x.element_size() == 2:
        weight = x.new_ones(x.shape[1], dtype=torch.float32)
    updated = [None if one is None else one.clone() for one in (running_mean, running_var)]
    # This is what `batch_norm` calls. It chooses between cuDNN and PyTorch's own kernels.
    return *aten._batch_norm_impl_index(x, weight, bias, *updated, True, momentum, eps, True)[:3], *updated


def batch_norm_training_backward(
    grad_out: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor | None = None, *, eps: float, bias: bool
) -> Results:
    wanted = [True, weight is not None, bias]
    return tuple(aten.native_batch_norm_backward(grad_out, x, weight, None, None, mean, rstd, True, eps, wanted))


def local_response_norm(x: Tensor, **params: Any) -> Tensor:
    require(x.dim() > 2, "it needs an axis of positions")
    return F.local_response_norm(x, **params)


def add_to(table: Table) -> None:
    for function in (
        layer_norm,
        layer_norm_backward,
        rms_norm,
        rms_norm_backward,
        batch_norm,
        batch_norm_backward,
        batch_norm_training_backward,
    ):
        table.add(function.__name__, function)
    # On the processor, a batch norm rounds its statistics to the weight's type, or the input's, before it uses them.
    table.add("batch_norm_training", batch_norm_training, stepwise=table.on_cpu and "weight == false")
    table.add("instance_norm", instance_norm, stepwise=table.on_cpu)
    # On a GPU, its statistics have the input's type.
    table.add("group_norm", group_norm, stepwise=table.on_gpu)
    table.add("group_norm_backward", group_norm_backward, stepwise=table.on_gpu)
    # It is a batch norm with the weight repeated for each image, whose gradients are then added.
    table.add("instance_norm_backward", instance_norm_backward, stepwise=True)
    # The processor has no `avg_pool3d` in 16 bits.
    composites: dict[str, tuple[Function, Sequence[str]]] = {
        "normalize": (F.normalize, FLOATS),
        "local_response_norm": (local_response_norm, FLOATS if table.on_gpu else WIDE),
    }
    for op, (composite, dtypes) in composites.items():
        table.add(op, returning(composite), dtypes, stepwise=True)
        table.add(f"{op}_backward", input_gradient(composite), dtypes, stepwise=True)
