"""Faults of cuDNN 9, through its C API. Needs an NVIDIA GPU, and PyTorch for the right answers on the CPU.

    python cudnn.py [FINDING]...

Each finding is a call that goes wrong, and a like one that goes right. Each call gets a process of its own.
"""

import ctypes
import functools
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_bool, c_double, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import torch
from torch import Tensor, bfloat16, float16, float32, float64
from torch.nn import functional

cuda, cudnn = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcudnn.so.9")
handle = c_void_p()
Sizes = Sequence[int]

# The numbers in this file are those of cudnn_graph.h and cudnn_ops.h.
DATA_TYPES = {float32: 0, float64: 1, float16: 2, torch.int32: 4, bfloat16: 9, torch.bool: 11}
HANDLE, DATA_TYPE, BOOLEAN, INT64, FLOAT, DOUBLE, POINTER, CONVOLUTION_MODE, HEURISTIC_MODE = range(9)
NOTE, POINTWISE_MODE, DESCRIPTOR, REDUCTION_OPERATOR, NORM_MODE, NORM_PHASE = 11, 14, 15, 18, 27, 28
C_TYPES: dict[int, Any] = {BOOLEAN: c_bool, INT64: c_int64, FLOAT: c_float, DOUBLE: c_double}
C_TYPES |= dict.fromkeys([HANDLE, POINTER, DESCRIPTOR], c_void_p)
GRANULE = 2 << 20


def call(name: str, *arguments: Any) -> None:
    status = getattr(cudnn if name.startswith("cudnn") else cuda, name)(*arguments)
    if status:
        raise RuntimeError(f"{name} returned {status}")


def allocate(size: int, alignment: int) -> c_void_p:
    """Device memory that is aligned to just `alignment`, or with 0 ends at an unmapped address."""
    mapped, base, memory = (size // GRANULE + 2) * GRANULE, c_uint64(), c_uint64()
    pinned_on_device_0, read_and_write = (c_int * 8)(1, 0, 1, 0), (c_int * 3)(1, 0, 3)
    call("cuMemAddressReserve", byref(base), c_size_t(mapped + 64 * GRANULE), c_size_t(0), c_uint64(0), c_uint64(0))
    call("cuMemCreate", byref(memory), c_size_t(mapped), pinned_on_device_0, c_uint64(0))
    call("cuMemMap", base, c_size_t(mapped), c_size_t(0), memory, c_uint64(0))
    call("cuMemSetAccess", base, c_size_t(mapped), read_and_write, c_size_t(1))
    call("cuMemsetD8_v2", base, 0xFF, c_size_t(mapped))
    return c_void_p(base.value + (alignment or (mapped - size) // 16 * 16))


def strides_of(shape: Sizes, layout: str) -> list[int]:
    order = list(reversed(range(len(shape))))
    if layout == "transposed":
        order[:2] = order[1::-1]
    elif layout == "channels_last":
        order = [1, *order[:-2], 0]
    elif layout == "heads_last":
        order = [3, 1, 2, 0]
    strides, step = [0] * len(shape), 2 if layout == "stepped" else 1
    for axis in order:
        strides[axis], step = step, step * shape[axis] + (3 if layout == "padded" else 0)
    return strides


class Buffer:
    """A tensor on the device, with NaN in its gaps."""

    def __init__(self, values: Tensor, layout: str = "contiguous", alignment: int = 0) -> None:
        self.dtype, self.shape, self.strides = values.dtype, list(values.shape), strides_of(values.shape, layout)
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        self.host = torch.full([span], math.nan, dtype=self.dtype)
        self.host.as_strided(self.shape, self.strides).copy_(values)
        self.address = allocate(self.host.nbytes, alignment)
        call("cuMemcpyHtoD_v2", self.address, c_void_p(self.host.data_ptr()), c_size_t(self.host.nbytes))

    def read(self) -> Tensor:
        call("cuCtxSynchronize")
        call("cuMemcpyDtoH_v2", c_void_p(self.host.data_ptr()), self.address, c_size_t(self.host.nbytes))
        return self.host.as_strided(self.shape, self.strides).double()

    def legacy(self) -> tuple[c_void_p, c_void_p]:
        """The descriptor and the address, as the legacy routines take them."""
        arguments = DATA_TYPES[self.dtype], len(self.shape), integers(self.shape), integers(self.strides)
        return legacy_descriptor("Tensor", "TensorNd", *arguments), self.address


def blank(like: Tensor, dtype: torch.dtype, layout: str = "contiguous", alignment: int = 0) -> Buffer:
    return Buffer(torch.full(like.shape, math.nan, dtype=dtype), layout, alignment)


def compare(result: Buffer, right: Tensor) -> str:
    got, rounded = result.read(), right.to(result.dtype).double()
    error = ((got - right).abs().max() / right.abs().max()).item()
    return f"{(got != rounded).sum()} of {got.numel()} differ from the rounded answer, by up to {error:.2g} of its size"


def integers(values: Sizes) -> Any:
    return (c_int * len(values))(*values)


def legacy_descriptor(kind: str, setter: str, *arguments: Any) -> c_void_p:
    descriptor = c_void_p()
    call(f"cudnnCreate{kind}Descriptor", byref(descriptor))
    call(f"cudnnSet{setter}Descriptor", descriptor, *arguments)
    return descriptor


ONE, ZERO = byref(c_float(1)), byref(c_float(0))


def create(kind: int) -> c_void_p:
    descriptor = c_void_p()
    call("cudnnBackendCreateDescriptor", kind, byref(descriptor))
    return descriptor


def describe(kind: int, *attributes: tuple[int, int, Any]) -> c_void_p:
    descriptor = create(kind)
    for name, element, value in attributes:
        values = value if isinstance(value, list | tuple) else [value]
        array = (C_TYPES.get(element, c_int) * len(values))(*values)
        call("cudnnBackendSetAttribute", descriptor, name, element, c_int64(len(values)), array)
    call("cudnnBackendFinalize", descriptor)
    return descriptor


def attribute(descriptor: c_void_p, name: int, element: int, room: Sequence[Any]) -> list[Any]:
    array, count = (C_TYPES.get(element, c_int) * len(room))(*room), c_int64()
    call("cudnnBackendGetAttribute", descriptor, name, element, c_int64(len(room)), byref(count), array)
    return list(array[: count.value])


class Graph:
    def __init__(self) -> None:
        self.count, self.operations = 0, list[c_void_p]()
        self.addresses, self.numbers = dict[int, Any](), list[c_float]()

    def tensor(self, dtype: torch.dtype, shape: Sizes, strides: Sizes = (), address: Any = None) -> c_void_p:
        """It is virtual if it has no address, and passed by value if that is a number's."""
        self.count += 1
        if address:
            self.addresses[self.count] = address
        return describe(
            17,
            (900, INT64, 16),
            (901, DATA_TYPE, DATA_TYPES[dtype]),
            (902, INT64, list(shape)),
            (903, INT64, list(strides) or strides_of(shape, "contiguous")),
            (906, INT64, self.count),
            (907, BOOLEAN, not address),
            (908, BOOLEAN, isinstance(address, int)),
        )

    def of(self, buffer: Buffer, axes: Sizes = ()) -> c_void_p:
        shape, strides = ([sizes[axis] for axis in axes] or sizes for sizes in (buffer.shape, buffer.strides))
        return self.tensor(buffer.dtype, shape, strides, buffer.address)

    def number(self, value: float) -> c_void_p:
        self.numbers.append(c_float(value))
        return self.tensor(float32, [1] * 4, address=ctypes.addressof(self.numbers[-1]))

    def add(self, kind: int, ports: dict[int, c_void_p], *attributes: tuple[int, int, Any]) -> None:
        self.operations.append(describe(kind, *[(name, DESCRIPTOR, part) for name, part in ports.items()], *attributes))

    def pointwise(self, mode: int, inputs: Sequence[c_void_p], out: c_void_p, axis: int = -1) -> c_void_p:
        precision = DATA_TYPES[torch.bool if 300 <= mode < 400 else float32]
        more = [(9, INT64, axis)] * (axis >= 0)
        function = describe(0, (0, POINTWISE_MODE, mode), (1, DATA_TYPE, precision), *more)
        self.add(13, {750: function, 753: out, **dict(zip([751, 752, 758], inputs, strict=False))})
        return out

    def reduce(self, operator: int, source: c_void_p, out: c_void_p) -> c_void_p:
        reduction = describe(21, (1600, REDUCTION_OPERATOR, operator), (1601, DATA_TYPE, 0))
        self.add(22, {1610: source, 1611: out, 1612: reduction})
        return out

    def matmul(self, left: c_void_p, right: c_void_p, out: c_void_p) -> c_void_p:
        self.add(19, {1520: left, 1521: right, 1522: out, 1523: describe(18, (1500, DATA_TYPE, 0))})
        return out

    def suggestions(self) -> Iterator[tuple[int, c_void_p]]:
        graph = describe(15, (800, HANDLE, handle), (801, DESCRIPTOR, self.operations))
        for mode in (3, 2):
            heuristic = describe(4, (200, HEURISTIC_MODE, mode), (201, DESCRIPTOR, graph))
            for configuration in map(c_void_p, attribute(heuristic, 202, DESCRIPTOR, [create(3) for _ in range(500)])):
                engine = c_void_p(attribute(configuration, 300, DESCRIPTOR, [create(2)])[0])
                yield attribute(engine, 1301, INT64, [0])[0], configuration

    def run(self, engine: int | None = None) -> None:
        """Runs the first suggestion that builds, of this engine or of any."""
        for number, configuration in self.suggestions():
            if engine not in (None, number):
                continue
            try:
                plan = describe(5, (400, HANDLE, handle), (401, DESCRIPTOR, configuration))
            except RuntimeError:
                continue
            print(f"engine {number}:", end=" ")
            workspace = allocate(attribute(plan, 402, INT64, [0])[0], 1024)
            ids, addresses = list(self.addresses), list(self.addresses.values())
            pack = describe(16, (1000, INT64, ids), (1001, POINTER, addresses), (1003, POINTER, workspace))
            return call("cudnnBackendExecute", handle, plan, pack)
        raise RuntimeError("no such engine takes this graph")


def convolution(
    result: str,
    dtype: torch.dtype,
    image: Sizes,
    weight: Sizes,
    stride: Sizes = (1, 1),
    before: Sizes = (0, 0),
    after: Sizes = (0, 0),
    dilation: Sizes = (1, 1),
    layouts: Sequence[str] = ("contiguous",) * 3,
    engine: int | None = None,
) -> str:
    """`result` is y, dx or dw, and `layouts` are those of x, w and y. The data is small integers."""
    x, w = (torch.randint(-2, 3, list(shape)).double().requires_grad_() for shape in (image, weight))
    padded = functional.pad(x, [size for pair in reversed(list(zip(before, after, strict=True))) for size in pair])
    zeros = [0] * len(stride)
    y = torch.convolution(padded, w, None, stride, zeros, dilation, False, zeros, image[1] // weight[1])
    dy = torch.randint(-2, 3, y.shape).double()
    which, (dx, dw) = ["dx", "dw", "y"].index(result), torch.autograd.grad(y, [x, w], dy)
    buffers = [
        blank(values, dtype, layout) if at == which else Buffer(values.detach().to(dtype), layout)
        for at, (values, layout) in enumerate(zip([x, w, dy], layouts, strict=True))
    ]
    wide, factor = (1, DOUBLE) if dtype == float64 else (0, FLOAT)
    sizes = [(name, INT64, list(sizes)) for name, sizes in enumerate([dilation, stride, after, before], 102)]
    windows = describe(1, (100, DATA_TYPE, wide), (101, CONVOLUTION_MODE, 1), (106, INT64, len(stride)), *sizes)
    graph, (kind, first) = Graph(), [(12, 706), (11, 712), (10, 700)][which]
    ports = {first + offset: graph.of(buffer) for offset, buffer in zip([4, 3, 5], buffers, strict=True)}
    graph.add(kind, {first + 2: windows, **ports}, (first, factor, 1), (first + 1, factor, 0))
    graph.run(engine)
    return compare(buffers[which], [dx, dw, y.detach()][which])


def attention(
    dtype: torch.dtype,
    query: Sizes,
    key: Sizes,
    layouts: Sequence[str] = ("contiguous",) * 3,
    is_causal: bool = False,
    has_bias: bool = False,
) -> str:
    """`layouts` are those of the query, of the key and the value, and of the result."""
    scores, rows, scale = [*query[:3], key[2]], [*query[:3], 1], query[3] ** -0.5
    q, k, v, bias = (torch.randn(list(shape)).to(dtype) for shape in (query, key, key, scores))
    mask = bias.double() * has_bias + torch.full(scores, -math.inf if is_causal else 0.0).triu(1)
    right = functional.scaled_dot_product_attention(q.double(), k.double(), v.double(), mask, enable_gqa=True)
    graph, out = Graph(), blank(right, dtype, layouts[2])
    add, mul, div, sub, exp, at_least, index, select, total, largest = 0, 1, 6, 9, 13, 303, 501, 601, 0, 3

    def step(mode: int, *inputs: c_void_p, gives: torch.dtype = float32, axis: int = -1) -> c_void_p:
        return graph.pointwise(mode, inputs, graph.tensor(gives, scores), axis)

    factors = graph.of(Buffer(q, layouts[0])), graph.of(Buffer(k, layouts[1]), [0, 1, 3, 2])
    last = step(mul, graph.matmul(*factors, graph.tensor(float32, scores)), graph.number(scale))
    if has_bias:
        last = step(add, last, graph.of(Buffer(bias)))
    if is_causal:
        row, column = (step(index, last, gives=torch.int32, axis=axis) for axis in (2, 3))
        last = step(select, last, graph.number(-math.inf), step(at_least, row, column, gives=torch.bool))
    last = step(exp, step(sub, last, graph.reduce(largest, last, graph.tensor(float32, rows))))
    last = step(div, last, graph.reduce(total, last, graph.tensor(float32, rows)), gives=dtype)
    graph.matmul(last, graph.of(Buffer(v, layouts[1])), graph.of(out))
    graph.run()
    return compare(out, right)


def layer_norm(dtype: torch.dtype, rows: int, columns: int, alignment: int, mean: float = 0) -> str:
    x, weight, bias = (torch.randn(count, columns, 1, 1).to(dtype) for count in (rows, 1, 1))
    x += mean
    right = functional.layer_norm(x.double(), x.shape[1:], weight[0].double(), bias[0].double())
    graph, out = Graph(), blank(right, dtype, alignment=alignment)
    ports = {name: graph.of(Buffer(values, alignment=alignment)) for name, values in [(2002, x), (2005, weight), (2006, bias)]}
    graph.add(29, {**ports, 2007: graph.number(1e-5), 2013: graph.of(out)}, (2000, NORM_MODE, 0), (2001, NORM_PHASE, 0))
    graph.run()
    return compare(out, right)


def softmax(dtype: torch.dtype, shape: Sizes) -> str:
    x = torch.randn(list(shape)).to(dtype)
    out, accurate, over_channels = blank(x, dtype), 1, 1
    call("cudnnSoftmaxForward", handle, accurate, over_channels, ONE, *Buffer(x).legacy(), ZERO, *out.legacy())
    return compare(out, x.double().softmax(1))


def max_pool(value: float) -> str:
    x = torch.full([1, 1, 2, 2], value)
    windows = legacy_descriptor("Pooling", "PoolingNd", 0, 1, 2, integers([2, 2]), integers([0, 0]), integers([2, 2]))
    out = blank(x[..., :1, :1], float32)
    call("cudnnPoolingForward", handle, windows, ONE, *Buffer(x).legacy(), ZERO, *out.legacy())
    return f"the largest of four times {value} is {out.read().item()}"


def local_response_norm(first: float) -> str:
    x = torch.tensor([first] + [1.1] * 15).reshape(1, 16, 1, 1)
    norm, out = legacy_descriptor("LRN", "LRN", 3, c_double(1), c_double(0.75), c_double(1)), blank(x, float32)
    call("cudnnLRNCrossChannelForward", handle, norm, 0, ONE, *Buffer(x).legacy(), ZERO, *out.legacy())
    right = functional.local_response_norm(x.double(), 3, 1, 0.75, 1)
    return f"channel 10 is {out.read()[0, 10].item():.7g}, and must be {right[0, 10].item():.7g}"


def batch_norm(dtype: torch.dtype, shape: Sizes, alignment: int, mean: float = 0, layout: str = "contiguous") -> str:
    x, ones = (torch.randn(list(shape)) + mean).to(dtype), torch.ones(1, shape[1], 1, 1)
    out, (channels, weight), bias = blank(x, dtype, layout, alignment), Buffer(ones).legacy(), Buffer(0 * ones).address
    tensors = *Buffer(x, layout, alignment).legacy(), *out.legacy(), channels, weight, bias
    rest = c_double(0.1), None, None, c_double(1e-5), None, None
    call("cudnnBatchNormalizationForwardTraining", handle, 1, ONE, ZERO, *tensors, *rest)
    return compare(out, functional.batch_norm(x.double(), None, None, training=True))


def isolated(label: str, trial: Callable[[], str]) -> None:
    """An illegal access ruins a process, so each trial has its own."""
    sys.stdout.flush()
    if os.fork():
        os.wait()
        return
    context = c_void_p()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cudnnCreate", byref(handle))
    print(f"  {label}:", end=" ")
    try:
        print(trial(), flush=True)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)


trial = functools.partial
FINDINGS: dict[str, dict[str, Callable[[], str]]] = {}

if __name__ == "__main__":
    print("cuDNN", cudnn.cudnnGetVersion())
    for finding in sys.argv[1:] or FINDINGS:
        print(finding)
        for label, each in FINDINGS[finding].items():
            isolated(label, each)
