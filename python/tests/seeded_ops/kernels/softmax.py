"""Softmax, cross entropy and their gradients."""

import numpy as np

from ..catalog import EXACT, seeded
from .parts import exp, keep_bits, padded, reduced_last, total


def maximum_and_sum(run, x):
    if "padding_loaded_as_zero" in run:
        x = padded(x, 32)
    if "online" not in run:
        seen = x[..., :64] if "maximum_of_first_tile" in run else x
        top = seen.max(-1, keepdims=True, initial=0 if "maximum_starts_at_zero" in run else -np.inf)
        top = np.zeros_like(top) if "maximum_not_subtracted" in run else top
        return top, total(run, exp(run, x - top))
    top = np.full((*x.shape[:-1], 1), -np.inf, x.dtype)
    sums = np.zeros_like(top)
    for start in range(0, x.shape[-1], 64):
        part = x[..., start : start + 64]
        new = np.maximum(top, part.max(-1, keepdims=True))
        shift = new if "masked_tile_unguarded" in run else np.where(new == -np.inf, 0, new)
        sums = sums * (1 if "no_rescale" in run else exp(run, top - shift)) + total(run, exp(run, part - shift))
        top = new
    return top, sums


@seeded(
    "softmax",
    """online.no_rescale online.masked_tile_unguarded maximum_not_subtracted maximum_starts_at_zero
    maximum_of_first_tile padding_loaded_as_zero sum_drops_odd_warp sequential.narrow_sum:f16,bf16 epsilon_in_divisor
    reciprocal.unrefined_estimate:f32 offsets_wrap_at_32_bits inner_stride_taken_as_one""",
    "exp2",
)
def softmax(run, x, *, dim):
    x = x.swapaxes(dim, -1)
    top, sums = maximum_and_sum(run, x)
    sums = sums + 1e-6 if "epsilon_in_divisor" in run else sums
    if "reciprocal" not in run:
        return (exp(run, x - top) / sums).swapaxes(dim, -1)
    return (exp(run, x - top) * (keep_bits(1 / sums, 12) if "unrefined_estimate" in run else 1 / sums)).swapaxes(
        dim, -1
    )


@seeded("log_softmax", "logarithm_of_softmax sum_stops_at_1024 online.no_rescale", "exp2.sequential")
def log_softmax(run, x, *, dim):
    x = x.swapaxes(dim, -1)
    top, sums = maximum_and_sum(run, x)
    y = np.log(exp(run, x - top) / sums) if "logarithm_of_softmax" in run else x - top - np.log(sums)
    return y.swapaxes(dim, -1)


@seeded("logsumexp", "maximum_not_subtracted infinite_maximum_unguarded", "online")
def logsumexp(run, x, *, dim):
    top, sums = maximum_and_sum(run, reduced_last(x, dim))
    return np.where(np.isinf(top) & ("infinite_maximum_unguarded" not in run), top, top + np.log(sums))


def saving(forward):
    def save(random, grad, output, dim, **_):
        output[...] = forward(EXACT, output.astype(float), dim=dim)

    return save


@seeded(
    "softmax_backward",
    "sum_drops_tail sum_of_gradient_alone narrow_dot:f16,bf16",
    "distributed.sequential",
    make_valid=saving(softmax),
)
def softmax_backward(run, grad, y, *, dim):
    grad, y = grad.swapaxes(dim, -1), y.swapaxes(dim, -1)
    inner = total(run, grad if "sum_of_gradient_alone" in run else grad * y)
    inner = run.narrow(inner) if "narrow_dot" in run else inner
    return (grad * y - y * inner if "distributed" in run else y * (grad - inner)).swapaxes(dim, -1)


@seeded("log_softmax_backward", "last_vector_overlaps other_taken_as_contiguous", make_valid=saving(log_softmax))
def log_softmax_backward(run, grad, y, *, dim):
    return grad - np.exp(y) * total(run, grad.swapaxes(dim, -1)).swapaxes(dim, -1)


def target_shares(run, x, target, weight, ignore_index, reduction, smoothing):
    """The rows that count, each class's share in each row's loss, and the divisor."""
    rows, classes = x.shape
    kept = target != (-100 if "ignore_index_fixed" in run else ignore_index)
    target = target.astype(np.uint8) if "target_in_8_bits" in run else target
    weight = np.ones(classes, x.dtype) if weight is None else weight
    hit = (np.arange(classes) == target[:, None]) * weight
    spread = smoothing / (max(1, classes - 1) if "smoothing_over_other_classes" in run else classes)
    shares = hit * (1 - smoothing) + spread * (1 if "smoothing_unweighted" in run else weight)
    count = rows if "mean_counts_ignored_rows" in run else int(kept.sum())
    if "mean_ignores_weights" not in run:
        count = hit[kept].sum() + (count - int(kept.sum()))
    return kept[:, None], shares, count if reduction == "mean" else 1


def draw_targets(random, *tensors, ignore_index, **_):
    x, target, weight = tensors[-3:]
    target[:] = random.integers(x.shape[1], size=len(target))
    if ignore_index != -100:
        target[1::4] = ignore_index
    if weight is not None:
        weight[:] = abs(weight)


@seeded(
    "cross_entropy",
    """mean_counts_ignored_rows mean_ignores_weights smoothing_over_other_classes logarithm_of_softmax
    padding_loaded_as_zero target_in_8_bits""",
    "online",
    make_valid=draw_targets,
)
def cross_entropy(run, x, target, weight=None, *, ignore_index, reduction, label_smoothing):
    kept, shares, count = target_shares(run, x, target, weight, ignore_index, reduction, label_smoothing)
    losses = total(run, np.where(kept & (shares != 0), -shares * log_softmax(run, x, dim=1), 0))[:, 0]
    return losses if reduction == "none" else total(run, losses) / count


@seeded(
    "cross_entropy_backward",
    "ignore_index_fixed smoothing_unweighted first_gradient_for_all_rows narrow_probabilities:f16,bf16",
    make_valid=draw_targets,
)
def cross_entropy_backward(run, grad, x, target, weight=None, *, ignore_index, reduction, label_smoothing):
    kept, shares, count = target_shares(run, x, target, weight, ignore_index, reduction, label_smoothing)
    grad = grad.reshape(-1, 1)[: 1 if "first_gradient_for_all_rows" in run else None]
    p = softmax(run, x, dim=1)
    p = run.narrow(p) if "narrow_probabilities" in run else p
    return np.where(kept, (p * total(run, shares) - shares) * (grad / count), 0)
