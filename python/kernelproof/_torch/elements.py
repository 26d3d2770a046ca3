"""Ops that treat each element alike."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._declaration import Function
from .table import FLOATS, HALF_BITS, WIDE, Table, gradients, input_gradient, returning, writing

aten = torch.ops.aten

UNARY = "abs neg floor ceil round square reciprocal sqrt exp log sin cos sigmoid tanh"
ACTIVATIONS = "relu relu6 hardtanh leaky_relu elu gelu silu softplus mish hardsigmoid hardswish"
ON_INTEGERS_TOO = "add sub mul maximum minimum eq ne lt le gt ge where"
BACKWARD: dict[str, Function] = {
    "abs": input_gradient(torch.abs),
    "square": input_gradient(torch.square),
    # Autograd's formula, for which there is no op.
    "sqrt": lambda grad, y: grad / (2 * y),
    "relu": lambda grad, x: aten.threshold_backward(grad, x, 0),
    "relu6": lambda grad, x: aten.hardtanh_backward(grad, x, 0, 6),
    "leaky_relu": lambda grad, x, negative_slope: aten.leaky_relu_backward(grad, x, negative_slope, False),
    "elu": lambda grad, x, alpha: aten.elu_backward(grad, alpha, 1, 1, False, x),
    **{
        op: returning(getattr(aten, f"{op}_backward"))
        for op in ("hardtanh", "gelu", "silu", "softplus", "mish", "hardsigmoid", "hardswish")
    },
}


def cast(x: Tensor, out_dtype: torch.dtype, out: Tensor) -> None:
    out.copy_(x)


def add_to(table: Table) -> None:
    for op in [*UNARY.split(), "div", "pow"]:
        table.add(op, writing(getattr(torch, op)))
    # On the processor, this works in the tensor's type past the last whole vector.
    table.add("rsqrt", writing(torch.rsqrt), stepwise=table.on_cpu)
    # So do these: the first two anywhere, and the last on a GPU.
    table.add("floor_divide", writing(torch.floor_divide), stepwise=True)
    table.add("sigmoid_backward", returning(aten.sigmoid_backward), stepwise=True)
    table.add("tanh_backward", returning(aten.tanh_backward), stepwise=table.on_gpu)
    table.add("erf", writing(torch.erf), WIDE)
    # `Vectorized<float>::erf` is Abramowitz and Stegun's 7.1.26, whose error is absolute.
    table.add("erf", writing(torch.erf), [*HALF_BITS], contract={"absolute_functions": table.on_cpu})
    for op in ACTIVATIONS.split():
        table.add(op, returning(getattr(F, op)))
    for op, function in BACKWARD.items():
        table.add(f"{op}_backward", function)
    for op in ON_INTEGERS_TOO.split():
        table.add(op, writing(getattr(torch, op)), [*FLOATS, "i32"])
    for op in ("logical_and", "logical_or", "logical_not"):
        table.add(op, writing(getattr(torch, op)), ["bool"])
    table.add("affine", lambda x, alpha, beta: alpha * x + beta, stepwise=True)
    table.add("squared_difference", lambda x, y: (x - y).square(), stepwise=True)
    table.add("prelu", lambda x, weight, per_channel: F.prelu(x, weight))
    # Each element's share of the weight's gradient is stored, and then they are added.
    table.add("prelu_backward", lambda grad, x, weight, per_channel: gradients(F.prelu, grad, x, weight), stepwise=True)
    table.add("cast", cast, [*FLOATS, "e4m3", "e5m2", "i8", "u8", "i32", "i64", "bool"])
