"""Data movement and resizing."""

import functools

import numpy as np

from ..catalog import seeded
from .parts import along

copying = functools.partial(seeded, widens=False)


@copying("transpose", "edge_tiles_skipped offsets_wrap_at_32_bits copied_by_adding_zero")
def transpose(run, x, *, dim0, dim1):
    y = x.swapaxes(dim0, dim1).copy()
    if "edge_tiles_skipped" in run and y.shape[dim1] > 32:
        y.swapaxes(dim1, 0)[y.shape[dim1] // 32 * 32 :] = 0
    return y + np.zeros_like(y) if "copied_by_adding_zero" in run else y


@copying("permute", "inverse_order")
def permute(run, x, *, dims):
    return x.transpose(np.argsort(np.mod(dims, x.ndim)) if "inverse_order" in run else dims)


@copying("flip", "only_first_axis_flipped")
def flip(run, x, *, dims):
    return np.flip(x, dims[:1] if "only_first_axis_flipped" in run else dims)


@copying("slice", "start_times_step")
def slice_(run, x, *, dim, start, step):
    first = start * step if "start_times_step" in run else start
    return x.take(first + step * np.arange(run.outs[0].shape[dim]), dim, mode="clip")


@copying("pad", "reflection_repeats_edge sides_exchanged value_ignored")
def pad(run, x, *, pad, mode, value):
    widths = np.reshape(pad, (-1, 2))[::-1, :: -1 if "sides_exchanged" in run else 1]
    widths = [(0, 0)] * (x.ndim - len(widths)) + widths.tolist()
    if mode == "constant":
        y = np.full(run.outs[0].shape, 0 if "value_ignored" in run else value, x.dtype)
        y[tuple(slice(before, before + size) for (before, _), size in zip(widths, x.shape, strict=True))] = x
        return y
    names = {
        "replicate": "edge",
        "circular": "wrap",
        "reflect": "symmetric" if "reflection_repeats_edge" in run else mode,
    }
    return np.pad(x, widths, names.get(mode, mode))


@copying("tile", "elements_repeated")
def tile(run, x, *, dims):
    if "elements_repeated" in run:
        x, dims = x.repeat(dims[-1], -1), (*dims[:-1], 1)
    return np.tile(x, dims)


@copying("channel_shuffle", "inverse_order")
def channel_shuffle(run, x, *, groups):
    order = np.arange(x.shape[1]).reshape((-1, groups) if "inverse_order" in run else (groups, -1))
    return x[:, order.T.ravel()]


@copying("depth_to_space", "mode_ignored block_transposed")
def depth_to_space(run, x, *, block_size, mode):
    (batch, channels, *size), block = x.shape, (block_size, block_size)
    if mode == "dcr" or "mode_ignored" in run:
        x = np.moveaxis(x.reshape(batch, *block, channels // block_size**2, *size), 3, 1)
    else:
        x = x.reshape(batch, channels // block_size**2, *block, *size)
    return x.transpose((0, 1, 4, 3, 5, 2) if "block_transposed" in run else (0, 1, 4, 2, 5, 3))


@copying("cat", "other_taken_as_contiguous joined_flat")
def cat(run, x, other, *, dim):
    return np.concatenate([x, other], None if "joined_flat" in run else dim)


@copying("split", "second_starts_at_own_size")
def split(run, x, *, dim):
    first, second = (out.shape[dim] for out in run.outs)
    start = second if "second_starts_at_own_size" in run else first
    return x.take(np.arange(first), dim), x.take(start + np.arange(second), dim, mode="clip")


def draw_indices(random, x, index, *_, dim, **__):
    index[...] = random.integers(x.shape[dim], size=index.shape)


def draw_distinct_indices(random, x, index, src, dim, **_):
    index[...] = random.random(x.shape).argsort(dim).take(np.arange(index.shape[dim]), dim)


@copying("gather", "index_in_8_bits inner_stride_taken_as_one", make_valid=draw_indices)
def gather(run, x, index, *, dim):
    return np.take_along_axis(x, index % 256 if "index_in_8_bits" in run else index, dim)


@copying("index_select", "last_index_clamped", make_valid=draw_indices)
def index_select(run, x, index, *, dim):
    return x.take(index.clip(max=max(0, x.shape[dim] - 2)) if "last_index_clamped" in run else index, dim)


@copying("scatter", "source_read_at_index zeros_not_written", make_valid=draw_distinct_indices)
def scatter(run, x, index, src, *, dim):
    if "source_read_at_index" in run and src.size:
        src = np.take_along_axis(src, index % src.shape[dim], dim)
    if "zeros_not_written" in run:
        src = np.where(src == 0, np.take_along_axis(x, index, dim), src)
    y = x.copy()
    np.put_along_axis(y, index, src, dim)
    return y


@seeded(
    "interpolate",
    "half_pixel_dropped negative_position_not_clamped nearest_rounds corners_ignored narrow_positions:f16,bf16",
    "lerp",
)
def interpolate(run, x, *, mode, align_corners):
    for axis, count in list(enumerate(run.outs[0].shape))[2:]:
        size, steps = x.shape[axis], np.arange(count, dtype=x.dtype)
        ratio = run.wide(size) / run.wide(count)
        if mode != "linear":
            half = 0.5 * (mode == "nearest-exact")
            position = (steps + half) * ratio + (0.5 if "nearest_rounds" in run and not half else 0)
            x = x.take(position.astype(int), axis, mode="clip")
            continue
        if align_corners and "corners_ignored" not in run:
            position = steps * (run.wide(size - 1) / run.wide(max(1, count - 1)))
        else:
            position = steps * ratio if "half_pixel_dropped" in run else (steps + 0.5) * ratio - 0.5
        position = position if "negative_position_not_clamped" in run else position.clip(0)
        position = run.narrow(position) if "narrow_positions" in run else position
        low, high = (x.take(position.astype(int) + step, axis, mode="clip") for step in (0, 1))
        share = along(position - np.trunc(position), axis, x.ndim)
        x = low + (high - low) * share if "lerp" in run else low * (1 - share) + high * share
    return x
