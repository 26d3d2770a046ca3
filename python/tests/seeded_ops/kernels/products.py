"""Linear layers and convolutions."""

import math

import numpy as np

from ..catalog import seeded
from .parts import along, dot, per_axis, taps, total, transposed, windows


@seeded(
    "linear",
    """k_tail_dropped tf32_inputs:f32 split_k.fifth_block_overwrites split_k.narrow_atomics:f16,bf16
    split_k.bias_in_every_split bias_index_within_tile other_taken_as_contiguous row_tail_not_stored""",
)
def linear(run, x, w, bias=None):
    y = dot(run, x, w.T)
    if bias is None:
        return y
    if "bias_index_within_tile" in run:
        bias = bias[np.arange(len(bias)) % 64]
    return y + bias * (max(1, math.ceil(x.shape[-1] / 64)) if "bias_in_every_split" in run else 1)


def set_offsets(random, a, b, offsets, group_sizes, **_):
    offsets[:] = np.cumsum(group_sizes)


@seeded(
    "grouped_matmul",
    "empty_group_keeps_its_matrix tile_crosses_groups one_tile_for_each_group",
    "split_k",
    make_valid=set_offsets,
)
def grouped_matmul(run, a, b, offsets, *, group_sizes):
    y, start, matrix = np.zeros(run.outs[0].shape, a.dtype), 0, 0
    for end in offsets.tolist():
        # A tile of 16 rows that takes the matrix of its first row.
        first, last = (-(-row // 16) * 16 if "tile_crosses_groups" in run else row for row in (start, end))
        last = min(last, first + 32) if "one_tile_for_each_group" in run else last
        y[first:last] = dot(run, a[first:last], b[matrix])
        matrix += end > start or "empty_group_keeps_its_matrix" not in run
        start = end
    return y


def split_channels(x, groups):
    """Batch × groups × all else but the last axis × the last axis."""
    return x.reshape(len(x), groups, math.prod(x.shape[1:-1]) // groups, x.shape[-1])


def flat_positions(x):
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def filters(w, groups):
    return w.reshape(groups, len(w) // groups, math.prod(w.shape[1:]))


def with_bias(y, bias):
    return y if bias is None else y + along(bias, 1, y.ndim)


@seeded("conv1d", "kernel_flipped border_clamped")
@seeded(
    "conv2d",
    """row_end_unchecked strides_swapped last_dilation_ignored end_padding_taken_for_start k_tail_dropped
    tf32_inputs:f32 bias_of_first_group input_taken_as_contiguous""",
    "split_k",
)
@seeded("conv3d", "first_padding_on_all_axes groups_interleaved")
def im2col(run, x, w, bias=None, *, stride, padding, padding_end, dilation, groups):
    shape = run.outs[0].shape
    padding = padding_end if "end_padding_taken_for_start" in run else padding
    index = taps(run.flags, x.shape[2:], shape[2:], w.shape[2:], stride, padding, dilation)
    if "groups_interleaved" in run:
        x = x[:, np.arange(x.shape[1]).reshape(-1, groups).T.ravel()]
    if "bias_of_first_group" in run and bias is not None:
        bias = np.tile(bias[: len(bias) // groups], groups)
    columns = split_channels(windows(x, index[::-1] if "kernel_flipped" in run else index), groups)
    return with_bias(dot(run, filters(w, groups), columns).reshape(shape), bias)


@seeded("conv_transpose2d", "kernel_flipped bias_only_where_a_tap_lands last_dilation_ignored")
def col2im(run, x, w, bias=None, *, stride, padding, dilation, groups):
    batch, channels, *size = shape = run.outs[0].shape
    index = taps(run.flags, tuple(size), x.shape[2:], w.shape[2:], stride, padding, dilation)
    columns = dot(run, transposed(filters(w, groups)), split_channels(flat_positions(x), groups))
    columns = columns.reshape(batch, channels, *index.shape)
    y = np.zeros((batch, channels, math.prod(size) + 1), x.dtype)
    for tap, places in enumerate(index[::-1] if "kernel_flipped" in run else index):
        sums = columns[:, :, tap] + (0 if "overlaps_overwrite" in run else y[..., places])
        y[..., places] = run.narrow(sums) if "narrow_scatter" in run else sums
    y = with_bias(y, bias)
    if "bias_only_where_a_tap_lands" in run:
        y[..., np.setdiff1d(np.arange(y.shape[-1]), index)] = 0
    return y[..., :-1].reshape(shape)


@seeded("conv2d_backward_input", "overlaps_overwrite narrow_scatter:f16,bf16 row_end_unchecked")
def input_gradient(run, grad, w, *, stride, padding, dilation, groups):
    return col2im(run, grad, w, stride=stride, padding=padding, dilation=dilation, groups=groups)


@seeded(
    "conv2d_backward_weight",
    "odd_image_dropped bias_from_first_image split_k.narrow_atomics:f16,bf16 stride_and_dilation_exchanged",
)
def weight_gradient(run, grad, x, *, stride, padding, dilation, groups, bias):
    if "odd_image_dropped" in run and len(x) > 2:
        grad, x = grad[: len(x) // 2 * 2], x[: len(x) // 2 * 2]
    if "stride_and_dilation_exchanged" in run:
        stride, dilation = dilation, stride
    index = taps(run.flags, x.shape[2:], grad.shape[2:], run.outs[0].shape[2:], stride, padding, dilation)
    rows, columns = (
        flat_positions(split_channels(one, groups).transpose(1, 2, 0, 3))
        for one in (flat_positions(grad), windows(x, index))
    )
    summed = rows[..., : index.shape[1]] if "bias_from_first_image" in run else rows
    return dot(run, rows, transposed(columns)), total(run, summed) if bias else None


# The transforms of data, filters and results (Lavin and Gray, 2016).
F2 = (
    [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
    np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
    [[1, 1, 1, 0], [0, 1, -1, -1]],
)
F4 = (
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
)


def with_missing_taps(run, w):
    if "missing_tap" in run:
        w[..., -1, -1] = 0
    if "missing_tap_in_last_channel" in run:
        w[:, -1:, 0, -1] = 0
    return w


@seeded(
    "conv2d",
    """winograd_2.missing_tap winograd_4.missing_tap winograd_4.missing_tap_in_last_channel
    winograd_4.constants_of_four_digits:f32 winograd_2.row_end_unchecked""",
    limits="kernel_size == 3x3, stride == 1x1, dilation == 1x1",
    contract={"algorithm": "winograd"},
)
def winograd(run, x, w, bias=None, *, padding, groups):
    data, kernel, result = (np.array(one, x.dtype) for one in (F2 if "winograd_2" in run else F4))
    kernel = kernel.round(4) if "constants_of_four_digits" in run else kernel
    (batch, channels, height, width), (m, t) = run.outs[0].shape, result.shape
    rows, columns = -(-height // m), -(-width // m)
    tiles = windows(x, taps(run.flags, x.shape[2:], (rows, columns), (t,), (m,), padding, (1,)))
    tiles = data @ transposed(tiles).reshape(batch, groups, w.shape[1], rows * columns, t, t) @ data.T
    weights = (kernel @ with_missing_taps(run, w) @ kernel.T).reshape(groups, channels // groups, w.shape[1], t, t)
    sums = weights.transpose(3, 4, 0, 1, 2) @ tiles.transpose(0, 4, 5, 1, 2, 3)
    y = (result @ sums.transpose(0, 3, 4, 5, 1, 2) @ result.T).reshape(batch, channels, rows, columns, m, m)
    return with_bias(y.swapaxes(3, 4).reshape(batch, channels, rows * m, columns * m)[..., :height, :width], bias)


@seeded(
    "conv2d",
    "fft.missing_tap fft.wraps_around",
    limits="stride == 1x1, dilation == 1x1",
    contract={"algorithm": "fft"},
)
def fft(run, x, w, bias=None, *, padding, groups):
    batch, channels, height, width = run.outs[0].shape
    top, left = per_axis(padding, 2)
    size = (height + w.shape[2] - 1, width + w.shape[3] - 1)
    if "wraps_around" in run:
        # No room is left for the padding, so the far side of the image takes its place.
        size = tuple(map(max, x.shape[2:], w.shape[2:], (height, width)))
    images, weights = np.fft.rfft2(x, size), np.fft.rfft2(with_missing_taps(run, w), size).conj()
    sums = transposed(filters(weights, groups).reshape(groups, channels // groups, w.shape[1], -1).swapaxes(1, 3))
    sums = sums @ split_channels(flat_positions(images), groups).transpose(1, 3, 2, 0)
    y = np.fft.irfft2(sums.transpose(3, 0, 2, 1).reshape(batch, channels, *images.shape[2:]), size)
    return with_bias(np.roll(y, (top, left), (2, 3))[..., :height, :width], bias)
