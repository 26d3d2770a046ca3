"""Reductions, scans, selection and pooling."""

import math

import numpy as np

from ..catalog import seeded
from .norms import moments
from .parts import padded, per_axis, reduced_last, taps, total, transposed, windows


@seeded(
    "sum",
    """sum_drops_tail last_vector_overlaps sequential.narrow_sum:f16,bf16 split.narrow_partials:f16,bf16
    offsets_wrap_at_32_bits""",
    "sequential.backwards",
)
def sum_(run, x, *, dim):
    return total(run, reduced_last(x, dim))


@seeded("mean", "mean_of_tile_means narrow_before_division:f16", "reciprocal")
def mean(run, x, *, dim):
    x = reduced_last(x, dim)
    n = x.shape[-1]
    if "mean_of_tile_means" in run and n > 128 and n % 128:
        return np.mean([x[..., start : start + 128].mean(-1) for start in range(0, n, 128)], 0)
    sums = run.narrow(total(run, x)) if "narrow_before_division" in run else total(run, x)
    return sums * (1 / run.wide(n)) if "reciprocal" in run else sums / n


@seeded("var", "one_pass_variance correction_taken_as_flag welford.merge_takes_counts_as_equal")
def var(run, x, *, dim, correction):
    x = reduced_last(x, dim)
    correction = min(correction, 1) if "correction_taken_as_flag" in run else correction
    return moments(run, x)[1] / max(0, x.shape[-1] - correction)


@seeded("prod", "padding_loaded_as_zero")
def prod(run, x, *, dim):
    return padded(reduced_last(x, dim), 4, "padding_loaded_as_zero" not in run).prod(-1)


@seeded("amax", "starts_at_zero nan_dropped starts_at_lowest_finite")
def amax(run, x, *, dim):
    start = 0 if "starts_at_zero" in run else -65504 if "starts_at_lowest_finite" in run else -np.inf
    return (np.fmax if "nan_dropped" in run else np.maximum).reduce(reduced_last(x, dim), -1, initial=start)


@seeded("vector_norm", "largest_without_magnitude narrow_squares:f16")
def vector_norm(run, x, *, dim, ord):
    x = reduced_last(x, dim)
    if ord == "inf":
        return abs(x.max(-1)) if "largest_without_magnitude" in run else abs(x).max(-1, initial=0)
    if ord == "1":
        return total(run, abs(x))
    return np.sqrt(total(run, run.narrow(x * x) if "narrow_squares" in run else x * x))


@seeded("cumsum", "tiled.carry_of_last_tile_alone tiled.narrow_carry:f16,bf16 exclusive", "doubling")
def cumsum(run, x, *, dim):
    x = x.swapaxes(dim, -1)
    if "doubling" in run:
        for step in range(x.shape[-1].bit_length()):
            x[..., 1 << step :] = x[..., 1 << step :] + x[..., : -(1 << step)]
    elif "tiled" in run:
        carry = 0
        for start in range(0, x.shape[-1], 64):
            own = x[..., start : start + 64].cumsum(-1)
            x[..., start : start + 64] = sums = own + carry
            carry = (own if "carry_of_last_tile_alone" in run else sums)[..., -1:]
            carry = run.narrow(carry) if "narrow_carry" in run else carry
    else:
        x = x.cumsum(-1) - (x if "exclusive" in run else 0)
    return x.swapaxes(dim, -1)


@seeded("argmax", "lowest_lane_wins_ties index_within_tile nan_dropped compared_in_f16:f32", "any_tie_is_last")
@seeded("argmin", "tie_rule_ignored padding_loaded_as_zero")
def arg_extreme(run, x, *, dim, ties):
    x = np.moveaxis(x if run.op == "argmax" else -x, dim, -1)
    x = padded(x, 8) if "padding_loaded_as_zero" in run else x
    x = np.where(np.isnan(x), -np.inf, x) if "nan_dropped" in run else x
    x = x.astype(np.float16) if "compared_in_f16" in run else x
    order = np.arange(x.shape[-1])
    if "lowest_lane_wins_ties" in run and ties != "any":
        order = np.argsort(order % 8, kind="stable")
    if (ties == "last" and "tie_rule_ignored" not in run) or (ties == "any" and "any_tie_is_last" in run):
        order = order[::-1]
    index = order[x[..., order].argmax(-1)]
    return index % 256 if "index_within_tile" in run else index


@seeded(
    "topk",
    "equal_values_share_an_index one_candidate_for_each_lane negative_keys_not_flipped left_in_input_order",
    "any_tie_is_last",
)
def topk(run, x, *, dim, k, largest):
    x = x.swapaxes(dim, -1)
    bits = (x + 0).astype(float).view(np.int64)
    keys = bits if "negative_keys_not_flipped" in run else np.where(bits < 0, bits ^ (2**63 - 1), bits)
    keys = np.where(np.isnan(x), 2**63 - 2, keys) * (-1 if largest else 1)
    if "one_candidate_for_each_lane" in run and k <= 32:
        lanes = padded(keys, 32, 2**63 - 1).reshape(*x.shape[:-1], -1, 32)
        is_best = np.arange(lanes.shape[-2])[:, None] == lanes.argmin(-2)[..., None, :]
        keys = np.where(is_best, lanes, 2**63 - 1).reshape(*x.shape[:-1], -1)[..., : x.shape[-1]]
    order = np.arange(x.shape[-1])[:: -1 if "any_tie_is_last" in run else 1]
    index = order[keys[..., order].argsort(-1, kind="stable")[..., :k]]
    index = np.sort(index) if "left_in_input_order" in run else index
    if "equal_values_share_an_index" in run:
        index = (keys[..., None, :] == np.take_along_axis(keys, index, -1)[..., None]).argmax(-1)
    return np.take_along_axis(x, index, -1).swapaxes(dim, -1), index.swapaxes(dim, -1)


@seeded("max_pool1d", "last_dilation_ignored")
@seeded("max_pool2d", "padding_loaded_as_zero nan_dropped row_end_unchecked")
def max_pool(run, x, *, kernel_size, stride, padding, dilation):
    index = taps(run.flags, x.shape[2:], run.outs[0].shape[2:], kernel_size, stride, padding, dilation)
    values = windows(x, index, 0 if "padding_loaded_as_zero" in run else -np.inf)
    return (np.fmax if "nan_dropped" in run else np.maximum).reduce(values, 2)


@seeded(
    "avg_pool2d",
    "overhang_counted padding_always_counted divisor_override_ignored sequential.narrow_sum:f16,bf16",
    "reciprocal",
)
@seeded("avg_pool3d", "strides_swapped")
def avg_pool(run, x, *, kernel_size, stride, padding, padding_end, count_include_pad, divisor_override):
    size, window = x.shape[2:], (run.outs[0].shape[2:], kernel_size, stride)
    sums = total(run, transposed(windows(x, taps(run.flags, size, *window, padding, (1,)))))[..., 0]
    if count_include_pad or "padding_always_counted" in run:
        size = tuple(map(sum, zip(size, per_axis(padding, len(size)), per_axis(padding_end, len(size)), strict=True)))
        padding = (0,)
    counted = taps((), size, *window, padding, (1,)) < math.prod(size)
    count = (counted | ("overhang_counted" in run and count_include_pad)).sum(0).astype(x.dtype)
    if divisor_override and "divisor_override_ignored" not in run:
        count = run.wide(divisor_override)
    return sums * (1 / count) if "reciprocal" in run else sums / count
