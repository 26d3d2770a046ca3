"""Matrix products."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .table import FLOATS, HALF_BITS, Table, require

NUMBERS = (*FLOATS, "c64", "c128")
PLAIN = "batch == none, vector == none"


def _factor(matrix: Tensor, trans: str) -> Tensor:
    return matrix if trans == "n" else matrix.mT if trans == "t" else matrix.mH


def gemm(
    a: Tensor, b: Tensor, c: Tensor, alpha: complex, beta: complex, transa: str, transb: str, layout: str, batch: int
) -> None:
    update = c.addmm_ if c.dim() == 2 else c.baddbmm_
    update(_factor(a, transa), _factor(b, transb), alpha=alpha, beta=beta)


def widening_matmul(a: Tensor, b: Tensor, out_dtype: torch.dtype) -> Tensor:
    return torch.mm(a, b, out_dtype=out_dtype)


def _row_by_column(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Copies in the one layout that cuBLAS takes for 8 bits."""
    rows, columns = (one.clone(memory_format=torch.contiguous_format) for one in (a, b.mT))
    return rows, columns.mT


def integer_matmul(a: Tensor, b: Tensor) -> Tensor:
    return torch._int_mm(*(_row_by_column(a, b) if a.is_cuda else (a, b)))


def fp8_matmul(a: Tensor, b: Tensor, btype: torch.dtype, out_dtype: torch.dtype) -> Tensor:
    require(not (a.is_cuda and a.dtype == btype == torch.float8_e5m2), "cuBLAS does not multiply e5m2 by e5m2")
    require(btype in (torch.float8_e4m3fn, torch.float8_e5m2), "the factors must be e4m3 or e5m2")
    one = torch.ones((), device=a.device)
    return torch._scaled_mm(*_row_by_column(a, b), one, one, out_dtype=out_dtype)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.linear(x, weight, bias)


def _has_aligned_lines(matrix: Tensor) -> bool:
    *others, (step, size), (last_step, last_size) = zip(matrix.stride(), matrix.shape, strict=True)
    is_column_major = step == 1 and last_step >= max(1, size)
    is_row_major = last_step == 1 and step >= max(1, last_size)
    steps = [last_step if is_column_major else step, *(step for step, _ in others)]
    return (is_column_major or is_row_major) and all(one * matrix.element_size() % 16 == 0 for one in steps)


def grouped_matmul(a: Tensor, b: Tensor, offsets: Tensor) -> Tensor:
    require(_has_aligned_lines(a) and _has_aligned_lines(b), "rows or columns must be dense and 16 bytes apart")
    if a.is_cuda and a.stride(0) == 1:
        require(not (offsets * a.element_size() % 16).any(), "each group must start at a multiple of 16 bytes")
    return torch._grouped_mm(a, b, offsets)


def add_to(table: Table) -> None:
    table.add_product("gemm", gemm, NUMBERS)
    table.add_product("matmul", lambda a, b, out: torch.matmul(a, b, out=out), NUMBERS)
    # Unless the input can be seen as one matrix, the bias is added to the stored product.
    table.add_product("linear", linear, stepwise="bias == true")
    table.add(
        "grouped_matmul",
        grouped_matmul,
        ["f32", *HALF_BITS],
        limits="n % 8 == 0, k % 8 == 0",
        contract={"alignment": 16},
    )
    if table.on_gpu:
        table.add("matmul", widening_matmul, [*HALF_BITS], name="mm", limits=f"{PLAIN}, out == f32")
    whole = ", m > 16, n % 8 == 0, n > 0, k % 8 == 0, k > 0" if table.on_gpu else ""
    table.add("matmul", integer_matmul, ["i8"], name="int_mm", limits=PLAIN + whole)
    # Tensor cores keep 14 bits of sums of 8-bit floats.
    contract = {"accumulator_bits": 14} if table.on_gpu else {}
    whole = ", n % 16 == 0, k % 16 == 0" if table.on_gpu else ""
    table.add("matmul", fp8_matmul, ["e4m3", "e5m2"], name="scaled_mm", limits=PLAIN + whole, contract=contract)
