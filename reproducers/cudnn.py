"""Faults of cuDNN 9, through its C API. Needs an NVIDIA GPU, and PyTorch for the right answers on the CPU.

    python cudnn.py [FINDING]...

Each finding has calls that go wrong, and then a like one that goes right. Status 700 is an illegal address, and 716 a
misaligned one.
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
DATA_TYPES = {float32: 0, float64: 1, float16: 2, bfloat16: 9}
ADD, MUL, DIV, SUB, EXP, LOG, IDENTITY = 0, 1, 6, 9, 13, 15, 21
SUM, LARGEST = 0, 3
HANDLE, DATA_TYPE, BOOLEAN, INT64, FLOAT, DOUBLE, POINTER, CONVOLUTION_MODE, HEURISTIC_MODE = range(9)
NOTE, POINTWISE_MODE, DESCRIPTOR, REDUCTION_OPERATOR, NORM_MODE, NORM_PHASE = 11, 14, 15, 18, 27, 28
C_TYPES: dict[int, Any] = {BOOLEAN: c_bool, INT64: c_int64, FLOAT: c_float, DOUBLE: c_double}
C_TYPES |= dict.fromkeys([HANDLE, POINTER, DESCRIPTOR], c_void_p)
GRANULE, GUARD = 2 << 20, 64 << 20


def call(name: str, *arguments: Any) -> None:
    status = getattr(cudnn if name.startswith("cudnn") else cuda, name)(*arguments)
    if status:
        raise RuntimeError(f"{name} returned {status}")


def allocate(size: int, offset: int | None) -> c_void_p:
    """Device memory that starts `offset` after an unmapped address, or else ends within 16 bytes of one."""
    mapped, base, memory = (size // GRANULE + 2) * GRANULE, c_uint64(), c_uint64()
    pinned_on_device_0, read_and_write = (c_int * 8)(1, 0, 1, 0), (c_int * 3)(1, 0, 3)
    call("cuMemAddressReserve", byref(base), c_size_t(mapped + 2 * GUARD), c_size_t(0), c_uint64(0), c_uint64(0))
    base.value += GUARD
    call("cuMemCreate", byref(memory), c_size_t(mapped), pinned_on_device_0, c_uint64(0))
    call("cuMemMap", base, c_size_t(mapped), c_size_t(0), memory, c_uint64(0))
    call("cuMemSetAccess", base, c_size_t(mapped), read_and_write, c_size_t(1))
    return c_void_p(base.value + ((mapped - size) // 16 * 16 if offset is None else offset))


def strides_of(shape: Sizes, layout: str) -> list[int]:
    order = list(reversed(range(len(shape))))
    if layout == "transposed":
        order[:2] = order[1::-1]
    elif layout == "channels_last":
        order = [1, *order[:-2], 0]
    strides, step = [0] * len(shape), 2 if layout == "stepped" else 1
    for axis in order:
        strides[axis], step = step, step * shape[axis] + (3 if layout == "padded" else 0)
    return strides


def swapped(sizes: Sizes) -> list[int]:
    return [*sizes[:-2], sizes[-1], sizes[-2]]


class Buffer:
    """A tensor on the device, with NaN in its gaps."""

    def __init__(self, values: Tensor, layout: str = "contiguous", offset: int | None = None) -> None:
        self.dtype, self.shape, self.strides = values.dtype, list(values.shape), strides_of(values.shape, layout)
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        self.host = torch.full([span], math.nan, dtype=self.dtype)
        self.host.as_strided(self.shape, self.strides).copy_(values)
        self.address = allocate(self.host.nbytes, offset)
        call("cuMemcpyHtoD_v2", self.address, c_void_p(self.host.data_ptr()), c_size_t(self.host.nbytes))
        call("cuCtxSynchronize")

    def read(self) -> Tensor:
        call("cuCtxSynchronize")
        call("cuMemcpyDtoH_v2", c_void_p(self.host.data_ptr()), self.address, c_size_t(self.host.nbytes))
        return self.host.as_strided(self.shape, self.strides).double()

    def legacy(self) -> tuple[c_void_p, c_void_p]:
        """The descriptor and the address, as the legacy routines take them."""
        arguments = DATA_TYPES[self.dtype], len(self.shape), integers(self.shape), integers(self.strides)
        return legacy_descriptor("Tensor", "TensorNd", *arguments), self.address


def blank(like: Tensor, dtype: torch.dtype, layout: str = "contiguous", offset: int | None = None) -> Buffer:
    return Buffer(torch.full(like.shape, math.nan, dtype=dtype), layout, offset)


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

    def of(self, buffer: Buffer) -> c_void_p:
        return self.tensor(buffer.dtype, buffer.shape, buffer.strides, buffer.address)

    def of_transposed(self, buffer: Buffer) -> c_void_p:
        return self.tensor(buffer.dtype, swapped(buffer.shape), swapped(buffer.strides), buffer.address)

    def number(self, value: float) -> c_void_p:
        self.numbers.append(c_float(value))
        return self.tensor(float32, [1] * 4, address=ctypes.addressof(self.numbers[-1]))

    def add(self, kind: int, ports: dict[int, c_void_p], *attributes: tuple[int, int, Any]) -> None:
        self.operations.append(describe(kind, *[(name, DESCRIPTOR, part) for name, part in ports.items()], *attributes))

    def pointwise(self, mode: int, inputs: Sequence[c_void_p], out: c_void_p) -> c_void_p:
        function = describe(0, (0, POINTWISE_MODE, mode), (1, DATA_TYPE, 0))
        self.add(13, {750: function, 753: out, **dict(zip([751, 752], inputs, strict=False))})
        return out

    def reduce(self, operator: int, source: c_void_p, out: c_void_p) -> c_void_p:
        reduction = describe(21, (1600, REDUCTION_OPERATOR, operator), (1601, DATA_TYPE, 0))
        self.add(22, {1610: source, 1611: out, 1612: reduction})
        return out

    def matmul(self, left: c_void_p, right: c_void_p, out: c_void_p) -> c_void_p:
        self.add(19, {1520: left, 1521: right, 1522: out, 1523: describe(18, (1500, DATA_TYPE, 0))})
        return out

    def transpose(self, source: c_void_p, dtype: torch.dtype, shape: Sizes, strides: Sizes) -> c_void_p:
        out = self.tensor(dtype, swapped(shape), swapped(strides))
        self.add(31, {2200: source, 2201: out})
        return out

    def suggestions(self) -> Iterator[tuple[c_void_p, c_void_p]]:
        graph = describe(15, (800, HANDLE, handle), (801, DESCRIPTOR, self.operations))
        for mode in (3, 2):
            heuristic = describe(4, (200, HEURISTIC_MODE, mode), (201, DESCRIPTOR, graph))
            for configuration in map(c_void_p, attribute(heuristic, 202, DESCRIPTOR, [create(3) for _ in range(500)])):
                yield c_void_p(attribute(configuration, 300, DESCRIPTOR, [create(2)])[0]), configuration

    def plan(self, wanted: int | None = None) -> Callable[[], None]:
        """A call of the first suggestion that builds, of the wanted engine or of any."""
        for engine, configuration in self.suggestions():
            number = attribute(engine, 1301, INT64, [0])[0]
            if wanted not in (None, number):
                continue
            try:
                plan = describe(5, (400, HANDLE, handle), (401, DESCRIPTOR, configuration))
            except RuntimeError:
                continue
            print(f"engine {number}, numerical notes {attribute(engine, 1303, NOTE, [0] * 10)}:", end=" ")
            workspace = allocate(attribute(plan, 402, INT64, [0])[0], 0)
            ids, addresses = list(self.addresses), list(self.addresses.values())
            pack = describe(16, (1000, INT64, ids), (1001, POINTER, addresses), (1003, POINTER, workspace))
            return functools.partial(call, "cudnnBackendExecute", handle, plan, pack)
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
    most: int = 2,
    offset: int | None = None,
) -> str:
    """`result` is y, dx or dw, and `layouts` are those of x, w and y. The data is integers up to `most`."""
    x, w = (torch.randint(-most, most + 1, list(shape)).double().requires_grad_() for shape in (image, weight))
    padded = functional.pad(x, [size for pair in reversed(list(zip(before, after, strict=True))) for size in pair])
    zeros = [0] * len(stride)
    y = torch.convolution(padded, w, None, stride, zeros, dilation, False, zeros, image[1] // weight[1])
    dy = torch.randint(-most, most + 1, y.shape).double()
    which, (dx, dw) = ["dx", "dw", "y"].index(result), torch.autograd.grad(y, [x, w], dy)
    buffers = [
        blank(values, dtype, layout, offset) if at == which else Buffer(values.detach().to(dtype), layout, offset)
        for at, (values, layout) in enumerate(zip([x, w, dy], layouts, strict=True))
    ]
    wide, factor = (1, DOUBLE) if dtype == float64 else (0, FLOAT)
    sizes = [(name, INT64, list(sizes)) for name, sizes in enumerate([dilation, stride, after, before], 102)]
    windows = describe(1, (100, DATA_TYPE, wide), (101, CONVOLUTION_MODE, 1), (106, INT64, len(stride)), *sizes)
    graph, (kind, first) = Graph(), [(12, 706), (11, 712), (10, 700)][which]
    ports = {first + port: graph.of(buffer) for port, buffer in zip([4, 3, 5], buffers, strict=True)}
    graph.add(kind, {first + 2: windows, **ports}, (first, factor, 1), (first + 1, factor, 0))
    graph.plan(engine)()
    return compare(buffers[which], [dx, dw, y.detach()][which])


def attention(layout: str, is_backward: bool) -> str:
    shape, scores, rows = [1, 2, 16, 64], [1, 2, 16, 16], [1, 2, 16, 1]
    q, k, v, do = (torch.randn(shape).half().double().requires_grad_() for _ in range(4))
    right, graph = functional.scaled_dot_product_attention(q, k, v), Graph()
    query, key, value, grad_out, output = (Buffer(each.detach().half(), layout) for each in (q, k, v, do, right))
    queries, keys, scale = graph.of(query), graph.of_transposed(key), graph.number(1 / 8)
    outs = [blank(q, float16, layout) for _ in range(3)]

    def inner(shape: Sizes = scores, dtype: torch.dtype = float32) -> c_void_p:
        return graph.tensor(dtype, shape)

    def stored(shape: Sizes) -> c_void_p:
        return graph.of(Buffer(torch.zeros(list(shape))))

    last = graph.pointwise(MUL, [graph.matmul(queries, keys, inner()), scale], inner())
    if not is_backward:
        largest = graph.reduce(LARGEST, last, inner(rows))
        last = graph.pointwise(EXP, [graph.pointwise(SUB, [last, largest], inner())], inner())
        sums = graph.reduce(SUM, last, inner(rows))
        graph.pointwise(ADD, [largest, graph.pointwise(LOG, [sums], inner(rows))], inner(rows))
        graph.matmul(graph.pointwise(DIV, [last, sums], inner(dtype=float16)), graph.of(value), graph.of(outs[0]))
        graph.plan()()
        return compare(outs[0], right.detach())

    gradient, strides = graph.of(grad_out), strides_of(scores, "contiguous")
    logsumexp = graph.of(Buffer((q @ k.mT / 8).logsumexp(3, keepdim=True).detach().float()))
    sums = graph.reduce(SUM, graph.pointwise(MUL, [gradient, graph.of(output)], inner(shape)), inner(rows))
    sums = graph.pointwise(MUL, [sums, graph.number(1)], stored(rows))
    weights = graph.pointwise(EXP, [graph.pointwise(SUB, [last, logsumexp], inner())], inner())
    graph.matmul(graph.transpose(weights, float16, scores, strides), gradient, graph.of(outs[2]))
    last = graph.matmul(gradient, graph.of_transposed(value), inner())
    for mode, other in [(SUB, sums), (MUL, weights), (MUL, scale)]:
        last = graph.pointwise(mode, [last, other], inner())
    graph.matmul(graph.transpose(last, float16, scores, strides), queries, graph.of(outs[1]))
    last = graph.matmul(last, graph.transpose(keys, float16, swapped(shape), swapped(key.strides)), stored(shape))
    graph.pointwise(IDENTITY, [last], graph.of(outs[0]))
    graph.plan()()
    return compare(outs[0], torch.autograd.grad(right, q, do.detach())[0])


def layer_norm_of_nan(columns: int) -> str:
    x, weight = torch.full([16, columns, 1, 1], math.nan, dtype=bfloat16), torch.ones(1, columns, 1, 1, dtype=bfloat16)
    graph, mean, rstd = Graph(), blank(x[:, :1], float32), blank(x[:, :1], float32)
    buffers = {2002: Buffer(x), 2003: mean, 2004: rstd, 2005: Buffer(weight), 2006: Buffer(weight), 2013: Buffer(x)}
    ports = {name: graph.of(buffer) for name, buffer in buffers.items()}
    graph.add(29, {**ports, 2007: graph.number(1e-5)}, (2000, NORM_MODE, 0), (2001, NORM_PHASE, 1))
    graph.plan()()
    return f"the reciprocal deviation of a row of NaN is {rstd.read()[0].item()}"


def instance_norm_backward(layout: str, has_own_stream: bool) -> str:
    shape, repeats, stream, non_blocking = [2, 64, 8, 1], 200, c_void_p(), 1
    if has_own_stream:
        call("cuStreamCreate", byref(stream), non_blocking)
        call("cudnnSetStream", handle, stream)
    x, dy, weight = torch.randn(shape), torch.randn(shape), torch.ones(1, shape[1], 1, 1)
    mean, rstd = x.mean([2, 3], keepdim=True), (x.var([2, 3], correction=0, keepdim=True) + 1e-5).rsqrt()
    graph, grad_weight = Graph(), blank(weight, float32)
    buffers = {2101: Buffer(x, layout), 2102: Buffer(mean), 2103: Buffer(rstd), 2104: Buffer(dy, layout)}
    buffers |= {2105: Buffer(weight), 2107: grad_weight, 2108: blank(weight, float32), 2109: blank(x, float32, layout)}
    graph.add(30, {name: graph.of(buffer) for name, buffer in buffers.items()}, (2100, NORM_MODE, 1))
    right, errors = (dy * (x - mean) * rstd).sum([0, 2, 3]), []
    execute = graph.plan()
    for _ in range(repeats):
        execute()
        errors.append((grad_weight.read().flatten() - right).abs().max().item())
    return f"over {repeats} calls, the weight's gradient is off by {min(errors):.2g} to {max(errors):.2g}"


def softmax(dtype: torch.dtype, shape: Sizes, layout_out: str = "contiguous", is_backward: bool = False) -> str:
    x, dy = (torch.randn(list(shape)).to(dtype) for _ in range(2))
    y, out, modes = x.double().softmax(1), blank(x, dtype, layout_out), (handle, 1, 1)
    if not is_backward:
        call("cudnnSoftmaxForward", *modes, ONE, *Buffer(x).legacy(), ZERO, *out.legacy())
        return compare(out, y)
    call("cudnnSoftmaxBackward", *modes, ONE, *Buffer(y.to(dtype)).legacy(), *Buffer(dy).legacy(), ZERO, *out.legacy())
    return compare(out, y * (dy - (y * dy).sum(1, keepdim=True)))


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


def batch_norm(offset: int) -> str:
    x, ones = torch.randn(1, 2, 1, 2).half(), torch.ones(1, 2, 1, 1)
    out = blank(x, float16, offset=offset)
    tensors = *Buffer(x, offset=offset).legacy(), *out.legacy(), *Buffer(ones).legacy(), Buffer(0 * ones).address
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
PLAIN, LAST = "contiguous", ("channels_last",) * 3
transposed_filter = trial(convolution, "y", float32, [1, 2, 4, 4], [2, 2, 2, 2], engine=0)
uneven_dw = trial(convolution, "dw", float32, [2, 10, 4, 7], [2, 10, 1, 2])
uneven_fft = trial(convolution, "dx", float32, [2, 5, 10, 3], [2, 5, 3, 3], before=(1, 1), engine=50)
same_dw = trial(convolution, "dw", before=(1, 1), after=(1, 1))
narrow_dx = trial(convolution, "dx", float16, [1, 4, 43, 67], [3, 4, 3, 3], most=40)
grouped_y = trial(convolution, "y", float16, [5, 12, 6, 7], [12, 4, 1, 1], engine=22)
grouped_dw = trial(
    convolution, "dw", float16, [2, 12, 2, 2, 2], [12, 4, 2, 1, 1], (4, 2, 3), (0,) * 3, (0,) * 3, (1, 3, 2), LAST, 9
)
narrow_dw = trial(same_dw, bfloat16, [9, 4, 7, 4], [4, 4, 3, 3], layouts=LAST, most=200)
FINDINGS: dict[str, dict[str, Callable[[], str]]] = {
    "filter-strides": {
        "transposed": trial(transposed_filter, layouts=(PLAIN, "transposed", PLAIN)),
        "contiguous": transposed_filter,
    },
    "uneven-weight-gradient": {
        "uneven, engine 1": trial(uneven_dw, after=(0, 1), engine=1),
        "uneven, engine 20": trial(uneven_dw, after=(0, 1), engine=20),
        "less after, engine 1": trial(uneven_dw, before=(1, 8), engine=1),
        "even": trial(uneven_dw, before=(0, 1), after=(0, 1), engine=1),
    },
    "uneven-fft": {
        "more after": trial(uneven_fft, after=(2, 1)),
        "less after": trial(uneven_fft, after=(0, 1)),
        "even": trial(uneven_fft, after=(1, 1)),
    },
    "narrow-sums": {
        "dx, engine 2": trial(narrow_dx, engine=2),
        "dx, engine 0": trial(narrow_dx, engine=0),
        "dw, engine 47": trial(narrow_dw, engine=47),
        "dw, engine 0": trial(narrow_dw, engine=0),
    },
    "unnoted-transform": {
        f"engine {engine}": trial(same_dw, float32, [1, 2, 11, 4], [2, 2, 3, 3], engine=engine) for engine in (17, 0)
    },
    "three-groups": {
        "y at the end": grouped_y,
        "y with room": trial(grouped_y, offset=4096),
        "dw at the end": grouped_dw,
        "dw with room": trial(grouped_dw, offset=4096),
    },
    "attention-strides": {
        f"{name}, {layout}": trial(attention, layout, name == "backward")
        for name in ("forward", "backward")
        for layout in ("padded", PLAIN)
    },
    "instance-norm": {
        "channels last, own stream": trial(instance_norm_backward, "channels_last", True),
        "padded, own stream": trial(instance_norm_backward, "padded", True),
        "channels last, default stream": trial(instance_norm_backward, "channels_last", False),
    },
    "layer-norm-nan": {f"{columns} columns": trial(layer_norm_of_nan, columns) for columns in (1, 2)},
    "batch-norm-alignment": {f"aligned to {offset}": trial(batch_norm, offset) for offset in (2, 4)},
    "softmax-strides": {
        "forward, stepped": trial(softmax, float32, [1, 31, 1, 1], "stepped"),
        "backward, stepped": trial(softmax, float32, [9, 8, 1, 1], "stepped", True),
        "backward, contiguous": trial(softmax, float32, [9, 8, 1, 1], PLAIN, True),
    },
    "softmax-rounding": {
        "long rows": trial(softmax, float16, [2, 8192, 1, 1]),
        "columns": trial(softmax, float16, [1, 64, 64, 1]),
        "short rows": trial(softmax, float16, [64, 64, 1, 1]),
    },
    "max-pool": {f"of {value}": trial(max_pool, value) for value in (-math.inf, -1.0)},
    "lrn": {f"channel 0 is {first}": trial(local_response_norm, first) for first in (1e4, 1.0)},
}

if __name__ == "__main__":
    print("cuDNN", cudnn.cudnnGetVersion())
    for finding in sys.argv[1:] or FINDINGS:
        print(finding)
        for label, each in FINDINGS[finding].items():
            isolated(label, each)
