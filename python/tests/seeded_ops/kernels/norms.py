"""Normalisations and their gradients."""

import math

import numpy as np

from ..catalog import seeded
from .parts import along, keep_bits, padded, reduced_last, total


def welford(run, x):
    """Up to 32 lanes take elements in turn, and are then merged in pairs."""
    lanes = 1 << min(5, int(math.log2(x.shape[-1])))
    mean, squares = np.zeros((2, *x.shape[:-1], lanes), x.dtype)
    count = np.zeros(lanes, x.dtype)
    for start in range(0, x.shape[-1], lanes):
        part = x[..., start : start + lanes]
        n = part.shape[-1]
        count[:n] += 1
        delta = part - mean[..., :n]
        mean[..., :n] += delta / count[:n]
        squares[..., :n] += delta * (part - mean[..., :n])
    while lanes := lanes // 2:
        both, delta = count[:lanes] + count[lanes:], mean[..., lanes:] - mean[..., :lanes]
        share = 0.5 if "merge_takes_counts_as_equal" in run else count[lanes:] / both
        between = 0 if "merge_drops_gap_of_means" in run else delta * delta * count[:lanes] * share
        mean, squares = mean[..., :lanes] + delta * share, squares[..., :lanes] + squares[..., lanes:] + between
        count = both
    return mean, squares


def moments(run, x):
    """The mean of the last axis, and the sum of squares about it."""
    n = x.shape[-1]
    if "welford" in run and n:
        return welford(run, x)
    mean = total(run, x) / n
    if "one_pass_variance" in run:
        return mean, np.maximum(total(run, x * x) - n * mean * mean, 0)
    mean = run.narrow(mean) if "narrow_mean" in run else mean
    centred = (padded(x, 32) if "padding_in_variance" in run else x) - mean
    return mean, total(run, centred * centred)


def inverse_deviation(run, variance, eps):
    if "epsilon_outside_root" in run:
        return 1 / (np.sqrt(variance) + eps)
    if "epsilon_as_floor" in run:
        return 1 / np.sqrt(np.maximum(variance, eps))
    rstd = 1 / np.sqrt(variance + (1e-5 if "epsilon_fixed" in run else eps))
    return keep_bits(rstd, 12) if "unrefined_estimate" in run else rstd


class Rows:
    """Shows a tensor as the rows that a norm takes statistics of."""

    def __init__(self, op, shape, normalized_shape=(), num_groups=None):
        self.shape, self.over_batch = shape, op.startswith("batch")
        self.leading = len(shape) - len(normalized_shape) if normalized_shape else None
        if normalized_shape:
            self.rows = (math.prod(shape[: self.leading]), math.prod(normalized_shape))
        else:
            groups = num_groups or shape[1]
            self.rows = (shape[0] * groups, math.prod(shape[1:]) // groups)

    def of(self, x):
        x = np.broadcast_to(x, self.shape)
        return reduced_last(x, (0, *range(2, x.ndim))) if self.over_batch else x.reshape(self.rows)

    def back(self, rows):
        if self.over_batch:
            return rows.reshape(self.shape[1], self.shape[0], *self.shape[2:]).swapaxes(0, 1)
        return rows.reshape(self.shape)

    def parameter(self, given, default):
        if given is None:
            return default
        return self.of(along(given, 1, len(self.shape)) if self.leading is None else given)

    def for_each_parameter(self, rows):
        """The terms of each element of a weight's gradient, along the last axis."""
        return rows.T if self.leading is not None else reduced_last(self.back(rows), (0, *range(2, len(self.shape))))


def statistics(run, rows, eps):
    n = rows.shape[-1]
    if run.op.startswith("rms"):
        squares = run.narrow(rows * rows) if "narrow_squares" in run else rows * rows
        mean, squares = None, total(run, squares)
    else:
        mean, squares = moments(run, rows)
    n = max(1, n - 1) if "unbiased_variance" in run else -(-n // 32) * 32 if "divides_by_padded_size" in run else n
    return mean, squares, inverse_deviation(run, squares / n, eps)


def scale_and_shift(run, x, mean, rstd, weight, bias):
    if "folded" in run:
        return x * (rstd * weight) + (bias - mean * (rstd * weight))
    normal = (x if mean is None else x - mean) * rstd
    return (normal + bias) * weight if "bias_before_weight" in run else normal * weight + bias


def normalise(run, view, x, weight, bias, eps):
    rows = view.of(x)
    mean, squares, rstd = statistics(run, rows, eps)
    y = scale_and_shift(run, rows, mean, rstd, view.parameter(weight, 1), view.parameter(bias, 0))
    return view.back(y), mean, squares, rstd


@seeded(
    "layer_norm",
    """one_pass_variance epsilon_outside_root epsilon_fixed unbiased_variance padding_in_variance narrow_mean:f16,bf16
    welford.merge_takes_counts_as_equal sum_stops_at_1024 address_taken_as_aligned saves_variance_for_rstd""",
    "sequential folded",
)
def layer_norm(run, x, weight=None, bias=None, *, normalized_shape, eps, stats):
    y, mean, squares, rstd = normalise(run, Rows(run.op, x.shape, normalized_shape), x, weight, bias, eps)
    rstd = squares / math.prod(normalized_shape) if "saves_variance_for_rstd" in run else rstd
    return (y, mean, rstd) if stats else y


@seeded(
    "rms_norm",
    """epsilon_outside_root divides_by_padded_size narrow_squares:f16 unrefined_estimate:f32 sum_drops_odd_warp
    store_truncates:bf16""",
    "split",
)
def rms_norm(run, x, weight=None, *, normalized_shape, eps, stats):
    y, _, _, rstd = normalise(run, Rows(run.op, x.shape, normalized_shape), x, weight, None, eps)
    return y, rstd if stats else None


@seeded("group_norm", "one_pass_variance welford.merge_drops_gap_of_means weight_of_group", "folded.welford")
def group_norm(run, x, weight=None, bias=None, *, num_groups, eps, stats):
    if "weight_of_group" in run and weight is not None:
        weight = weight[:num_groups].repeat(len(weight) // num_groups)
    y, mean, _, rstd = normalise(run, Rows(run.op, x.shape, (), num_groups), x, weight, bias, eps)
    return (y, mean, rstd) if stats else y


@seeded("instance_norm", "epsilon_as_floor input_taken_as_contiguous")
def instance_norm(run, x, weight=None, bias=None, *, eps, stats):
    return group_norm(run, x, weight, bias, num_groups=x.shape[1], eps=eps, stats=stats)


def positive_variance(position):
    return lambda random, *tensors, **_: tensors[position] is None or np.abs(tensors[position], tensors[position])


@seeded(
    "batch_norm",
    "epsilon_outside_root bias_before_weight folded.narrow_factors:f16,bf16",
    make_valid=positive_variance(2),
)
def batch_norm(run, x, running_mean, running_var, weight=None, bias=None, *, eps):
    mean, rstd = (along(one, 1, x.ndim) for one in (running_mean, inverse_deviation(run, running_var, eps)))
    weight, bias = (default if one is None else along(one, 1, x.ndim) for one, default in ((weight, 1), (bias, 0)))
    if "narrow_factors" in run:
        return x * run.narrow(rstd * weight) + run.narrow(bias - mean * (rstd * weight))
    return scale_and_shift(run, x, mean, rstd, weight, bias)


@seeded(
    "batch_norm_training",
    "one_pass_variance running_variance_biased momentum_reversed",
    "welford",
    make_valid=positive_variance(4),
)
def batch_norm_training(run, x, weight=None, bias=None, running_mean=None, running_var=None, *, eps, stats, momentum):
    y, mean, squares, rstd = normalise(run, Rows(run.op, x.shape), x, weight, bias, eps)
    results = (y, mean, rstd) if stats else (y,)
    if running_mean is None:
        return results
    variance = squares / (x.size // x.shape[1] - ("running_variance_biased" not in run))
    share = 1 - momentum if "momentum_reversed" in run else momentum
    pairs = ((running_mean, mean), (running_var, variance))
    return *results, *(old * (1 - share) + new[:, 0] * share for old, new in pairs)


def gradient(run, view, grad, x, mean, rstd, weight, eps, bias):
    grad, x = view.of(grad), view.of(x)
    if "recomputed" in run:
        mean, _, rstd = statistics(run, x, eps)
    rstd, n = rstd.reshape(-1, 1), x.shape[-1] - ("means_over_one_less" in run and x.shape[-1] > 1)
    normal = (x if mean is None else x - mean.reshape(-1, 1)) * rstd
    normal = run.narrow(normal) if "narrow_normalised" in run else normal
    scaled = grad * view.parameter(weight, 1)
    summed = grad if "sums_without_weight" in run else scaled
    shift = 0 if mean is None or "mean_term_dropped" in run else total(run, summed) / n
    grad_x = (scaled - shift - normal * (total(run, summed * normal) / n)) * rstd

    def over_rows(terms):
        terms = view.for_each_parameter(terms)
        return total(run, terms[..., :64] if "weight_gradient_of_64_rows" in run else terms)

    grad_weight = over_rows(grad * (x if "weight_gradient_of_raw_input" in run else normal))
    return view.back(grad_x), None if weight is None else grad_weight, over_rows(grad) if bias else None


def saving_statistics(op):
    def save(random, grad, x, *rest, eps, normalized_shape=(), num_groups=None, **_):
        rows = Rows(op, x.shape, normalized_shape, num_groups).of(x.astype(float))
        mean = rows.mean(-1, keepdims=True) * (op != "rms")
        rstd = 1 / np.sqrt(((rows - mean) ** 2).mean(-1) + eps)
        for saved, value in zip(reversed(rest[:-1]), (rstd, mean), strict=False):
            saved[...] = value.reshape(saved.shape)

    return save


@seeded(
    "layer_norm_backward",
    "mean_term_dropped sums_without_weight weight_gradient_of_64_rows sequential.narrow_sum:f16,bf16",
    "recomputed",
    make_valid=saving_statistics("layer"),
)
def layer_norm_backward(run, grad, x, mean, rstd, weight=None, *, normalized_shape, eps, bias):
    return gradient(run, Rows(run.op, x.shape, normalized_shape), grad, x, mean, rstd, weight, eps, bias)


@seeded(
    "rms_norm_backward",
    "recomputed.epsilon_fixed weight_gradient_of_raw_input sum_drops_tail",
    make_valid=saving_statistics("rms"),
)
def rms_norm_backward(run, grad, x, rstd, weight=None, *, normalized_shape, eps):
    return gradient(run, Rows(run.op, x.shape, normalized_shape), grad, x, None, rstd, weight, eps, False)


@seeded("group_norm_backward", "sums_without_weight narrow_normalised:f16,bf16", make_valid=saving_statistics("group"))
def group_norm_backward(run, grad, x, mean, rstd, weight=None, *, num_groups, eps, bias):
    return gradient(run, Rows(run.op, x.shape, (), num_groups), grad, x, mean, rstd, weight, eps, bias)


@seeded("batch_norm_training_backward", "means_over_one_less", "recomputed", make_valid=saving_statistics("batch"))
def batch_norm_training_backward(run, grad, x, mean, rstd, weight=None, *, eps, bias):
    return gradient(run, Rows(run.op, x.shape), grad, x, mean, rstd, weight, eps, bias)


def length(run, x, dim):
    return np.sqrt(total(run, (x * x).swapaxes(dim, -1)).swapaxes(dim, -1))


@seeded("normalize", "epsilon_added epsilon_under_root", "reciprocal")
def normalize(run, x, *, dim, eps):
    norm = length(run, x, dim)
    divisor = (
        norm + eps if "epsilon_added" in run else np.maximum(norm, eps**0.5 if "epsilon_under_root" in run else eps)
    )
    return x * (1 / divisor) if "reciprocal" in run else x / divisor


@seeded("normalize_backward", "projects_below_epsilon")
def normalize_backward(run, grad, x, *, dim, eps):
    norm = length(run, x, dim)
    divisor = np.maximum(norm, eps)
    y = x / divisor
    projection = y * total(run, (grad * y).swapaxes(dim, -1)).swapaxes(dim, -1)
    return (grad - np.where((norm < eps) & ("projects_below_epsilon" not in run), 0, projection)) / divisor


def nearby(x, size, before):
    """Sums a window of channels."""
    wide = np.zeros((len(x), x.shape[1] + size - 1, *x.shape[2:]), x.dtype)
    wide[:, before : before + x.shape[1]] = x
    return sum(wide[:, start : start + x.shape[1]] for start in range(size))


@seeded("local_response_norm", "even_window_leans_forward mean_over_channels_inside")
def local_response_norm(run, x, *, size, alpha, beta, k):
    before = (size - ("even_window_leans_forward" in run)) // 2
    count = nearby(np.ones_like(x), size, before) if "mean_over_channels_inside" in run else size
    return x * (k + alpha * (nearby(x * x, size, before) / count)) ** -beta


@seeded("local_response_norm_backward", "window_not_mirrored")
def local_response_norm_backward(run, grad, x, *, size, alpha, beta, k):
    base = k + alpha * (nearby(x * x, size, size // 2) / size)
    others = nearby(grad * x * base ** (-beta - 1), size, (size - ("window_not_mirrored" not in run)) // 2)
    return grad * base**-beta - 2 * alpha * beta / size * x * others
