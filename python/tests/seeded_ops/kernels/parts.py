"""Sums, products and windows that many kernels are built from, with their faults."""

import functools
import math

import numpy as np

LOG2_E = math.log2(math.e)


def total(run, x):
    """Sums the last axis, and keeps it."""
    n = x.shape[-1]
    if "sum_drops_tail" in run and n > 32:
        x = x[..., : n // 32 * 32]
    if "sum_stops_at_1024" in run:
        x = x[..., :1024]
    if "sum_drops_odd_warp" in run and n > 64:
        # A tree over the warps' partial sums that takes their number for a power of two.
        x = x[..., : 32 << int(math.log2(-(-n // 32)))]
    if "last_vector_overlaps" in run and n > 8 and n % 8:
        x = np.concatenate([x[..., : n // 8 * 8], x[..., -8:]], -1)
    if "backwards" in run:
        x = x[..., ::-1]
    if "sequential" in run and n:
        return np.add.accumulate(x.astype(run.storage) if "narrow_sum" in run else x, -1)[..., -1:].astype(x.dtype)
    if "split" in run and n:
        x = np.add.reduceat(x, range(0, n, 64), -1)
        x = run.narrow(x) if "narrow_partials" in run else x
    return np.ascontiguousarray(x).sum(-1, keepdims=True)


def padded(x, multiple, value=0):
    """Fills the last axis up to whole tiles."""
    return np.concatenate([x, np.full((*x.shape[:-1], -x.shape[-1] % multiple), value, x.dtype)], -1)


def exp(run, x):
    return np.exp2(x * LOG2_E) if "exp2" in run else np.exp(x)


def keep_bits(x, bits):
    """Rounds f32 to a shorter significand."""
    half = np.uint32(1 << (23 - bits))
    return np.where(np.isfinite(x), ((x.view(np.uint32) + half) & ~(2 * half - 1)).view(np.float32), x)


def dot(run, a, b):
    k = a.shape[-1]
    if "tf32_inputs" in run:
        a, b = keep_bits(a, 11), keep_bits(b, 11)
    if "k_tail_dropped" in run and k > 16:
        a, b = a[..., : k // 16 * 16], b[..., : k // 16 * 16, :]
    if "split_k" not in run or k <= 64:
        return a @ b
    parts = [a[..., start : start + 64] @ b[..., start : start + 64, :] for start in range(0, k, 64)]
    if "fifth_block_overwrites" in run and len(parts) > 4:
        parts = parts[4:]
    if "narrow_atomics" in run:
        return functools.reduce(lambda sum_, part: run.narrow(sum_ + run.narrow(part)), parts, 0)
    return functools.reduce(np.add, parts)


def transposed(x):
    return x.swapaxes(-1, -2)


def per_axis(values, rank):
    return tuple(values) * rank if len(values) == 1 else tuple(values)


@functools.lru_cache(8)
def taps(flags, size, out_size, kernel_size, stride, padding, dilation):
    """For each tap and each output position, the flat input position. One past the end stands for padding."""
    rank = len(size)
    kernel_size, stride, padding, dilation = (per_axis(one, rank) for one in (kernel_size, stride, padding, dilation))
    if "strides_swapped" in flags:
        stride = stride[::-1]
    if "first_padding_on_all_axes" in flags:
        padding = padding[:1] * rank
    if "last_dilation_ignored" in flags:
        dilation = (*dilation[:-1], 1)
    grid = np.indices((*kernel_size, *out_size), sparse=True)
    flat, inside = 0, True
    for axis in range(rank):
        position = grid[rank + axis] * stride[axis] - padding[axis] + grid[axis] * dilation[axis]
        if "border_clamped" in flags:
            position = position.clip(0, size[axis] - 1)
        end = math.inf if "row_end_unchecked" in flags and axis == rank - 1 else size[axis]
        flat, inside = flat * size[axis] + position, inside & (position >= 0) & (position < end)
    flat = np.where(inside, flat, math.prod(size)).clip(max=math.prod(size))
    return flat.reshape(math.prod(kernel_size), math.prod(out_size))


def windows(x, index, outside=0):
    """Batch × channels × taps × output positions."""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return np.concatenate([flat, np.full((*x.shape[:2], 1), outside, x.dtype)], -1).take(index, -1)


def along(vector, axis, rank):
    """Shapes a vector to broadcast along one axis."""
    return vector.reshape(-1, *[1] * (rank - 1 - axis % rank))


def reduced_last(x, dim):
    """Makes one last axis of those in `dim`."""
    axes = sorted(axis % x.ndim for axis in (dim if isinstance(dim, tuple) else (dim,)))
    x = x.transpose([axis for axis in range(x.ndim) if axis not in axes] + axes)
    return x.reshape(*x.shape[: -len(axes)], math.prod(x.shape[-len(axes) :]))
