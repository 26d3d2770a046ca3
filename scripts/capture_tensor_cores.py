"""Records matrix products from cuBLAS as raw bits, for the device model to be compared with.

Writes excerpt.txt, a corner of each product, and full.txt, all of it. Needs an NVIDIA GPU and PyTorch.
docs/device-models.md describes the format.
"""

import argparse
import ctypes
import sys
import zlib
from collections.abc import Iterator
from ctypes import byref, c_double, c_float, c_int, c_int8, c_int64, c_size_t, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

# Each type's storage, and its cudaDataType.
TYPES = {
    "f64": (torch.float64, 1),
    "f32": (torch.float32, 0),
    "tf32": (torch.float32, 0),
    "f16": (torch.float16, 2),
    "bf16": (torch.bfloat16, 14),
    "e4m3": (torch.float8_e4m3fn, 28),
    "e5m2": (torch.float8_e5m2, 29),
}
COMPUTE_TYPES = {"f16": 64, "f32": 68, "f64": 70, "tf32": 77}
OP_N, OP_T, DEFAULT_ALGORITHM = 0, 1, -1
TRANS_A, FAST_ACCUMULATION = 3, 25
WORKSPACE_BYTES = 32 << 20
# Rows start at multiples of this many elements, as the 8-bit kernels require.
ALIGNMENT = 16
EXCERPT = 5


@dataclass(frozen=True)
class Case:
    """D = alpha·A·Bᵀ + beta·C, where A and B are `size` by `k`, and C and D have the compute type."""

    a: str
    b: str
    compute: str = "f32"
    fast: bool = False
    k: int = 64
    data: str = "normal"
    alpha: float = 1.0
    beta: float = 0.0
    size: int = 128

    def __str__(self) -> str:
        math = "fast" if self.fast else "default"
        return f"{self.a} {self.b} {self.compute} {math} {self.data} {self.alpha} {self.beta}"


def cases() -> Iterator[Case]:
    """Shapes for which cuBLAS 13 on an H100 neither splits k nor takes the ragged block first."""
    # Each unit, with a short k that ends in a ragged block, and a long one.
    units = [
        (Case("f16", "f16"), 24, 72),
        (Case("bf16", "bf16"), 24, 72),
        (Case("tf32", "tf32"), 21, 80),
        (Case("f16", "f16", "f16"), 24, 80),
        (Case("e4m3", "e4m3", fast=True), 48, 272),
        (Case("e4m3", "e4m3"), 48, 272),
        (Case("e4m3", "e5m2", fast=True), 48, 272),
        (Case("e5m2", "e4m3"), 48, 272),
    ]
    for unit, short, long in units:
        yield replace(unit, k=long, size=1024 if unit.a == unit.b else 256)
        for beta in (-1.3, 1.0):
            yield replace(unit, k=short, alpha=0.7, beta=beta)
        for data in ("wide", "tiny", "huge"):
            yield replace(unit, k=short, data=data)
        yield replace(unit, k=short, data="special", alpha=-0.7)
    yield Case("f32", "f32", k=144, alpha=0.7, beta=-1.3)
    yield Case("f64", "f64", "f64", k=24, alpha=0.7, beta=-1.3)


def draw(name: str, rows: int, k: int, data: str, generator: torch.Generator) -> Tensor:
    dtype = TYPES[name][0]
    limits = torch.finfo(dtype)

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float64)

    values = torch.randn(rows, k, generator=generator, dtype=torch.float64)
    has_f32_range = limits.max > 1e38
    if data == "wide":
        # From subnormals up, with zeros, which must not count towards a block's exponent.
        top = 2.0**8 if has_f32_range else 2.0**5
        bottom = 2.0**-20 if has_f32_range else limits.tiny / 8
        values *= bottom * (top / bottom) ** uniform(rows, k) * (uniform(rows, k) > 0.3)
    elif data == "tiny" and has_f32_range:
        # Rows whose products are subnormal in f32, and subnormal rows that meet large ones.
        exponents = torch.tensor([-66.0, -70.0, -75.0, -128.0, 40.0], dtype=torch.float64)
        values *= 2.0 ** exponents[torch.arange(rows) % 5, None] * (uniform(rows, k) > 0.2)
    elif data == "tiny":
        values *= limits.tiny * 4.0 ** (torch.arange(rows)[:, None] % 5 - 1.0) * (uniform(rows, k) > 0.2)
    elif data == "huge":
        # Sums of products near the largest f32, or the largest f16.
        values *= 2.0**63 if has_f32_range else 2.0**7
    values = values.clamp(-limits.max, limits.max)
    if data == "special":
        values[1], values[2, 1], values[3, k - 1] = -0.0, torch.nan, 0.0
        if name != "e4m3":
            values[3, 2], values[4, 2], values[4, k - 1] = torch.inf, torch.inf, -torch.inf
    stored = values.to(dtype)
    return (stored.view(torch.int32) & -8192).view(dtype) if name == "tf32" else stored


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"cuBLAS returned status {status}")


def address(tensor: Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


def scalar(value: float, compute: str) -> c_uint16 | c_float | c_double:
    if compute == "f16":
        return c_uint16(int(torch.tensor(value, dtype=torch.float16).view(torch.int16)))
    return c_double(value) if compute == "f64" else c_float(value)


class Cublas:
    """Called directly, because PyTorch does not offer every compute type with alpha and beta."""

    def __init__(self) -> None:
        self.workspace = torch.empty(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")
        major = str(torch.version.cuda).split(".")[0]
        self.blas, self.lt = ctypes.CDLL(f"libcublas.so.{major}"), ctypes.CDLL(f"libcublasLt.so.{major}")
        self.handle, self.lt_handle = c_void_p(), c_void_p()
        check(self.blas.cublasCreate_v2(byref(self.handle)))
        check(self.lt.cublasLtCreate(byref(self.lt_handle)))

    def version(self) -> int:
        return int(self.lt.cublasLtGetVersion())

    def multiply(self, case: Case, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        def upload(matrix: Tensor) -> Tensor:
            padding = -case.k % ALIGNMENT * matrix.element_size()
            return torch.nn.functional.pad(matrix.view(torch.uint8), (0, padding)).cuda()

        # cuBLAS is column-major.
        d = c.T.contiguous().cuda()
        call = self.matmul if a.element_size() == 1 else self.gemm
        call(case, upload(a), upload(b), d, case.k + -case.k % ALIGNMENT)
        return d.cpu().T

    def gemm(self, case: Case, a: Tensor, b: Tensor, d: Tensor, stride: int) -> None:
        alpha, beta = scalar(case.alpha, case.compute), scalar(case.beta, case.compute)
        shape = (OP_T, OP_N, case.size, case.size, case.k)
        factors = (address(a), TYPES[case.a][1], stride, address(b), TYPES[case.b][1], stride)
        result = (address(d), TYPES[case.compute][1], case.size)
        mode = (COMPUTE_TYPES["tf32" if case.a == "tf32" else case.compute], DEFAULT_ALGORITHM)
        check(self.blas.cublasGemmEx(self.handle, *shape, byref(alpha), *factors, byref(beta), *result, *mode))
        torch.cuda.synchronize()

    def matmul(self, case: Case, a: Tensor, b: Tensor, d: Tensor, stride: int) -> None:
        def layout(name: str, rows: int, step: int) -> c_void_p:
            made, shape = c_void_p(), (c_uint64(rows), c_uint64(case.size), c_int64(step))
            check(self.lt.cublasLtMatrixLayoutCreate(byref(made), TYPES[name][1], *shape))
            return made

        operation = c_void_p()
        check(self.lt.cublasLtMatmulDescCreate(byref(operation), COMPUTE_TYPES["f32"], TYPES["f32"][1]))
        for key, value in ((TRANS_A, c_int(OP_T)), (FAST_ACCUMULATION, c_int8(case.fast))):
            check(self.lt.cublasLtMatmulDescSetAttribute(operation, key, byref(value), c_size_t(ctypes.sizeof(value))))
        factors = (address(a), layout(case.a, case.k, stride), address(b), layout(case.b, case.k, stride))
        result = (address(d), layout(case.compute, case.size, case.size))
        operands = (byref(c_float(case.alpha)), *factors, byref(c_float(case.beta)), *result, *result)
        workspace = (address(self.workspace), c_size_t(WORKSPACE_BYTES))
        check(self.lt.cublasLtMatmul(self.lt_handle, operation, *operands, None, *workspace, None))
        torch.cuda.synchronize()


def hexadecimal(label: str, matrix: Tensor) -> str:
    """One line, with a word for each row and the most significant digit of each element first."""
    elements = matrix.contiguous().view(torch.uint8).reshape(len(matrix), -1, matrix.element_size()).flip(2)
    return " ".join([label, *(row.numpy().tobytes().hex() for row in elements)]) + "\n"


def record(case: Case, a: Tensor, b: Tensor, c: Tensor, d: Tensor, size: int) -> str:
    old = hexadecimal("c", c[:size, :size]) if case.beta else "c\n"
    factors = hexadecimal("a", a[:size]) + hexadecimal("b", b[:size])
    return f"case {case}\n{factors}{old}{hexadecimal('d', d[:size, :size])}"


def capture(cublas: Cublas, wanted: list[Case], folder: Path) -> int:
    """Returns how many cases failed. One that the card or library refuses does not cost the others."""
    failures = 0
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "excerpt.txt").open("w") as excerpt, (folder / "full.txt").open("w") as full:
        for file in (excerpt, full):
            file.write(f"# {torch.cuda.get_device_name()}, cuBLAS {cublas.version()}\n")
        for case in wanted:
            generator = torch.Generator().manual_seed(zlib.crc32(f"{case} {case.k}".encode()))
            try:
                a, b = (draw(name, case.size, case.k, case.data, generator) for name in (case.a, case.b))
                c = draw(case.compute, case.size, case.size, "tiny" if case.data == "tiny" else "normal", generator)
                d = cublas.multiply(case, a, b, c)
            except RuntimeError as error:
                print(f"{case!r}: {error}", file=sys.stderr)
                failures += 1
                continue
            excerpt.write(record(case, a, b, c, d, EXCERPT))
            full.write(record(case, a, b, c, d, case.size))
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the two files")
    folder = parser.parse_args().folder
    sys.exit(1 if capture(Cublas(), list(cases()), folder) else 0)


if __name__ == "__main__":
    main()
