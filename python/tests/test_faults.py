"""Faulty kernels are caught, and right ones are not."""

import ctypes
import os
import signal
import sys
import time

import kernelproof as kp
import numpy as np
import pytest

matmul_kernel = kp.kernel("matmul")
SMALL = "matmul:f32:m=3,n=4,k=5"


def test_numpy_passes_on_every_kind_of_operand_without_a_warning(write, python):
    write("""
        np.seterr(all="raise")
        matmul = kp.kernel("matmul", dtypes=["f32", "c128"])(lambda a, b: a @ b)
    """)
    kinds = ["m=0,n=2,k=3", "m=2,n=3,k=0", "m=1,n=1,k=7,vector=both", "m=3,n=3,k=3,view_a=distant"]
    kinds += ["m=9,n=5,k=7,batch=2x3,batch_a=3,view_b=stepped,view_out=transposed"]
    cases = [f"matmul:{dtype}:{kind}" for dtype in ("f32", "c128") for kind in kinds]
    run = python("-m", "kernelproof", "run", "-b", "python:mm.py", *cases, "--json", "-")
    assert "10 passed, none failed" in run.stderr and '"output"' not in run.stdout


def test_narrow_types_reach_numpy():
    @kp.kernel("matmul", dtypes=["bf16", "e4m3", "e5m2fnuz", "u8"])
    def matmul(a, b, out_dtype):
        return (a.astype(np.float64) @ b.astype(np.float64)).astype(out_dtype)

    cases = [f"matmul:{dtype}:m=3,n=4,k=5,view_a=padded" for dtype in ("bf16", "e4m3", "e5m2fnuz", "u8")]
    assert kp.check(matmul, cases=[*cases, "matmul:bf16:m=3,n=4,k=5,out=f32"]).counts == {"pass": 5}


def test_a_dropped_remainder_is_shrunk_and_its_repeat_line_works():
    @matmul_kernel
    def tiled(a, b):
        k = a.shape[-1] if a.shape[-1] <= 32 else a.shape[-1] // 32 * 32
        return a[..., :k] @ b[..., :k, :]

    with pytest.raises(kp.CheckError) as first:
        kp.check(tiled, cases="matmul:f32:m=20,n=9,k=77,batch=2", seed=3, contract={"alignment": 8})
    assert first.value.report.failures[0][:2] == ("wrong", "matmul:f32:m=1,n=1,k=33")
    (line,) = (line for line in str(first.value).splitlines() if line.startswith("  repeat"))
    with pytest.raises(kp.CheckError) as again:
        eval(line.removeprefix("  repeat").strip())
    assert again.value.report.failures == first.value.report.failures


@pytest.mark.parametrize(
    ("function", "detail"),
    [
        (lambda a, b: None, "returned None"),
        (lambda a, b: (a @ b).tolist(), "returned a list, and must return a numpy tensor"),
        (lambda a, b: (a @ b)[0], "has shape (1,), and must have (1, 1)"),
        (lambda a, b: (a @ b).astype(np.float64), "has dtype float64, and must have float32"),
        (lambda a, b, out: a @ b, "out[0,0]"),
    ],
)
def test_a_result_of_the_wrong_kind(failure, function, detail):
    found = failure(matmul_kernel(function))
    assert found.outcome == "wrong" and detail in found.detail


def test_a_kernel_that_writes_out_may_return_a_status():
    @matmul_kernel
    def matmul(a, b, out):
        np.matmul(a, b, out=out)
        return 0

    assert kp.check(matmul, cases=SMALL + ",view_out=padded").counts == {"pass": 1}


def test_a_reused_buffer(failure):
    buffers = {}

    @matmul_kernel
    def matmul(a, b):
        shape = (a.shape[0], b.shape[1])
        return np.matmul(a, b, out=buffers.setdefault(shape, np.empty(shape, a.dtype)))

    assert "the memory of the previous call's" in failure(matmul).detail


def test_a_cached_answer(failure):
    answers = {}
    stale = matmul_kernel(lambda a, b: answers.setdefault((a.shape, b.shape), a @ b).copy())
    assert failure(stale).outcome == "wrong"


def test_a_changed_input(failure):
    @matmul_kernel
    def matmul(a, b):
        result = a @ b
        b[-1, -1] = 0
        return result

    found = failure(matmul)
    assert found.outcome == "memory" and "b[0,0] was changed" in found.detail


def test_a_read_past_the_end(failure):
    @matmul_kernel
    def matmul(a, b):
        ctypes.string_at(a.ctypes.data, a.nbytes + 1)
        return a @ b

    found = failure(matmul)
    assert found.outcome == "memory" and "past the end of a" in found.detail


def test_an_exception_shows_the_users_frames_and_is_one_symptom(failure):
    @matmul_kernel
    def matmul(a, b):
        return np.linalg.multi_dot([a, a.T, a, a])

    found = failure(matmul, [SMALL, "matmul:f32:m=7,n=2,k=9"])
    assert found.outcome == "crash" and "ValueError" in found.detail and "declare" not in found.detail
    assert found.detail.count("File ") == 1 and "multi_dot([a, a.T, a, a])" in found.detail


@pytest.mark.parametrize(
    ("case", "hint"),
    [
        ("m=3,n=4,k=5,batch=2", 'batched operands, declare limits="batch == none"'),
        ("m=3,n=4,k=0", 'empty operands, declare limits="k >= 1"'),
        ("m=3,n=4,k=5,view_a=padded", "strided operands, declare contiguous=True"),
    ],
)
def test_an_exception_on_unusual_operands_has_a_hint(failure, case, hint):
    @matmul_kernel
    def matmul(a, b):
        assert a.ndim == 2 and a.size and a.flags.c_contiguous
        return a @ b

    assert failure(matmul, f"matmul:f32:{case}").detail.endswith(hint)


@pytest.mark.parametrize(
    ("end", "words"),
    [(lambda: os.kill(os.getpid(), signal.SIGABRT), "SIGABRT"), (lambda: sys.exit(0), "SystemExit")],
)
def test_a_kernel_that_ends_its_process_is_one_result(end, words):
    @matmul_kernel
    def matmul(a, b):
        if a.shape == (1, 1):
            print("last words")
            end()
        return a @ b

    with pytest.raises(kp.CheckError, match=f"(?s){words}.*printed   last words") as raised:
        kp.check(matmul, cases=["matmul:f32:m=1,n=1,k=1", SMALL], jobs=1)
    assert raised.value.report.counts == {"crash": 1, "pass": 1}


@pytest.mark.parametrize(("module", "counts"), [("triton.compiler.compiler", {"pass": 1}), ("mine", {"timeout": 1})])
def test_time_in_a_compiler_is_no_hang(module, counts):
    calls = []

    @matmul_kernel
    def matmul(a, b):
        # A first call has time to compile anyway.
        calls.append(None)
        if len(calls) == 2:
            exec("sleep(2.5)", {"__name__": module, "sleep": time.sleep})  # noqa: S102
        return a @ b

    try:
        report = kp.check(matmul, cases="matmul:f32:m=1,n=1,k=1", timeout=1)
    except kp.CheckError as error:
        report = error.report
    assert report.counts == counts


def test_low_precision_fails_unless_it_is_declared(failure):
    def truncated(a, b):
        a, b = ((x.view(np.uint32) & 0xFFFFE000).view(np.float32) for x in (a, b))
        return a @ b

    case = "matmul:f32:m=16,n=16,k=32"
    found = failure(matmul_kernel(truncated), case)
    assert found.outcome == "imprecise" and "tf32" in found.detail
    assert kp.check(kp.kernel("matmul", contract={"input_bits": 11})(truncated), cases=case).counts == {"pass": 1}


def test_a_missing_product_is_named():
    @kp.kernel("matmul")
    def whole_tiles(a, b):
        return a[..., :32] @ b[..., :32, :]

    with pytest.raises(kp.CheckError, match="the product for k=32 is missing"):
        kp.check(whole_tiles, cases="matmul:f32:m=1,n=1,k=33")
