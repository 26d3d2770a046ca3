"""Calling one kernel inside a worker, and taking in what it returns."""

import functools
from typing import Any

from ._core import Tensor
from ._declaration import Declaration, Function
from ._frameworks import FRAMEWORKS, Array, Stream
from ._signature import OUT, argument_name
from ._tracebacks import describe


class Fault(Exception):
    """A verdict on a call: its outcome, a symptom that like failures share, and the evidence."""


def _wrong(symptom: str, detail: str) -> Fault:
    return Fault("wrong", symptom, detail)


def _unsupported(error: Exception) -> Fault:
    reason = f"{type(error).__name__}: {error}"
    return Fault("unsupported", reason, reason)


class Caller:
    """The Rust backend opens it once, prepares it for each case, and then makes that case's calls."""

    def __init__(self, name: str, function: Function, declaration: Declaration) -> None:
        self.name = name
        self.function = function
        self.declaration = declaration
        self.binding = declaration.binding
        self.has_own_streams = FRAMEWORKS[declaration.framework].immutable
        self.may_update = not self.has_own_streams and all(map(self.binding.receives, self.binding.outputs))
        self.params: dict[str, object] = {}
        self.param_types: list[str] = []
        # While the last results are alive, no new one can honestly have their address.
        self.last_results: dict[int, Array] = {}

    def open(self, stream: Stream | None) -> str:
        """Loads the framework, and says what it is."""
        try:
            self.framework = FRAMEWORKS[self.declaration.framework](stream)
        except Exception as error:
            raise _unsupported(error) from error
        self.dtype = functools.cache(self.framework.dtype)
        return f"{self.framework.name} {self.framework.module.__version__}"

    def prepare(self, values: dict[str, object], types: dict[str, str]) -> None:
        try:
            values |= {name: self.dtype(dtype) for name, dtype in types.items()}
        except Exception as error:
            raise _unsupported(error) from error
        self.params = {argument_name(name): value for name, value in values.items()}
        self.param_types = list(types.values())

    def call(self, tensors: list[Tensor]) -> list[tuple[int, bytes]]:
        """Gives the contents of each output that the framework cannot write itself."""
        framework, binding = self.framework, self.binding
        dtypes = [tensor.dtype for tensor in tensors] + self.param_types
        framework.enter(dtypes)
        try:
            arrays = [framework.wrap(tensor) for tensor in tensors]
        except Exception as error:
            raise _unsupported(error) from error
        keywords = self.params.copy()
        for name, operand in binding.by_keyword.items():
            keywords[name] = arrays[operand]
        if binding.out:
            keywords[OUT] = arrays[binding.out[0]] if len(binding.out) == 1 else tuple(arrays[i] for i in binding.out)

        returned = self.function(*[arrays[operand] for operand in binding.positional], **keywords)

        # A kernel that writes in place may well return a status, or the handle of its launch.
        if binding.out or (self.may_update and not isinstance(returned, tuple) and not hasattr(returned, "shape")):
            return []
        # The kernel may have left another stream current, and our copy must not follow it there.
        framework.enter(dtypes)
        return self._take_results(returned, tensors, arrays)

    def _take_results(self, returned: Any, tensors: list[Tensor], arrays: list[Array]) -> list[tuple[int, bytes]]:
        outputs = self.binding.outputs
        results = returned if len(outputs) > 1 else (returned,)
        if not isinstance(results, tuple | list) or len(results) != len(outputs):
            raise _wrong("returned the wrong number of results", f"it must return a tuple of {len(outputs)} tensors")
        unwritten, fresh = [], {}
        for operand, one in zip(outputs, results, strict=True):
            result = self._checked(one, tensors[operand])
            if 0 in result.shape or one is arrays[operand]:
                continue
            address = self.framework.address(result)
            if address in self.last_results:
                detail = "its result has the memory of the previous call's, which the caller still holds"
                raise _wrong("returned a reused buffer", detail)
            for tensor in tensors:
                start, end = tensor.span
                if start <= address < end:
                    break
            else:
                fresh[address] = result
            if (contents := self.framework.store(result, arrays[operand])) is not None:
                unwritten.append((operand, contents))
        self.last_results = fresh
        return unwritten

    def _checked(self, returned: object, output: Tensor) -> Array:
        framework = self.framework
        if returned is None:
            raise _wrong("returned nothing", "it returned None; return the result, or write it into an argument `out`")
        result = framework.accept(returned)
        if result is None:
            kind = f"{type(returned).__module__}.{type(returned).__qualname__}".removeprefix("builtins.")
            raise _wrong("returned no tensor", f"it returned a {kind}, and must return a {framework.name} tensor")
        for what, given, wanted in (
            ("shape", tuple(result.shape), output.shape),
            ("dtype", result.dtype, self.dtype(output.dtype)),
            ("device", framework.device_of(result), framework.device),
        ):
            if given != wanted:
                raise _wrong(f"returned the wrong {what}", f"its result has {what} {given}, and must have {wanted}")
        return result

    def explain(self, error: BaseException) -> tuple[str, ...]:
        """The outcome, symptom and evidence for what one of the other methods raised."""
        if isinstance(error, NotImplementedError):
            error = _unsupported(error)
        return error.args if isinstance(error, Fault) else ("crash", *describe(error))
