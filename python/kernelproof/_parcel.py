"""Sending a kernel to a worker, from wherever it was defined."""

import contextlib
import ctypes
import functools
import inspect
import io
import linecache
import marshal
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ._declaration import Declaration, Function, declarations_of, declare
from ._files import run_file

# cloudpickle has one list, for the whole process, of the modules that go by value.
_REGISTRY_LOCK = threading.Lock()


class Parcel(NamedTuple):
    path: list[str]
    sources: dict[str, Any]
    """Code that is in no file, such as a notebook's cells. Tracebacks show it, and Triton compiles it."""
    kernel: bytes


def _global_in(file: str, name: str) -> object:
    return getattr(run_file(file), name)


def _reduce_triton(jitted: Any) -> tuple[Any, ...]:
    """A `triton.jit` function holds locks and loaded kernels, so it is made anew."""
    names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    options = {name: getattr(jitted, name) for name in names if hasattr(jitted, name)}
    kind: Any = type(jitted)
    return functools.partial(kind, **options), (jitted.fn,)


def _compile_again(kind: Any, arguments: tuple[Any, ...], options: dict[str, Any], original: Function) -> object:
    return kind(*arguments, **options)(original)


def _reduce_torch_compile(compiled: Any) -> tuple[Any, ...] | None:
    """A `torch.compile` function is its context, which holds the options, applied to the original."""
    if compiled.__globals__.get("__name__") == "torch._dynamo.eval_frame":
        context = inspect.getclosurevars(compiled).nonlocals.get("self")
        if type(context).__name__ == "OptimizeContext":
            return _compile_again, (*context.__reduce__(), compiled._torchdynamo_orig_callable)
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """`homes` gives the file and name of each global that a worker could get by running its file."""

    def __init__(self, file: io.BytesIO, homes: dict[int, tuple[str, str]]) -> None:
        super().__init__(file)
        self.homes = homes

    def reducer_override(self, value: object) -> Any:
        if id(value) in self.homes and not _can_pickle(value):
            return _global_in, self.homes[id(value)]
        if isinstance(value, CodeType):
            # cloudpickle drops the name of the file, which tracebacks and Triton need.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, ctypes.CDLL):
            raise pickle.PicklingError(f"{value!r} is loaded in this process alone")
        if type(value).__name__ == "JITFunction" and type(value).__module__.startswith("triton."):
            return _reduce_triton(value)
        if isinstance(value, FunctionType) and (reduced := _reduce_torch_compile(value)):
            return reduced
        return super().reducer_override(value)


def _dumps(value: object, homes: dict[int, tuple[str, str]]) -> bytes:
    file = io.BytesIO()
    _Pickler(file, homes).dump(value)
    return file.getvalue()


def _can_pickle(value: object) -> bool:
    try:
        _dumps(value, {})
    except Exception:  # noqa: BLE001
        return False
    # An extension that was built and loaded on the spot has a name under which nothing can be imported.
    if isinstance(value, ModuleType) and "." not in value.__name__ and getattr(value, "__file__", None):
        return any(finder.find_spec(value.__name__, None) for finder in sys.meta_path)
    return True


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    with _REGISTRY_LOCK:
        added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


def _own_modules(kernel: Function) -> list[ModuleType]:
    """Where the kernel was marked, and pytest's modules, which a worker may be unable to import by name."""
    names = {declaration.module for declaration in declarations_of(kernel)}
    for name, module in list(sys.modules.items()):
        is_rewritten = isinstance(module, ModuleType) and "@pytest_ar" in object.__getattribute__(module, "__dict__")
        if is_rewritten and name.rpartition(".")[2].startswith(("test_", "conftest")):
            names.add(name)
    return [sys.modules[name] for name in names if name in sys.modules]


def pack(kernel: Function) -> bytes:
    """The kernel goes by value. A global that cannot is fetched by running its file again."""
    modules = _own_modules(kernel)
    homes = {
        id(value): (os.path.abspath(file), name)
        for module in modules
        if os.path.isfile(file := getattr(module, "__file__", None) or "")
        for name, value in vars(module).items()
    }
    try:
        with _by_value(modules):
            # Wrappers such as `jax.jit` lose their attributes on the way.
            pickled = _dumps((kernel, declarations_of(kernel)), homes)
    except Exception as error:
        raise ValueError(
            f"the kernel cannot be sent to a worker: {error}. Make what it cannot pickle inside the kernel, "
            "or at the top level of a file"
        ) from error
    sources = {name: entry for name, entry in list(linecache.cache.items()) if len(entry) == 4 and entry[1] is None}
    return pickle.dumps(Parcel([os.path.abspath(folder) for folder in sys.path], sources, pickled))


def unpack(packed: bytes) -> Function:
    parcel: Parcel = pickle.loads(packed)
    sys.path[:] = parcel.path
    linecache.cache.update(parcel.sources)
    sent: tuple[Function, tuple[Declaration, ...]] = pickle.loads(parcel.kernel)
    declare(*sent)
    return sent[0]
