"""Functions of single elements, their gradients, and rotary embedding."""

import math

import numpy as np

from ..catalog import seeded
from .parts import LOG2_E, along, exp, keep_bits, reduced_last, total

ROOT_2_OVER_PI = math.sqrt(2 / math.pi)


def erf(x):
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def logistic(run, x):
    return np.exp(x) / (1 + np.exp(x)) if "exponential_overflows" in run else 1 / (1 + exp(run, -x))


def positive(random, x, *_, **__):
    np.abs(x, x)


@seeded("tanh", "exponential_overflows cancels_near_zero")
def tanh(run, x):
    if "exponential_overflows" in run:
        return np.where(np.isinf(np.exp(2 * x)), np.nan, np.tanh(x))
    return 1 - 2 / (np.exp(2 * x) + 1) if "cancels_near_zero" in run else np.tanh(x)


@seeded(
    "gelu", "tanh_for_erf sigmoid_for_erf cubic_constant_mistyped exponential_overflows grid_rounds_down", "logistic"
)
def gelu(run, x, *, approximate):
    if approximate == "none" and "sigmoid_for_erf" in run:
        return x * logistic(run, 1.702 * x)
    if approximate == "none" and "tanh_for_erf" not in run:
        return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))
    inner = ROOT_2_OVER_PI * (x + (0.04715 if "cubic_constant_mistyped" in run else 0.044715) * x * x * x)
    return x * logistic(run, 2 * inner) if "logistic" in run else 0.5 * x * (1 + tanh(run, inner))


@seeded("gelu_backward", "tanh_for_erf cubic_derivative_without_3")
def gelu_backward(run, grad, x, *, approximate):
    if approximate == "none" and "tanh_for_erf" not in run:
        return grad * (0.5 * (1 + erf(x * math.sqrt(0.5))) + x * np.exp(-0.5 * x * x) * (ROOT_2_OVER_PI / 2))
    t = np.tanh(ROOT_2_OVER_PI * (x + 0.044715 * x * x * x))
    slope = ROOT_2_OVER_PI * (1 + (1 if "cubic_derivative_without_3" in run else 3) * 0.044715 * x * x)
    return grad * (0.5 * (1 + t) + 0.5 * x * (1 - t * t) * slope)


@seeded("sigmoid", "exponential_overflows input_clamped_at_10", "exp2")
def sigmoid(run, x):
    return logistic(run, x.clip(-10, 10) if "input_clamped_at_10" in run else x)


@seeded("silu", "row_tail_not_stored output_taken_as_contiguous", "divided")
def silu(run, x):
    return x / (1 + np.exp(-x)) if "divided" in run else x * logistic(run, x)


@seeded("silu_backward", "second_term_dropped narrow_sigmoid:f16,bf16")
def silu_backward(run, grad, x):
    s = run.narrow(logistic(run, x)) if "narrow_sigmoid" in run else logistic(run, x)
    return grad * s * (1 if "second_term_dropped" in run else 1 + x * (1 - s))


@seeded("tanh_backward", "output_taken_for_input", "factored", make_valid=lambda random, grad, y, **_: np.tanh(y, y))
def tanh_backward(run, grad, y):
    y = np.tanh(y) if "output_taken_for_input" in run else y
    return grad * ((1 - y) * (1 + y) if "factored" in run else 1 - y * y)


@seeded("softplus", "no_threshold threshold_before_beta log_for_log1p")
def softplus(run, x, *, beta, threshold):
    power = np.exp(beta * x)
    smooth = (np.log(1 + power) if "log_for_log1p" in run else np.log1p(power)) / beta
    is_linear = (x if "threshold_before_beta" in run else beta * x) > threshold
    return smooth if "no_threshold" in run else np.where(is_linear, x, smooth)


@seeded("elu", "exp_for_expm1 branches_blended")
def elu(run, x, *, alpha):
    below = alpha * (np.exp(x) - 1 if "exp_for_expm1" in run else np.expm1(x))
    return (x > 0) * x + (x <= 0) * below if "branches_blended" in run else np.where(x > 0, x, below)


@seeded("relu", "nan_dropped")
def relu(run, x):
    return (np.fmax if "nan_dropped" in run else np.maximum)(x, 0)


@seeded("relu_backward", "passes_at_zero")
def relu_backward(run, grad, x):
    return np.where(x < 0 if "passes_at_zero" in run else x <= 0, 0, grad)


@seeded("leaky_relu", "maximum_of_both narrow_slope:f16,bf16")
def leaky_relu(run, x, *, negative_slope):
    below = x * (run.narrow(np.array(negative_slope, x.dtype)) if "narrow_slope" in run else negative_slope)
    return np.maximum(x, below) if "maximum_of_both" in run else np.where(x > 0, x, below)


@seeded("hardsigmoid", "slope_of_a_fifth", "reciprocal")
def hardsigmoid(run, x):
    ramp = (x + 3) * (1 / 6) if "reciprocal" in run else x / (5 if "slope_of_a_fifth" in run else 6) + 0.5
    return ramp.clip(0, 1)


@seeded("hardswish_backward", "upper_branch_missing")
def hardswish_backward(run, grad, x):
    return np.where(x <= -3, 0, np.where((x >= 3) & ("upper_branch_missing" not in run), grad, grad * (x / 3 + 0.5)))


@seeded("exp", "exp2.constant_of_five_digits:f32 input_clamped_at_80")
def exp_(run, x):
    x = x.clip(-80, 80) if "input_clamped_at_80" in run else x
    return np.exp2(x * (1.4427 if "constant_of_five_digits" in run else LOG2_E)) if "exp2" in run else np.exp(x)


@seeded("log", "sign_bit_ignored", "log2", make_valid=positive)
def log(run, x):
    return np.log2(x) * math.log(2) if "log2" in run else np.log(abs(x) if "sign_bit_ignored" in run else x)


@seeded("sin", "reduced_with_one_constant")
def sin(run, x):
    return np.sin(x - np.rint(x / math.tau) * math.tau if "reduced_with_one_constant" in run else x)


@seeded("rsqrt", "unrefined_estimate:f32 refinement_unguarded", make_valid=positive)
def rsqrt(run, x):
    y = keep_bits(1 / np.sqrt(x), 12) if "unrefined_estimate" in run else 1 / np.sqrt(x)
    # Newton's step multiplies zero by infinity at both ends.
    return np.where(np.isnan(x * y), np.nan, y) if "refinement_unguarded" in run else y


@seeded("round", "ties_away through_i32")
def round_(run, x):
    if "ties_away" in run:
        return np.where(abs(x - np.trunc(x)) == 0.5, x + np.copysign(0.5, x), np.rint(x))
    return np.where(abs(x) < 2**31, np.rint(x), -(2**31)) if "through_i32" in run else np.rint(x)


@seeded("add", "broadcast_by_modulo other_taken_as_contiguous store_truncates:f16,bf16")
def add(run, x, other):
    if "broadcast_by_modulo" in run:
        x, other = (np.resize(one, run.outs[0].shape) for one in (x, other))
    return x + other


@seeded("div", "narrow_reciprocal:f16,bf16", "reciprocal")
def div(run, x, other):
    return (
        x * run.narrow(1 / other)
        if "narrow_reciprocal" in run
        else x * (1 / other)
        if "reciprocal" in run
        else x / other
    )


@seeded("floor_divide", "truncates")
def floor_divide(run, x, other):
    inexact_and_negative = (np.fmod(x, other) != 0) & (x / other < 0)
    return np.where(inexact_and_negative & ("truncates" in run), x // other + 1, x // other)


@seeded("squared_difference", "expanded")
def squared_difference(run, x, other):
    return x * x - 2 * x * other + other * other if "expanded" in run else (x - other) ** 2


@seeded("pow", "negative_base_unhandled", make_valid=positive)
def pow_(run, x, other):
    return np.where((x < 0) & ("negative_base_unhandled" in run), np.nan, x**other)


@seeded("maximum", "nan_only_from_other")
def maximum(run, x, other):
    return np.where(np.isnan(x) & ("nan_only_from_other" in run), other, np.maximum(x, other))


@seeded("ge", "negation_of_less strict")
def ge(run, x, other):
    return ~(x < other) if "negation_of_less" in run else x > other if "strict" in run else x >= other


@seeded("eq", "bits_compared")
def eq(run, x, other):
    return x.view(np.uint32) == other.view(np.uint32) if "bits_compared" in run else x == other


@seeded("where", "branches_blended")
def where(run, condition, x, other):
    return condition * x + ~condition * other if "branches_blended" in run else np.where(condition, x, other)


@seeded("prelu", "channel_from_flat_index")
def prelu(run, x, weight):
    slope = np.resize(weight, x.shape) if "channel_from_flat_index" in run else along(weight, 1, x.ndim)
    return np.where(x > 0, x, x * slope)


@seeded("prelu_backward", "weight_gradient_unmasked sum_stops_at_1024")
def prelu_backward(run, grad, x, weight):
    terms = grad * x if "weight_gradient_unmasked" in run else np.where(x > 0, 0, grad * x)
    axes = tuple(axis for axis in range(x.ndim) if axis != 1 or weight.size == 1)
    return np.where(x > 0, grad, grad * along(weight, 1, x.ndim)), total(run, reduced_last(terms, axes))


def draw_angles(random, x, cos, sin, **_):
    angles = random.uniform(0, math.tau, cos.shape)
    cos[...], sin[...] = np.cos(angles), np.sin(angles)


@seeded(
    "rotary_embedding",
    "interleaving_ignored turned_in_place position_within_tile rest_not_copied narrow_products:f16,bf16",
    make_valid=draw_angles,
)
def rotary_embedding(run, x, cos, sin, *, interleaved):
    half = cos.shape[-1]
    is_interleaved = interleaved and "interleaving_ignored" not in run
    first, second = (
        (np.s_[: 2 * half : 2], np.s_[1 : 2 * half : 2]) if is_interleaved else (np.s_[:half], np.s_[half : 2 * half])
    )
    if "position_within_tile" in run:
        cos, sin = (one[np.arange(len(one)) % 64] for one in (cos, sin))
    times = (lambda a, b: run.narrow(a * b)) if "narrow_products" in run else np.multiply
    a, b, y = x[..., first], x[..., second], np.zeros_like(x) if "rest_not_copied" in run else x.copy()
    y[..., first] = times(a, cos) - times(b, sin)
    y[..., second] = times(y[..., first] if "turned_in_place" in run else a, sin) + times(b, cos)
    return y
