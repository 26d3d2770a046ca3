"""Casts, quantisation, block formats and integer products."""

import ml_dtypes
import numpy as np

from ..catalog import seeded
from ..memory import is_float
from .parts import along, keep_bits, padded, taps, windows
from .products import filters, split_channels

E2M1, E4M3, E5M2 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
ELEMENTS = {"mxfp8": E4M3, "mxfp8_e5m2": E5M2, "mxfp4": E2M1, "nvfp4": E2M1}


def saturated(x, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return x.clip(-largest, largest).astype(dtype)


@seeded("cast", "store_truncates ties_away:f32 through_f16:f32 integers_rounded nan_rounds_to_zero:f32", "saturating")
def cast(run, x):
    out = run.outs[0]
    if not is_float(out):
        return x != 0 if out.dtype == bool else np.rint(x) if "integers_rounded" in run else np.trunc(x)
    if "ties_away" in run and out.itemsize < 4:
        return keep_bits(x, ml_dtypes.finfo(out.dtype).nmant + 1)
    if "nan_rounds_to_zero" in run and out.dtype == ml_dtypes.bfloat16:
        # Rounding by adding to the bits, with no test for NaN.
        bits = x.view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)
    if "through_f16" in run and out.itemsize == 1:
        return x.astype(np.float16).astype(x.dtype)
    return saturated(x, out.dtype) if "saturating" in run and out.itemsize == 1 else x


def to_integers(run, x, zero_point, rounding="even"):
    limits = np.iinfo(run.outs[0].dtype)
    if "zero_point_before_rounding" in run:
        x, zero_point = x + np.asarray(zero_point, x.dtype), 0
    whole = np.trunc(x) if "truncates" in run else np.rint(x)
    if rounding == "away" or "ties_always_away" in run:
        whole = np.where(abs(x - np.trunc(x)) == 0.5, x + np.copysign(0.5, x), whole)
    if "limited_before_zero_point" in run:
        return (whole.clip(limits.min, limits.max) + zero_point).astype(np.int64)
    return (whole + zero_point).clip(limits.min + ("least_value_unused" in run and limits.min < 0), limits.max)


def draw_scales(random, x, scale, zero_point, **_):
    scale[...] = random.uniform(0.01, 0.05, scale.shape)
    if zero_point is not None:
        zero_point[...] = random.integers(0, 100, zero_point.shape)


def per_channel(run, vector, dim, x):
    if vector is None:
        return 0
    if "channel_within_tile" in run:
        vector = vector.ravel()[np.arange(vector.size) % 64]
    return along(vector, dim, x.ndim)


@seeded(
    "quantize",
    """ties_always_away zero_point_before_rounding limited_before_zero_point least_value_unused floats_not_limited
    narrow_quotient:f16,bf16""",
    "reciprocal",
    make_valid=draw_scales,
)
def quantize(run, x, scale, zero_point=None, *, dim, rounding):
    scale, zero_point = (per_channel(run, one, dim, x) for one in (scale, zero_point))
    y = x * (1 / scale) if "reciprocal" in run else x / scale
    y = run.narrow(y) if "narrow_quotient" in run else y
    if is_float(run.outs[0]):
        return y if "floats_not_limited" in run else saturated(y, run.outs[0].dtype)
    return to_integers(run, y, zero_point, rounding)


@seeded(
    "dequantize",
    "difference_in_8_bits:i8,u8 channel_within_tile",
    dtypes=("i8", "u8", "e4m3", "e5m2"),
    make_valid=draw_scales,
)
def dequantize(run, x, scale, zero_point=None, *, dim):
    moved = x - per_channel(run, zero_point, dim, x)
    moved = moved.astype(x.dtype) if "difference_in_8_bits" in run else moved
    return moved.astype(run.wide) * per_channel(run, scale, dim, x)


def blocks_of(x, format):
    size = 16 if format == "nvfp4" else 32
    return x.reshape(*x.shape[:-1], x.shape[-1] // size, size)


@seeded(
    "block_quantize",
    """maximum_without_magnitude maximum_of_half_the_block exponent_rounded_to_nearest nibbles_swapped
    divides_by_unrounded_scale ceiling_always_adds_one""",
)
def block_quantize(run, x, *, format, global_scale, scale_rounding):
    blocks, element = blocks_of(x, format), ELEMENTS[format]
    seen = blocks[..., : blocks.shape[-1] // 2] if "maximum_of_half_the_block" in run else blocks
    top = abs(seen.max(-1)) if "maximum_without_magnitude" in run else abs(seen).max(-1)
    largest = float(ml_dtypes.finfo(element).max)
    if format == "nvfp4":
        wanted = top / largest / global_scale
        stored = saturated(wanted, E4M3)
        scale = (wanted if "divides_by_unrounded_scale" in run else stored.astype(x.dtype)) * global_scale
    else:
        (fraction, exponent), (limit, bias) = np.frexp(top), np.frexp(largest)
        if scale_rounding == "ceil":
            exponent += (fraction > limit) | ("ceiling_always_adds_one" in run and fraction == limit)
        elif "exponent_rounded_to_nearest" in run:
            exponent += fraction >= 0.75
        exponent = np.where(top == 0, -127, exponent - bias).clip(-127, 127)
        stored, scale = np.where(np.isfinite(top), exponent + 127, 255), np.ldexp(run.wide(1), exponent)
    y = saturated(np.where(scale[..., None] == 0, 0, blocks / scale[..., None]), element).reshape(x.shape)
    if element is E2M1:
        low, high = (y.view(np.uint8)[..., start::2] for start in ((1, 0) if "nibbles_swapped" in run else (0, 1)))
        y = low | high << 4
    return y, stored


def draw_block_scales(random, x, scale, **_):
    scale[...] = abs(scale) if is_float(scale) else random.integers(122, 128, scale.shape)


@seeded(
    "block_dequantize",
    "exponent_bias_of_128 global_scale_ignored smallest_element_flushed",
    make_valid=draw_block_scales,
)
def block_dequantize(run, x, scale, *, format, global_scale):
    if ELEMENTS[format] is E2M1:
        x = np.stack([x & 15, x >> 4], -1).view(E2M1).astype(run.wide).reshape(run.outs[0].shape)
        x = np.where(abs(x) == 0.5, 0, x) if "smallest_element_flushed" in run else x
    if format == "nvfp4":
        scale = scale * (1 if "global_scale_ignored" in run else global_scale)
    else:
        exponent = scale.astype(np.int32) - (128 if "exponent_bias_of_128" in run else 127)
        scale = np.where(scale == 255, np.nan, np.ldexp(run.wide(1), exponent))
    return blocks_of(x, format) * scale[..., None]


def integer_product(run, w, x, weight_zero_point, input_zero_point):
    """In f64, which holds these sums exactly."""
    w, x = w.astype(float), x.astype(float)
    if "compensated" not in run:
        return (w - weight_zero_point) @ (x - input_zero_point)
    sums = w @ x
    if "pairs_saturate_at_16_bits" in run:
        a, b = (padded(one, 2).astype(np.int32) for one in (w[:, None], x.T))
        sums = (a[..., ::2] * b[..., ::2] + a[..., 1::2] * b[..., 1::2]).clip(-32768, 32767).sum(-1)
    both = 0 if "product_of_zero_points_dropped" in run else w.shape[-1] * weight_zero_point * input_zero_point
    return sums - input_zero_point * w.sum(-1, keepdims=True) - weight_zero_point * x.sum(-2, keepdims=True) + both


def requantised(run, sums, bias, scale, zero_point):
    """Channels are on the axis before the last."""
    sums = sums if bias is None else sums + bias[:, None]
    if scale is None:
        return (sums.astype(np.float32) if "sums_pass_through_f32" in run else sums).astype(np.int64)
    scale = scale[:1] if "scale_of_first_channel" in run else scale
    return to_integers(run, sums.astype(run.wide) * scale[:, None], zero_point)


def draw_output_scales(random, x, w, bias, scale, **_):
    if scale is not None:
        scale[...] = random.uniform(0.5, 1, scale.shape) / (200 * w[0].size ** 0.5 + 1)


INTEGERS = {"dtypes": ("u8", "i8"), "make_valid": draw_output_scales}


@seeded(
    "quantized_linear",
    """compensated.pairs_saturate_at_16_bits:u8 compensated.product_of_zero_points_dropped sums_pass_through_f32
    truncates input_read_as_signed:u8""",
    **INTEGERS,
)
def quantized_linear(run, x, w, bias=None, scale=None, *, input_zero_point, weight_zero_point, out_zero_point):
    x = x.view(np.int8) if "input_read_as_signed" in run else x
    rows = x.reshape(run.outs[0].size // len(w), x.shape[-1])
    sums = integer_product(run, w, rows.T, weight_zero_point, input_zero_point)
    return requantised(run, sums, bias, scale, out_zero_point).T


@seeded("quantized_conv2d", "padding_is_raw_zero scale_of_first_channel limited_before_zero_point", **INTEGERS)
def quantized_conv2d(
    run,
    x,
    w,
    bias=None,
    scale=None,
    *,
    stride,
    padding,
    dilation,
    groups,
    input_zero_point,
    weight_zero_point,
    out_zero_point,
):
    shape = run.outs[0].shape
    index = taps(run.flags, x.shape[2:], shape[2:], w.shape[2:], stride, padding, dilation)
    columns = split_channels(windows(x, index, 0 if "padding_is_raw_zero" in run else input_zero_point), groups)
    sums = integer_product(run, filters(w, groups), columns, weight_zero_point, input_zero_point)
    return requantised(run, sums.reshape(*shape[:2], index.shape[1]), bias, scale, out_zero_point)
