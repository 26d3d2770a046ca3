"""Data movement. Where PyTorch gives a view, the copy into the output is its kernel."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._declaration import Function
from .table import FLOATS, Table, require, returning

Sizes = tuple[int, ...]


def pad(x: Tensor, pad: Sizes, mode: str, value: float) -> Tensor:
    if mode == "constant":
        return F.pad(x, pad, value=value)
    # The other modes want one or two axes before those that they pad.
    axes = len(pad) // 2
    require(axes <= 3, "only constant padding takes more than three axes")
    span = sum((size - 1) * step for size, step in zip(x.shape, x.stride(), strict=True))
    require(mode == "circular" or not x.is_cuda or span < 2**31, "on a GPU, offsets must fit 32 bits")
    leading = x.shape[:-axes]
    padded = F.pad(x if len(leading) in (1, 2) else x.reshape(leading.numel(), *x.shape[-axes:]), pad, mode)
    return padded.reshape(leading + padded.shape[-axes:])


def interpolate(x: Tensor, size: Sizes, mode: str, align_corners: bool) -> Tensor:
    if mode != "linear":
        return F.interpolate(x, size, mode=mode)
    return F.interpolate(x, size, mode=("linear", "bilinear", "trilinear")[len(size) - 1], align_corners=align_corners)


KERNELS: dict[str, Function] = {
    **{op: returning(getattr(torch, op)) for op in ("transpose", "permute", "flip", "tile", "broadcast_to")},
    "channel_shuffle": returning(torch.channel_shuffle),
    "slice": returning(torch.ops.aten.slice),
    "cat": lambda x, other, dim, out: torch.cat([x, other], dim, out=out),
    "stack": lambda x, other, dim, out: torch.stack([x, other], dim, out=out),
    "split": lambda x, dim, split_size: x.split([split_size, x.shape[dim] - split_size], dim),
    "gather": lambda x, index, dim, out: torch.gather(x, dim, index, out=out),
    "index_select": lambda x, index, dim, out: torch.index_select(x, dim, index, out=out),
    "scatter": lambda x, index, src, dim, out: torch.scatter(x, dim, index, src, out=out),
}


def add_to(table: Table) -> None:
    dtypes = [*FLOATS, "i8", "i32"]
    for op, function in KERNELS.items():
        table.add(op, function, dtypes)
    table.add("pad", pad, dtypes, limits="mode != symmetric")
    for op, shuffle in (("depth_to_space", F.pixel_shuffle), ("space_to_depth", F.pixel_unshuffle)):
        table.add(op, lambda x, block_size, shuffle=shuffle: shuffle(x, block_size), dtypes, limits="mode == crd")
    # The processor keeps the weights in the input's type.
    table.add("interpolate", interpolate, stepwise=table.on_cpu and "mode == linear")
