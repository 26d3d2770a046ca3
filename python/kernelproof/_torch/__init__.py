"""`python:torch`: PyTorch's own ops as kernels."""

import torch

from .._declaration import Function
from . import attention, convolution, elements, movement, norms, pooling, products, rows
from .table import Table

FAMILIES = (products, convolution, attention, rows, norms, pooling, elements, movement)


def kernels(device: str) -> list[tuple[str, Function]]:
    """The marked functions for `cpu` or `cuda`, with their names. Those of one name differ in their types."""
    # By default, cuDNN takes f32 as tf32, and cuBLAS may keep partial sums in 16 bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    table = Table(device)
    for family in FAMILIES:
        family.add_to(table)
    return table.kernels
