"""Calling one kernel inside a worker, and taking in what it returns."""

import functools
from collections.abc import Sequence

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
        # While the last results are alive, no new one can honestly have their memory.
        self.last_results: dict[int, Array] = {}

    def open(self, stream: Stream | None) -> str:
        """Loads the framework, and says what it is."""
        try:
            self.framework = FRAMEWORKS[self.declaration.framework](stream)
        except Exception as error:
            raise _unsupported(error) from error
        self.dtype = functools.cache(self.framework.dtype)
        self.importer = functools.cache(self.framework.importer)
        return f"{self.framework.name} {self.framework.module.__version__}"

    def prepare(
        self, values: dict[str, object], types: dict[str, str], operands: list[tuple[str, list[int], str]]
    ) -> None:
        """Takes a case's parameters, those that are types apart, and each operand's name, shape and type."""
        framework, binding = self.framework, self.binding
        # The binding counts every operand that the op can have, and a case may lack some.
        present = [name for name, _, _ in operands]
        self.places = [present.index(name) if name in present else None for name in binding.operands]
        self.outputs = [place for slot in binding.outputs if (place := self.places[slot]) is not None]
        try:
            values |= {name: self.dtype(dtype) for name, dtype in types.items()}
            self.importers = [self.importer(dtype) for _, _, dtype in operands]
            self.forms = [(tuple(shape), self.dtype(dtype), framework.device) for _, shape, dtype in operands]
        except Exception as error:
            raise _unsupported(error) from error
        self.params = {argument_name(name): value for name, value in values.items() if name in binding.params}
        self.dtypes = {*types.values(), *(dtype for _, _, dtype in operands)}

    def call(self, tensors: list[Tensor]) -> list[tuple[int, bytes]]:
        """Gives the contents of each output that the framework cannot write itself."""
        binding = self.binding
        self.framework.enter(self.dtypes)
        try:
            arrays = [importer(tensors[index]) for index, importer in enumerate(self.importers)]
        except Exception as error:
            raise _unsupported(error) from error
        keywords = self.params
        slots = [None if place is None else arrays[place] for place in self.places]
        for name, slot in binding.by_keyword.items():
            keywords[name] = slots[slot]
        if binding.out:
            outs = tuple(slots[slot] for slot in binding.out if slots[slot] is not None)
            keywords[OUT] = outs[0] if len(outs) == 1 else outs

        returned = self.function(*map(slots.__getitem__, binding.positional), **keywords)

        # A kernel that writes in place may well return a status, or the handle of its launch.
        if binding.out or (self.may_update and not isinstance(returned, tuple) and not hasattr(returned, "shape")):
            return []
        # The kernel may have left another stream current, and our copy must not follow it there.
        self.framework.enter(self.dtypes)
        results = self._one_for_each_output(returned)
        unwritten = []
        for position, operand in enumerate(self.outputs):
            if results[position] is not arrays[operand]:
                result = self._checked(results[position], operand, tensors)
                if contents := self.framework.store(result, arrays[operand]):
                    unwritten.append((operand, contents))
        return unwritten

    def _one_for_each_output(self, returned: object) -> Sequence[object]:
        """A kernel may return just the case's outputs, or something in the place of each that the op can have."""
        slots, count = self.binding.outputs, len(self.outputs)
        if len(slots) > 1 and isinstance(returned, tuple | list):
            if len(returned) == count:
                return returned
            if len(returned) == len(slots):
                return [one for one, slot in zip(returned, slots, strict=True) if self.places[slot] is not None]
        elif count == 1:
            return (returned,)
        names = ", ".join(self.binding.operands[slot] for slot in slots if self.places[slot] is not None)
        raise _wrong("returned the wrong number of results", f"it must return a tuple of {count} tensors: {names}")

    def _checked(self, returned: object, operand: int, tensors: list[Tensor]) -> Array:
        framework = self.framework
        if returned is None:
            raise _wrong("returned nothing", "it returned None; return the result, or write it into an argument `out`")
        result = framework.accept(returned)
        if result is None:
            kind = f"{type(returned).__module__}.{type(returned).__qualname__}".removeprefix("builtins.")
            raise _wrong("returned no tensor", f"it returned a {kind}, and must return a {framework.name} tensor")
        form = (tuple(result.shape), result.dtype, framework.device_of(result))
        if form != self.forms[operand]:
            parts = zip(("shape", "dtype", "device"), form, self.forms[operand], strict=True)
            what, given, wanted = next(part for part in parts if part[1] != part[2])
            raise _wrong(f"returned the wrong {what}", f"its result has {what} {given}, and must have {wanted}")

        last = self.last_results.pop(operand, None)
        if 0 in form[0]:
            return result
        self.last_results[operand] = result
        if last is not None and framework.shares_memory(result, last):
            # We reuse the operands' memory ourselves, and a view of one is a fair result.
            address = framework.address(result)
            if not any(tensor.holds(address) for tensor in tensors):
                detail = "its result has the memory of the previous call's, which the caller still holds"
                raise _wrong("returned a reused buffer", detail)
        return result

    def explain(self, error: BaseException) -> tuple[str, ...]:
        """The outcome, symptom and evidence for what one of the other methods raised."""
        if isinstance(error, NotImplementedError):
            error = _unsupported(error)
        return error.args if isinstance(error, Fault) else ("crash", *describe(error))
