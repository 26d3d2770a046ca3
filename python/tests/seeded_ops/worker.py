"""The file that kernelproof runs. It marks the variants that `SEEDED` names, which are of different ops.

With `SEEDED_TRACE`, each case prints the form of its operands, and whether the fault changed a result.
"""

import inspect
import json
import os
from collections.abc import Sequence
from typing import Any

import kernelproof as kp
import numpy as np

from .catalog import Tensors, Variant, variants
from .memory import Array, differ


def _forms(tensors: Tensors) -> list[object]:
    return [None if x is None else (x.shape, x.strides, x.dtype) for x in tensors]


class Tracer:
    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.call: object = None
        self.has_changed = False

    def __call__(self, tensors: Tensors, params: dict[str, Any], outs: Sequence[Array]) -> None:
        call = (_forms(tensors), params, _forms(outs))
        if call != self.call:
            self.call, self.has_changed = call, False
            print(json.dumps(call, default=str))
        self.variant(tensors, params, outs)
        if self.variant.is_fault and not self.has_changed:
            right = [np.empty(out.shape, out.dtype) for out in outs]
            self.variant.twin(tensors, params, right)
            self.has_changed = differ(outs, right)
            if self.has_changed:
                print("changed")


def mark(variant: Variant) -> None:
    kernel, call = variant.kernel, Tracer(variant) if os.environ.get("SEEDED_TRACE") else variant

    def function(*tensors: Array | None, out: Array | tuple[Array, ...], **params: Any) -> None:
        call(tensors, params, out if isinstance(out, tuple) else (out,))

    # Taking every parameter keeps every case of the sweep.
    rest = list(inspect.signature(function).parameters.values())[1:]
    vars(function)["__signature__"] = inspect.Signature([*kernel.arguments, *rest])
    function.__name__ = kernel.op
    kp.kernel(kernel.op, variant.dtypes, limits=kernel.limits, contract=kernel.contract)(function)


for name in os.environ["SEEDED"].split():
    mark(variants()[name])
