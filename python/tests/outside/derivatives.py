"""Each gradient op as autograd through the kernel that python:torch has for its forward op.

Cases are f32 and the work is f64, so an input can be rebuilt from a saved output with no error that shows.
"""

import functools
import inspect

import kernelproof as kp
import torch
from kernelproof import _core, _declaration, _torch
from kernelproof._torch.table import gradients

INVERSES = {
    "softmax": torch.log,
    "log_softmax": torch.clone,
    "sigmoid": torch.logit,
    "tanh": torch.atanh,
    "sqrt": torch.square,
}
# What a forward kernel may take and its gradient does not.
FORWARD_ONLY = {"out": None, "stats": False, "momentum": 0.1}


def pytorch_kernels():
    """The first for each op, which for attention is the math back end. They must not count as this file's."""
    listening, _declaration.listeners[:] = _declaration.listeners[:], []
    marked = _torch.kernels("cpu")
    _declaration.listeners[:] = listening
    return {_declaration.declarations_of(function)[0].op: function for _, function in reversed(marked)}


def absent_inputs(name, tensors, params):
    """The forward op's inputs that its gradient is not given. No gradient depends on the zeros."""
    grad_out = tensors["grad_out"]
    if name in INVERSES:
        return {"input": INVERSES[name](tensors["output"])}
    shapes = {}
    if name.startswith("conv"):
        shapes["input"] = params["shape"]
        shapes["weight"] = (grad_out.shape[1], params["shape"][1] // params["groups"], *params["kernel_size"])
    if params.get("bias"):
        shapes["bias"] = params.get("normalized_shape", grad_out.shape[1:2])
    return {name: grad_out.new_zeros(shape) for name, shape in shapes.items() if name not in tensors}


def mark_derivative(op, name, forward):
    described, binding = _core.Op(op), _declaration.declarations_of(forward)[0].binding
    inputs = {operand: switch for operand, is_read, _, switch in described.operands if is_read}
    wanted = [operand.removeprefix("grad_") for operand, _, is_written, _ in described.operands if is_written]
    params = [param for param, _, _ in described.params if param not in inputs]

    def derivative(*given, **values):
        tensors = {operand: one for operand, one in zip(inputs, given, strict=True) if one is not None}
        tensors = {
            operand: one.double().contiguous() if one.is_floating_point() else one for operand, one in tensors.items()
        }
        tensors |= absent_inputs(name, tensors, values)
        taken = [*binding.params, *(["out"] if binding.out else [])]
        keywords = {param: (FORWARD_ONLY | values)[param] for param in taken}

        def run(*leaves):
            known = tensors | dict(zip(wanted, leaves, strict=True))
            result = forward(*(known.get(binding.operands[index]) for index in binding.positional), **keywords)
            return result[0] if isinstance(result, tuple) else result

        found = gradients(run, tensors["grad_out"], *map(tensors.get, wanted))
        found = tuple(None if one is None else one.float() for one in found)
        return found if len(found) > 1 else found[0]

    argument = functools.partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    derivative.__signature__ = inspect.Signature(
        [argument(operand, default=None) if switch else argument(operand) for operand, switch in inputs.items()]
        + [argument(param, kind=inspect.Parameter.KEYWORD_ONLY) for param in params]
    )
    derivative.__name__ = op
    kp.kernel(op, ["f32"], framework="torch")(derivative)


KERNELS = pytorch_kernels()
for op in KERNELS:
    name, is_gradient, _ = op.partition("_backward")
    if is_gradient:
        mark_derivative(op, name, KERNELS[name])
