"""What differs between NumPy, PyTorch, JAX and CuPy. Each is imported only in a worker that needs it."""

import warnings
from collections.abc import Callable, Collection
from importlib import import_module
from types import SimpleNamespace
from typing import Any, ClassVar

from ._core import Tensor

Array = Any
Importer = Callable[[Tensor], Array]
Stream = tuple[int, int]
"""A GPU's number, and our stream on it."""


class Framework:
    """The parts that follow NumPy, as the others mostly do."""

    name: ClassVar[str]
    submodule: ClassVar[str] = ""
    """Where its array functions are."""
    devices: ClassVar[tuple[str, ...]]
    contract: ClassVar[dict[str, object]] = {}
    immutable: ClassVar[bool] = False
    """Whether its arrays are values, with no strides, that it computes on streams of its own."""
    unimportable: ClassVar[tuple[str, ...]] = ("bfloat", "float8")
    """The types that it cannot take through DLPack."""

    def __init__(self, stream: Stream | None) -> None:
        self.module: Any = import_module(self.name)
        self.arrays: Any = import_module(self.name + self.submodule)
        self.from_dlpack: Importer = self.arrays.from_dlpack
        self.device = f"cuda:{stream[0]}" if stream else "cpu"

    def enter(self, dtypes: Collection[str]) -> None:
        """Makes our device and stream the current ones, for work on these types."""

    def dtype(self, name: str) -> Any:
        is_narrow = name.startswith(("bfloat", "float8"))
        return self.arrays.dtype(getattr(import_module("ml_dtypes"), name) if is_narrow else name)

    def importer(self, name: str) -> Importer:
        """What makes arrays of operands of this type, with no copy."""
        if name.startswith(self.unimportable):
            dtype = self.dtype(name)
            return lambda tensor: self.from_dlpack(tensor.bits()).view(dtype)
        return self.from_dlpack

    def accept(self, result: object) -> Array | None:
        """What a kernel returned as an array, if it is one of this framework's."""
        return result if isinstance(result, self.module.ndarray) else None

    def device_of(self, array: Array) -> str:
        return "cpu"

    def address(self, array: Array) -> int:
        return int(array.__array_interface__["data"][0])

    def shares_memory(self, one: Array, other: Array) -> bool:
        return self.address(one) == self.address(other)

    def store(self, result: Array, output: Array) -> bytes | None:
        """Copies a result into its operand, or else gives the bytes that belong there."""
        output[...] = result
        return None


class NumPy(Framework):
    name = "numpy"
    devices = ("cpu",)

    def __init__(self, stream: None) -> None:
        super().__init__(stream)
        # Older versions make all that they import read-only.
        if not self.from_dlpack(self.module.zeros(1)).flags.writeable:
            self.from_dlpack = self._writable_from_dlpack

    def _writable_from_dlpack(self, tensor: Tensor) -> Array:
        array = self.module.from_dlpack(tensor)
        interface = {**array.__array_interface__, "data": (self.address(array), False)}
        return self.module.asarray(SimpleNamespace(__array_interface__=interface, owner=array))

    def shares_memory(self, one: Array, other: Array) -> bool:
        # Only a view can, and asking NumPy for an address is slow.
        return one is other or ((one.base is not None or other.base is not None) and super().shares_memory(one, other))

    def accept(self, result: object) -> Array | None:
        return self.module.asarray(result) if isinstance(result, self.module.generic) else super().accept(result)


class CuPy(Framework):
    name = "cupy"
    devices = ("cuda",)

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self.gpu = self.module.cuda.Device(stream[0])
        self.gpu.use()
        with warnings.catch_warnings():
            # What replaces it is missing before version 14.
            warnings.simplefilter("ignore", DeprecationWarning)
            self.stream = self.module.cuda.ExternalStream(stream[1], stream[0])

    def enter(self, dtypes: Collection[str]) -> None:
        self.gpu.use()
        self.stream.use()

    def device_of(self, array: Array) -> str:
        return f"cuda:{array.device.id}"

    def address(self, array: Array) -> int:
        return int(array.data.ptr)


class Torch(Framework):
    name = "torch"
    devices = ("cpu", "cuda")
    unimportable = ("float8",)

    def __init__(self, stream: Stream | None) -> None:
        super().__init__(stream)
        if stream and not self.module.cuda.is_available():
            raise RuntimeError(f"PyTorch {self.module.__version__} cannot use the GPU")
        self.stream = self.module.cuda.ExternalStream(stream[1], self.device) if stream else None

    def enter(self, dtypes: Collection[str]) -> None:
        if self.stream is not None:
            self.module.cuda.set_stream(self.stream)

    def dtype(self, name: str) -> Any:
        return getattr(self.module, name)

    def accept(self, result: object) -> Array | None:
        return result.detach() if isinstance(result, self.module.Tensor) else None

    def device_of(self, array: Array) -> str:
        return str(array.device)

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def store(self, result: Array, output: Array) -> None:
        output.detach().copy_(result)


class Jax(Framework):
    name = "jax"
    submodule = ".numpy"
    devices = ("cpu", "cuda")
    # It copies what is less aligned than its own buffers.
    contract: ClassVar[dict[str, object]] = {"alignment": 256}
    immutable = True

    def __init__(self, stream: Stream | None) -> None:
        super().__init__(stream)
        self.place = self.module.devices("cuda")[stream[0]] if stream else self.module.devices("cpu")[0]
        self.always_x64 = self.module.config.jax_enable_x64

    def enter(self, dtypes: Collection[str]) -> None:
        is_wide = any(name in dtypes for name in ("float64", "complex128", "int64"))
        self.module.config.update("jax_enable_x64", self.always_x64 or is_wide)
        self.module.config.update("jax_default_device", self.place)

    def importer(self, name: str) -> Importer:
        # An empty operand has no address to import.
        return lambda tensor: self.arrays.zeros(tensor.shape, name) if 0 in tensor.shape else self.from_dlpack(tensor)

    def accept(self, result: object) -> Array | None:
        return result.block_until_ready() if isinstance(result, self.module.Array) else None

    def device_of(self, array: Array) -> str:
        return self.device if array.devices() == {self.place} else ", ".join(map(str, array.devices()))

    def address(self, array: Array) -> int:
        return int(array.unsafe_buffer_pointer())

    def store(self, result: Array, output: Array) -> bytes:
        return bytes(result.tobytes())


FRAMEWORKS: dict[str, type[Framework]] = {framework.name: framework for framework in (NumPy, Torch, Jax, CuPy)}
