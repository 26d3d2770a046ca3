"""What neither PyTorch nor ONNX has as one op, made of PyTorch's."""

import kernelproof as kp
import torch
import torch.nn.functional as F
from kernelproof._torch.pooling import avg_pool
from kernelproof._torch.table import gradients


@kp.kernel("avg_pool1d", ["f64"], framework="torch")
def avg_pool1d(x, kernel_size, stride, padding, padding_end, **params):
    return avg_pool(x[..., None], (*kernel_size, 1), (*padding, 0), (*padding_end, 0), stride=(*stride, 1), **params)[
        ..., 0
    ]


@kp.kernel("instance_norm", ["f64"], framework="torch")
def instance_norm(x, weight=None, bias=None, *, eps, stats):
    batch, channels = x.shape[:2]
    return torch.native_group_norm(x.contiguous(), weight, bias, batch, channels, x.shape[2:].numel(), channels, eps)


@kp.kernel("hardsigmoid_backward", ["f64"], framework="torch")
def hardsigmoid_backward(grad_out, x):
    """PyTorch's own has 1/6 in f32."""
    return gradients(lambda x: F.hardtanh(x, -3, 3) / 6 + 0.5, grad_out, x)[0]
