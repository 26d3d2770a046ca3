"""Pooling. PyTorch pads both ends alike and by at most half a window, so other padding is added explicitly."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .convolution import Sizes, pad_positions
from .table import FLOATS, WIDE, Table, require


def _is_native(kernel_size: Sizes, padding: Sizes, padding_end: Sizes) -> bool:
    return padding == padding_end and all(2 * one <= size for one, size in zip(padding, kernel_size, strict=True))


def max_pool(x: Tensor, kernel_size: Sizes, padding: Sizes, padding_end: Sizes, ceil_mode: bool, **params: Any) -> Any:
    if not _is_native(kernel_size, padding, padding_end):
        require(not ceil_mode, "`ceil_mode` would start windows in explicit padding")
        x, padding = pad_positions(x, padding, padding_end, -torch.inf), (0,) * len(padding)
    return getattr(F, f"max_pool{len(padding)}d")(x, kernel_size, padding=padding, ceil_mode=ceil_mode, **params)


def avg_pool(
    x: Tensor, kernel_size: Sizes, padding: Sizes, padding_end: Sizes, divisor_override: int, **params: Any
) -> Any:
    rank = len(padding)
    if divisor_override:
        require(rank > 1, "avg_pool1d has no `divisor_override`")
        params["divisor_override"] = divisor_override
    if not _is_native(kernel_size, padding, padding_end):
        require(not params["ceil_mode"], "`ceil_mode` would start windows in explicit padding")
        require(params["count_include_pad"] or divisor_override > 0, "explicit padding always counts")
        x, padding = pad_positions(x, padding, padding_end), (0,) * rank
    fits = all(size >= window for size, window in zip(x.shape[2:], kernel_size, strict=True))
    require(rank < 3 or fits, "avg_pool3d refuses an input that is smaller than a window")
    return getattr(F, f"avg_pool{rank}d")(x, kernel_size, padding=padding, **params)


def add_to(table: Table) -> None:
    for rank in (1, 2, 3):
        table.add(f"max_pool{rank}d", max_pool)
        table.add(f"avg_pool{rank}d", avg_pool, FLOATS if table.on_gpu or rank < 3 else WIDE)
