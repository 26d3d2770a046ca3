"""Faults of PyTorch, shown with nothing but PyTorch: `python pytorch.py [--device cuda] [NAME]...`.

Each function gives what PyTorch computes, and what is right.
"""

import argparse

import torch
import torch.nn.functional as F

FAULTS = {}


def fault(function):
    FAULTS[function.__name__] = function


def gradient(function, x, grad_out):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, grad_out)[0]


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last)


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FAULTS))
    arguments = parser.parse_args()
    torch.set_default_device(arguments.device)
    print("PyTorch", torch.__version__)
    for name in arguments.names or FAULTS:
        torch.manual_seed(0)
        try:
            given, right = (one.flatten()[:4].tolist() for one in FAULTS[name]())
            print(f"{name}\n  gives {given}\n  right {right}")
        except RuntimeError as error:
            print(f"{name}\n  raises {error}")
