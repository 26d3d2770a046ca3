"""Flash attention and its gradient."""

import math

import numpy as np

from ..catalog import EXACT, seeded
from .parts import LOG2_E, dot, exp, padded, total, transposed

TILE = 64


def visible(run, q_len, kv_len, is_causal, align, window):
    rows, key = np.ogrid[:q_len, :kv_len]
    query = rows + (kv_len - q_len if align == "bottom_right" and "align_ignored" not in run else 0)
    seen = np.ones((q_len, kv_len), bool)
    if is_causal:
        seen &= key <= query + ("causal_sees_next_key" in run) - ("causal_hides_own_key" in run)
        if "tile_skip_ignores_align" in run:
            seen &= key // TILE <= rows // TILE
    if window:
        seen &= abs(query - key) < window + ("window_one_too_wide" in run)
        if "first_tile_of_window_skipped" in run:
            seen &= key >= -((window - 1 - query // TILE * TILE) // TILE) * TILE
    return seen


def for_each_head(run, x, heads):
    shared = np.arange(heads) % x.shape[1] if "kv_heads_cycle" in run else np.arange(heads) // (heads // x.shape[1])
    return x[:, shared]


def masked_scores(run, q, k, mask, scale, *rule):
    if "scaled_queries" in run:
        scores = dot(run, q * scale, transposed(k))
    else:
        scores = dot(run, q, transposed(k))
        scores = (run.narrow(scores) if "narrow_scores" in run else scores) * scale
    seen = visible(run, q.shape[2], k.shape[2], *rule)
    if mask is not None and "mask_of_first_head" in run and mask.ndim == 4:
        mask = mask[:, :1]
    if mask is not None and mask.dtype == bool:
        seen = seen & mask
    elif mask is not None and "bias_forgotten" not in run:
        scores = scores + (mask * scale if "bias_scaled_too" in run else mask)
    return np.where(seen, scores, scores - 1e4 if "mask_adds_minus_10000" in run else -np.inf)


def online(run, scores, v):
    """The running maximum, sum and weighted values after the last tile."""
    top = np.full((*scores.shape[:3], 1), 0 if "maximum_starts_at_zero" in run else -np.inf, v.dtype)
    sums, values = np.zeros_like(top), np.zeros((*scores.shape[:3], v.shape[3]), v.dtype)
    tile = max(1, v.shape[2]) if "one_tile" in run else TILE
    for start in range(0, v.shape[2], tile):
        part = scores[..., start : start + tile]
        new = np.maximum(top, part.max(-1, keepdims=True))
        shift = new if "masked_tile_unguarded" in run else np.where(new == -np.inf, 0, new)
        p, rescale, top = exp(run, part - shift), exp(run, top - shift), new
        rounded = p if "wide_p" in run else run.narrow(p)
        sums = sums * (1 if "sum_not_rescaled" in run else rescale)
        sums += (rounded if "sum_of_rounded_p" in run else p).sum(-1, keepdims=True)
        values = values * (1 if "output_not_rescaled" in run else rescale) + rounded @ v[:, :, start : start + tile]
        values = run.narrow(values) if "narrow_accumulator" in run and start + tile < v.shape[2] else values
    return top, sums, values


def split_keys(run, scores, v):
    """Flash decoding: runs of keys go apart, and are merged by their maxima."""
    starts = range(0, max(1, v.shape[2]), 2 * TILE)
    parts = [online(run, scores[..., one : one + 2 * TILE], v[:, :, one : one + 2 * TILE]) for one in starts]
    tops, sums, values = map(np.stack, zip(*parts, strict=True))
    top = tops.max(0)
    weights = 1 if "splits_merged_unweighted" in run else np.exp(tops - np.where(top == -np.inf, 0, top))
    return top, (sums * weights).sum(0), (values * weights).sum(0)


@seeded(
    "attention",
    """causal_sees_next_key window_one_too_wide align_ignored tile_skip_ignores_align first_tile_of_window_skipped
    kv_heads_cycle mask_of_first_head bias_scaled_too mask_adds_minus_10000 scale_from_value_dim output_not_rescaled
    sum_not_rescaled maximum_starts_at_zero masked_tile_unguarded empty_row_divides_by_zero padded_keys_get_weight
    k_tail_dropped narrow_scores:f16,bf16 narrow_accumulator:f16,bf16 tf32_inputs:f32 exp2.logsumexp_in_base_2
    split_keys.splits_merged_unweighted""",
    "one_tile.wide_p scaled_queries.sum_of_rounded_p",
)
def attention(run, q, k, v, attn_mask=None, *, is_causal, align, window, scale, stats):
    if "scale_from_value_dim" in run and math.isclose(scale, q.shape[3] ** -0.5):
        scale *= math.sqrt(q.shape[3] / v.shape[3])
    k, v = (for_each_head(run, one, q.shape[1]) for one in (k, v))
    scores = masked_scores(run, q, k, attn_mask, scale, is_causal, align, window)
    if "padded_keys_get_weight" in run and not is_causal:
        scores, v = padded(scores, TILE), transposed(padded(transposed(v), TILE))
    top, sums, values = (split_keys if "split_keys" in run else online)(run, scores, v)
    sums = sums if "empty_row_divides_by_zero" in run else np.where(sums == 0, 1, sums)
    logsumexp = (top + np.log(sums)) * (LOG2_E if "logsumexp_in_base_2" in run else 1)
    return values / sums, logsumexp if stats else None


def forward(run, q, k, v, mask, **params):
    output, logsumexp = attention(run, q, k, v, mask, stats=True, **params)
    return output, np.where(logsumexp == -np.inf, 0, logsumexp)[..., 0]


def save_forward(random, grad, q, k, v, output, logsumexp, mask, is_causal, align, window, scale, **_):
    q, k, v = (one.astype(float) for one in (q, k, v))
    mask = mask if mask is None or mask.dtype == bool else mask.astype(float)
    params = {"is_causal": is_causal, "align": align, "window": window, "scale": scale}
    output[...], logsumexp[...] = forward(EXACT, q, k, v, mask, **params)


@seeded(
    "attention_backward",
    """causal_hides_own_key bias_forgotten key_gradient_unscaled shared_heads_overwrite delta_of_64_features
    query_tail_dropped query_gradient_of_last_tile narrow_logsumexp:f16,bf16""",
    "recomputed.exp2",
    make_valid=save_forward,
)
def attention_backward(run, grad, q, k, v, output, logsumexp, attn_mask=None, *, is_causal, align, window, scale):
    if "recomputed" in run:
        params = {"is_causal": is_causal, "align": align, "window": window, "scale": scale}
        output, logsumexp = forward(run, q, k, v, attn_mask, **params)
    (batch, heads, q_len, _), kv_heads = q.shape, k.shape[1]
    k, v = (for_each_head(run, one, heads) for one in (k, v))
    logsumexp = run.narrow(logsumexp) if "narrow_logsumexp" in run else logsumexp
    p = exp(run, masked_scores(run, q, k, attn_mask, scale, is_causal, align, window) - logsumexp[..., None])
    delta = total(run, (grad * output)[..., : 64 if "delta_of_64_features" in run else None])
    ds = run.narrow(p * (grad @ transposed(v) - delta))
    first = max(0, k.shape[2] - 1) // TILE * TILE if "query_gradient_of_last_tile" in run else 0
    end = q_len // 32 * 32 if "query_tail_dropped" in run and q_len > 32 else q_len

    def over_queries(weights, x):
        each = transposed(weights[:, :, :end]) @ x[:, :, :end]
        each = each.reshape(batch, kv_heads, heads // kv_heads, *each.shape[2:])
        return each[:, :, -1] if "shared_heads_overwrite" in run else each.sum(2)

    grad_k = over_queries(ds, q) * (1 if "key_gradient_unscaled" in run else scale)
    return ds[..., first:] @ k[:, :, first:] * scale, grad_k, over_queries(run.narrow(p), grad)
