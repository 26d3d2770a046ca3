"""Faults of PyTorch, shown with nothing but PyTorch: `python pytorch.py [--device cuda] NAME...`.

Each function gives what PyTorch computes, and what is right. docs/torch.md says where each fault shows.
Some leave the GPU unusable for the rest of the process, so name those alone.
"""

import argparse
import itertools

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

FAULTS = {}


def fault(function):
    FAULTS[function.__name__] = function


def gradient(function, x, grad_out):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, grad_out)[0]


def channels_last(x, layout=torch.channels_last):
    return x.contiguous(memory_format=layout)


def shifted(x, by):
    """A copy that starts this many elements into its allocation."""
    return x.new_empty(x.numel() + by).as_strided(x.shape, x.stride(), by).copy_(x)


@fault
def group_norm_variance():
    x = 4096 + torch.randn(1, 2, 2, 2)
    return F.group_norm(channels_last(x), 1), F.group_norm(x.double(), 1)


@fault
def instance_norm_gradient():
    x, grad_out = torch.randn(2, 1, 2, 2, 2, dtype=torch.float64)
    return gradient(F.instance_norm, x, channels_last(grad_out)), gradient(F.instance_norm, x, grad_out)


@fault
def batch_norm_sum():
    x, grad_out = torch.randn(2, 2, 2, 3, 3, dtype=torch.bfloat16)
    zeros, ones = torch.zeros(2), torch.ones(2)
    grad_bias = gradient(lambda bias: F.batch_norm(channels_last(x), zeros, ones, ones, bias), zeros, grad_out)
    return grad_bias, grad_out.double().sum((0, 2, 3))


@fault
def layer_norm_sum():
    x = torch.randn(65536, 2, dtype=torch.bfloat16)
    grad_bias = gradient(lambda bias: F.layer_norm(x, [2], x.new_ones(2), bias), x.new_zeros(2), torch.ones_like(x))
    return grad_bias, torch.full([2], 65536.0)


@fault
def prod_accumulator():
    x = torch.tensor([1 + 2**-7, 1 - 2**-8], dtype=torch.bfloat16).repeat(200)[:, None].repeat(1, 2)
    return x.prod(0), x.double().prod(0)


@fault
def hardsigmoid_sixth():
    one = torch.ones(1, dtype=torch.float64)
    return gradient(F.hardsigmoid, one, one), one / 6


@fault
def local_response_norm_view():
    x = torch.randn(1, 1, 1, 2, 2).mT
    return F.local_response_norm(x, 1), F.local_response_norm(x.contiguous(), 1)


@fault
def cross_entropy_overflow():
    x, target = torch.randn(2, 8192, dtype=torch.float16), torch.tensor([0, 1])
    return F.cross_entropy(x, target, label_smoothing=0.1), F.cross_entropy(x.double(), target, label_smoothing=0.1)


@fault
def square_overflow():
    x, grad_out = torch.tensor([[40000], [0.25]], dtype=torch.float16)
    return gradient(torch.square, x, grad_out), 2 * x.double() * grad_out


@fault
def gather_nan():
    bits = torch.tensor([[0x7FC1]], dtype=torch.int16)
    return bits.view(torch.bfloat16).gather(1, torch.tensor([[0]])).view(torch.int16), bits


@fault
def addmm_alpha():
    nan = torch.full([1, 1], torch.nan)
    return [torch.ones_like(one).addmm(one, one, alpha=0) for one in (nan.half(), nan)]


@fault
def matmul_out():
    a, b = torch.randn(2, 2, 1), torch.randn(1, 2)
    return torch.matmul(a, b, out=torch.empty(2, 2, 2).mT), a @ b


@fault
def log_softmax_overflow():
    x = torch.zeros(65536, dtype=torch.float16)
    return x.log_softmax(0), x.double().log_softmax(0)


@fault
def hardswish_sixth():
    three = torch.full([1], 3.0, dtype=torch.float64)
    return torch.cat([F.hardsigmoid(three), F.hardswish(three)]), torch.tensor([1, 3])


@fault
def cumsum_accumulator():
    x = torch.ones(1000, 2, dtype=torch.bfloat16)
    return x.cumsum(0)[-1], x.double().cumsum(0)[-1]


@fault
def channel_shuffle_view():
    x = torch.randn(1, 2, 2, 2).transpose(1, 2)
    return F.channel_shuffle(x, 2), F.channel_shuffle(x.contiguous(), 2)


def attention_on_slices(back_end):
    x = torch.randn(1, 1, 2, 11, dtype=torch.float16)[..., :8]
    with sdpa_kernel([back_end, SDPBackend.MATH], set_priority=True):
        return [F.scaled_dot_product_attention(one, one, one) for one in (x, x.double())]


@fault
def flash_attention_strides():
    return attention_on_slices(SDPBackend.FLASH_ATTENTION)


@fault
def efficient_attention_strides():
    return attention_on_slices(SDPBackend.EFFICIENT_ATTENTION)


@fault
def cudnn_attention_strides():
    return attention_on_slices(SDPBackend.CUDNN_ATTENTION)


@fault
def addmm_one_row():
    a, b, c = torch.ones(2, 1).T, torch.ones(2, 2).T, torch.ones(2, 1).T
    return c.addmm_(a, b), torch.full([2], 3.0)


@fault
def addmm_rounding():
    a, b, c = (torch.zeros(shape, dtype=torch.float16).T for shape in ((8, 8), (2, 8), (2, 8)))
    a[:, 0], a[:, 1], b[:2], c[:] = 2048, 1, 1, 1
    return c.addmm_(a, b), torch.full([4], 2050.0)


@fault
def reduction_buffer():
    """The memory that it takes, in bytes."""
    x, out = torch.ones(2, 2), torch.empty_strided([2], [2**29], dtype=torch.int64)
    torch.cuda.reset_peak_memory_stats()
    torch.argmax(x, 1, out=out)
    return torch.tensor(torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()), torch.tensor(0)


@fault
def mm_distant_rows():
    memory = torch.empty(15 * 2**30 + 64)
    a, b = (memory.as_strided(shape, [2**30, 1], start).normal_() for shape, start in (((5, 16), 0), ((16, 24), 32)))
    return (a @ b)[-1], (a.contiguous() @ b.contiguous())[-1]


@fault
def conv_alignment():
    torch.backends.cudnn.allow_tf32 = False

    tensors = [
        channels_last(torch.randn(shape), torch.channels_last_3d) for shape in ([2, 24, 2, 5, 5], [2, 1, 1, 1, 3])
    ]
    for first, second in itertools.product(range(4), repeat=2):
        x, grad_out = map(shifted, tensors, [first, second])
        given, right = (
            torch.nn.grad.conv3d_weight(x.to(dtype), [1, 24, 2, 3, 3], grad_out.to(dtype), [1, 3, 1]).cpu()
            for dtype in (torch.float32, torch.float64)
        )
    return given, right


@fault
def amx_conv_one_column():
    x, weight = torch.arange(4.0).view(1, 1, 4, 1), torch.ones(1, 1, 2, 2)
    return [F.conv2d(x.to(dtype), weight.to(dtype), None, [1, 2], 1) for dtype in (torch.bfloat16, torch.float64)]


@fault
def amx_conv_unwritten_taps():
    """The largest gradient of the taps that only ever lie in the padding, after a call on other data."""
    shape, largest = [96, 129, 3, 3, 3], []
    for size in (2, 1, 2, 1):
        x = channels_last(torch.ones(1, 129, size, size, size, dtype=torch.bfloat16), torch.channels_last_3d)
        grad_weight = torch.nn.grad.conv3d_weight(x, shape, x.new_ones(1, 96, 1, 1, 1), stride=2, padding=1)
        grad_weight[:, :, 1 : 1 + size, 1 : 1 + size, 1 : 1 + size] = 0
        largest.append(grad_weight.abs().max())
    return torch.stack(largest), torch.zeros(4)


@fault
def amx_mm_nan():
    """The number of rows of the result that hold NaN."""
    a, b = torch.ones(18, 38, dtype=torch.bfloat16), torch.ones(38, 6, dtype=torch.bfloat16)
    a[5] = torch.nan
    return (a @ b).isnan().any(1).sum(), torch.tensor(1)


@fault
def int_mm_one_term():
    a, b = torch.tensor([[1]], dtype=torch.int8), torch.tensor([[2], [3]], dtype=torch.int8).T
    return torch._int_mm(a, b), a * b


@fault
def complex_mm_distant_rows():
    a = torch.empty_strided([2, 1], [2**29 + 1, 1], dtype=torch.complex64).copy_(torch.tensor([[1], [2]]))
    b, c = torch.ones(2, 1, dtype=a.dtype).T, torch.zeros(2, 2, dtype=a.dtype).T
    return c.addmm_(a, b, beta=0), a * b


@fault
def cudnn_attention_blind():
    x, mask = torch.ones(1, 1, 2, 8, dtype=torch.float16), torch.zeros(2, 2, dtype=torch.bool)
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH], set_priority=True):
        return [F.scaled_dot_product_attention(one, one, one, mask) for one in (x, x.double())]


@fault
def batch_norm_alignment():
    x, ones = channels_last(torch.randn(2, 4, 65, 2)), torch.ones(4)
    right = F.batch_norm(x, None, None, ones, ones, True)
    for shifts in itertools.product(range(2), repeat=3):
        moved, weight, bias = map(shifted, [x, ones, ones], shifts)
        given = F.batch_norm(moved, None, None, weight, bias, True).cpu()
    return given, right


@fault
def batch_norm_mean():
    x = torch.tensor([[1024, 0, 1024, 0], [1025, 0, 1025, 0]], dtype=torch.float16)[:, ::2]
    return [F.batch_norm(one, None, None, training=True) for one in (x, x.double())]


@fault
def depthwise_conv_strides():
    x, weight = torch.arange(4.0).view(1, 2, 1, 2, 1).mT, torch.ones(2, 1, 1, 3, 1)
    with torch.backends.cudnn.flags(enabled=False):
        return F.conv3d(x, weight, padding=[0, 1, 0], groups=2), x


@fault
def local_response_norm_overflow():
    x = torch.full([1, 1, 1], 300, dtype=torch.float16)
    return F.local_response_norm(x, 1), F.local_response_norm(x.double(), 1)


@fault
def int_mm_tall():
    a, b = torch.ones(65537, 80, dtype=torch.int8), torch.ones(72, 80, dtype=torch.int8).T
    return torch._int_mm(a, b), torch.full([4], 80)


@fault
def conv_heap():
    """The process dies of a damaged heap."""
    torch.set_num_threads(1)
    for _ in range(100):
        x, grad_out, weight = (
            channels_last(torch.randn(shape)) for shape in ([2, 2, 6, 4], [2, 1, 3, 2], [1, 2, 1, 1])
        )
        given = gradient(lambda weight: F.conv2d(x, weight, stride=2), weight, grad_out)  # noqa: B023
    return given, (x[:, :, ::2, ::2] * grad_out).sum((0, 2, 3))


@fault
def amx_conv_wide_padding():
    x, weight = torch.randint(-2, 3, [4, 8, 13]), torch.randint(-2, 3, [7, 8, 8])
    return [F.conv1d(x.to(dtype), weight.to(dtype), padding=4) for dtype in (torch.bfloat16, torch.float64)]


@fault
def conv_over_read():
    """It shows under `PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer`."""
    x, weight = (torch.ones(shape, dtype=torch.float16) for shape in ([5, 12, 6, 7], [12, 4, 1, 1]))
    return F.conv2d(x, weight, groups=3).cpu(), torch.full([4], 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("names", nargs="+", choices=FAULTS, metavar="NAME", help=", ".join(FAULTS))
    arguments = parser.parse_args()
    torch.set_default_device(arguments.device)
    print("PyTorch", torch.__version__)
    for name in arguments.names:
        torch.manual_seed(0)
        try:
            given, right = (one.flatten()[:4].tolist() for one in FAULTS[name]())
            print(f"{name}\n  gives {given}\n  right {right}")
        except RuntimeError as error:
            print(f"{name}\n  raises {error}")
