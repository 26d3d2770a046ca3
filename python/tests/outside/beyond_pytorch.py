"""Outside implementations of what PyTorch lacks: ONNX's reference evaluator, or else NumPy."""

import kernelproof as kp
import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

FP8 = ["e4m3", "e5m2"]
PRODUCT_TYPES = ["f16", "bf16", *FP8, "e4m3fnuz", "e5m2fnuz", "i8", "u8"]
BLOCK_FORMATS = {
    "mxfp8": (32, ml_dtypes.float8_e4m3fn),
    "mxfp8_e5m2": (32, ml_dtypes.float8_e5m2),
    "mxfp4": (32, ml_dtypes.float4_e2m1fn),
    "nvfp4": (16, ml_dtypes.float4_e2m1fn),
}
ONE = np.float32(1)


def onnx(op, *inputs, **attributes):
    feeds = {f"input{index}": np.array(one) for index, one in enumerate(inputs)}
    return ReferenceEvaluator(helper.make_node(op, list(feeds), ["out"], **attributes)).run(None, feeds)[0]


def widened(matrix, trans="n"):
    return (matrix if trans == "n" else matrix.swapaxes(-1, -2)).astype(np.float64)


@kp.kernel("gemm", ["f64", *PRODUCT_TYPES])
def gemm(a, b, c, alpha, beta, transa, transb, scale_a, scale_b, **types_and_storage):
    product = alpha * scale_a * scale_b * (widened(a, transa) @ widened(b, transb)) if alpha else 0
    c[...] = product + (beta * widened(c) if beta else 0)


@kp.kernel("matmul", PRODUCT_TYPES)
def matmul(a, b, out, **types):
    out[...] = widened(a) @ widened(b)


@kp.kernel("grouped_matmul", ["f64"])
def grouped_matmul(a, b, offsets):
    return np.concatenate([rows @ matrix for rows, matrix in zip(np.split(a, offsets[:-1]), b, strict=True)])


def requantized(sums, scale, out_dtype, out_zero_point):
    if scale is None:
        return sums
    return onnx("QuantizeLinear", sums.astype(np.float32) * scale, ONE, out_dtype.type(out_zero_point))


@kp.kernel("quantized_linear", ["u8", "i8"])
def quantized_linear(x, weight, bias=None, scale=None, *, input_zero_point, weight_zero_point, **result):
    sums = onnx("MatMulInteger", x, weight.T, x.dtype.type(input_zero_point), np.int8(weight_zero_point))
    return requantized(sums if bias is None else sums + bias, scale, **result)


@kp.kernel("quantized_conv2d", ["u8", "i8"])
def quantized_conv2d(x, weight, bias=None, scale=None, *, out_dtype, out_zero_point, **params):
    """The evaluator's ConvInteger loops in Python, so this takes its Conv, in f64, where sums are exact."""
    x, weight = (
        onnx("DequantizeLinear", one, ONE, one.dtype.type(params[f"{name}_zero_point"])).astype(np.float64)
        for name, one in (("input", x), ("weight", weight))
    )
    windows = {"strides": params["stride"], "dilations": params["dilation"], "group": params["groups"]}
    sums = onnx("Conv", x, weight, pads=params["padding"] + params["padding_end"], **windows).astype(np.int32)
    sums = sums if bias is None else sums + bias[:, None, None]
    return requantized(sums, None if scale is None else scale[:, None, None], out_dtype, out_zero_point)


def along(dim, x, vector):
    return np.moveaxis(np.array(vector, ndmin=x.ndim), -1, dim)


@kp.kernel("quantize", ["f32", "f16", "bf16"])
def quantize(x, scale, zero_point=None, *, out_dtype, per_channel, dim, rounding):
    x, zero = x.astype(np.float32), np.zeros(scale.shape) if zero_point is None else zero_point
    if rounding == "even":
        return onnx("QuantizeLinear", x, scale, zero.astype(out_dtype), axis=dim % x.ndim)
    quotient, limits = (x / along(dim, x, scale)).astype(np.float64), np.iinfo(out_dtype)
    return (
        (np.trunc(quotient + np.copysign(0.5, quotient)) + along(dim, x, zero))
        .clip(limits.min, limits.max)
        .astype(out_dtype)
    )


@kp.kernel("dequantize", ["i8", "u8", *FP8])
def dequantize(x, scale, zero_point=None, *, out_dtype, per_channel, dim):
    zero = () if zero_point is None else [zero_point.astype(x.dtype)]
    return onnx("DequantizeLinear", x, scale, *zero, axis=dim % x.ndim).astype(out_dtype)


@kp.kernel("block_quantize", ["f32", "f16", "bf16"])
def block_quantize(x, format, global_scale, scale_rounding):
    (block, element), x = BLOCK_FORMATS[format], x.astype(np.float32)
    limits, largest = ml_dtypes.finfo(element), abs(x).reshape(*x.shape[:-1], -1, block).max(-1)
    if format == "nvfp4":
        stored = scale = onnx("Cast", largest / float(limits.max) / global_scale, to=TensorProto.FLOAT8E4M3FN)
    else:
        divisor, mode = (2.0 ** (limits.maxexp - 1), "down") if scale_rounding == "floor" else (limits.max, "up")
        scale = onnx("Cast", largest / float(divisor), to=TensorProto.FLOAT8E8M0, round_mode=mode)
        stored = scale.view(np.uint8)
    factor = np.where(largest > 0, scale.astype(np.float32) * global_scale, ONE)
    code = helper.np_dtype_to_tensor_dtype(np.dtype(element))
    out = onnx("QuantizeLinear", x, factor, axis=x.ndim - 1, block_size=block, output_dtype=code)
    if limits.bits == 4:
        out = np.frombuffer(numpy_helper.from_array(out).raw_data, np.uint8).reshape(*x.shape[:-1], -1)
    return out, stored


@kp.kernel("block_dequantize", ["f32", "f16", "bf16"])
def block_dequantize(x, scale, out, format, global_scale):
    if x.dtype == np.uint8:
        x = numpy_helper.to_array(helper.make_tensor("x", TensorProto.FLOAT4E2M1, out.shape, x.tobytes(), raw=True))
    factor = (scale if format == "nvfp4" else scale.view(ml_dtypes.float8_e8m0fnu)).astype(np.float32) * global_scale
    out[...] = onnx("DequantizeLinear", x, factor, axis=x.ndim - 1, block_size=BLOCK_FORMATS[format][0])


@kp.kernel("rotary_embedding", ["f64"])
def rotary_embedding(x, cos, sin, interleaved, rotary_dim):
    positions = np.tile(np.arange(x.shape[2]), (len(x), 1))
    return onnx("RotaryEmbedding", x, cos, sin, positions, interleaved=interleaved, rotary_embedding_dim=rotary_dim)


@kp.kernel("depth_to_space", ["f64"])
def depth_to_space(x, block_size, mode):
    return onnx("DepthToSpace", x, blocksize=block_size, mode=mode.upper())


@kp.kernel("space_to_depth", ["f64"], limits="mode == dcr")
def space_to_depth(x, block_size):
    return onnx("SpaceToDepth", x, blocksize=block_size)


@kp.kernel("batch_to_space", ["f64"])
def batch_to_space(x, block_size):
    return depth_to_space(x.swapaxes(0, 1), block_size, "dcr").swapaxes(0, 1)


@kp.kernel("space_to_batch", ["f64"])
def space_to_batch(x, block_size):
    return space_to_depth(x.swapaxes(0, 1), block_size).swapaxes(0, 1)


@kp.kernel("pad", ["f64"], limits="mode == symmetric")
def symmetric_pad(x, pad):
    ends = np.reshape(pad, (-1, 2))[::-1].tolist()
    return np.pad(x, [(0, 0)] * (x.ndim - len(ends)) + ends, "symmetric")


@kp.kernel("argmax", ["f64"], limits="ties == last")
def last_argmax(x, dim, keepdim):
    return onnx("ArgMax", x, axis=dim, keepdims=keepdim, select_last_index=1)


@kp.kernel("argmin", ["f64"], limits="ties == last")
def last_argmin(x, dim, keepdim):
    return onnx("ArgMin", x, axis=dim, keepdims=keepdim, select_last_index=1)


@kp.kernel("prod", ["f64"])
def prod(x, dim, keepdim):
    return np.prod(x, dim, keepdims=keepdim)


@kp.kernel("prod_nonzero", ["f64"])
def prod_nonzero(x, dim, keepdim):
    return np.prod(x, dim, keepdims=keepdim, where=x != 0)
