"""A Triton matrix product. Check it with `python matmul.py` or `kernelproof run -b python:matmul.py`."""

import kernelproof as kp
import triton
import triton.language as tl

BLOCK = 32
SIZES = ["m", "n", "k", "a_row", "a_col", "b_row", "b_col", "out_row", "out_col"]


# Without this, Triton compiles again whenever a size, a stride or an address changes its divisibility by 16.
@triton.jit(do_not_specialize=["a", "b", "out", *SIZES])
def tiles(
    a, b, out, m, n, k, a_row, a_col, b_row, b_col, out_row, out_col,
    BLOCK: tl.constexpr, PRECISION: tl.constexpr, MASK_K: tl.constexpr,
):  # fmt: skip
    # Offsets of large or widely strided tensors need more than 32 bits.
    steps = tl.arange(0, BLOCK).to(tl.int64)
    rows = (tl.program_id(0).to(tl.int64) * BLOCK + steps)[:, None]
    cols = (tl.program_id(1).to(tl.int64) * BLOCK + steps)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK):
        depth = start + steps
        a_mask, b_mask = rows < m, cols < n
        if MASK_K:
            a_mask, b_mask = a_mask & (depth[None, :] < k), b_mask & (depth[:, None] < k)
        a_tile = tl.load(a + rows * a_row + depth[None, :] * a_col, mask=a_mask, other=0.0)
        b_tile = tl.load(b + depth[:, None] * b_row + cols * b_col, mask=b_mask, other=0.0)
        total = tl.dot(a_tile, b_tile, total, input_precision=PRECISION)
    tl.store(out + rows * out_row + cols * out_col, total.to(out.dtype.element_ty), mask=(rows < m) & (cols < n))


@kp.kernel(
    "matmul", dtypes=["f32", "f16", "bf16"], framework="torch", device="cuda", limits="batch == none, vector == none"
)
def matmul(a, b, out, precision="ieee", mask_k=True):
    """Try `mask_k=False`, or `precision=None` for Triton's default, to see what a failure looks like."""
    (m, k), n = a.shape, b.shape[1]
    grid = (triton.cdiv(m, BLOCK), triton.cdiv(n, BLOCK))
    tiles[grid](a, b, out, m, n, k, *a.stride(), *b.stride(), *out.stride(), BLOCK, precision, mask_k)


if __name__ == "__main__":
    print(kp.check(matmul))
