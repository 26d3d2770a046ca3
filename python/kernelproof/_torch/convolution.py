"""Convolutions. PyTorch pads both ends alike, so uneven padding is added or cut off explicitly."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from .._declaration import Function
from .table import Table, with_setting

Sizes = tuple[int, ...]


def pad_positions(x: Tensor, before: Sizes, after: Sizes, value: float = 0) -> Tensor:
    """Negative amounts cut."""
    amounts = [amount for ends in reversed(list(zip(before, after, strict=True))) for amount in ends]
    return F.pad(x, amounts, value=value) if any(amounts) else x


class Padding:
    """What both ends of each axis share, and the rest."""

    def __init__(self, before: Sizes, after: Sizes) -> None:
        self.even = tuple(map(min, before, after))
        self.rest = [tuple(one - even for one, even in zip(end, self.even, strict=True)) for end in (before, after)]

    def add_rest(self, x: Tensor) -> Tensor:
        return pad_positions(x, self.rest[0], self.rest[1])

    def cut_rest(self, x: Tensor) -> Tensor:
        before, after = (tuple(-one for one in end) for end in self.rest)
        return pad_positions(x, before, after)


def forward(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, padding: Sizes, padding_end: Sizes, **params: object
) -> Tensor:
    pads = Padding(padding, padding_end)
    convolve = getattr(F, f"conv{len(padding)}d")
    return convolve(pads.add_rest(x), weight, bias, padding=pads.even, **params)  # type: ignore[no-any-return]


def transposed(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, padding: Sizes, padding_end: Sizes, **params: object
) -> Tensor:
    pads = Padding(padding, padding_end)
    convolve = getattr(F, f"conv_transpose{len(padding)}d")
    return pads.cut_rest(convolve(x, weight, bias, padding=pads.even, **params))


def _backward(
    grad_out: Tensor, x: Tensor, weight: Tensor, pads: Padding, wanted: list[bool], **params: object
) -> tuple[Tensor, ...]:
    return tuple(
        torch.ops.aten.convolution_backward(
            grad_out,
            pads.add_rest(x),
            weight,
            weight.shape[:1],
            padding=pads.even,
            transposed=False,
            output_padding=[0] * len(pads.even),
            output_mask=wanted,
            **params,
        )
    )


def backward_input(
    grad_out: Tensor, weight: Tensor, *, shape: Sizes, padding: Sizes, padding_end: Sizes, **params: object
) -> Tensor:
    pads = Padding(padding, padding_end)
    return pads.cut_rest(
        _backward(grad_out, grad_out.new_zeros(shape), weight, pads, [True, False, False], **params)[0]
    )


def backward_weight(
    grad_out: Tensor,
    x: Tensor,
    *,
    kernel_size: Sizes,
    padding: Sizes,
    padding_end: Sizes,
    groups: int,
    bias: bool,
    **params: object,
) -> tuple[Tensor, ...]:
    weight = x.new_zeros(grad_out.shape[1], x.shape[1] // groups, *kernel_size)
    pads = Padding(padding, padding_end)
    return _backward(grad_out, x, weight, pads, [False, True, bias], groups=groups, **params)[1:]


PASSES: dict[str, Function] = {
    "conv{}d": forward,
    "conv_transpose{}d": transposed,
    "conv{}d_backward_input": backward_input,
    "conv{}d_backward_weight": backward_weight,
}


def add_to(table: Table) -> None:
    for rank, (pattern, function) in itertools.product((1, 2, 3), PASSES.items()):
        op = pattern.format(rank)
        # `col2im` and the sum over images add into the result. A GPU stores a product before it adds the bias.
        stepwise = function is not forward or (table.on_gpu and "bias == true")
        table.add_product(op, with_setting(function, "enabled", False, torch.backends.cudnn), stepwise=stepwise)
        if table.on_gpu:
            # PyTorch takes any engine that cuDNN suggests: Winograd, FFT, or one with partial sums in 16 bits.
            table.add_product(op, function, name=f"cudnn_{op}", stepwise=True, contract={"algorithm": "fft"})
