"""What `@kp.kernel` accepts, and what a function is then given."""

import kernelproof as kp
import ml_dtypes
import numpy as np
import pytest


def test_a_marked_function_is_still_itself():
    @kp.kernel("matmul")
    def product(x, y):
        """Multiplies."""
        return x * y

    assert (product(2, y=3), product.__name__, product.__doc__) == (6, "product", "Multiplies.")


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("matmull", {}, "did you mean `matmul`"),
        ("matmul", {"dtypes": ["bf61"]}, "did you mean `bf16`"),
        ("matmul", {"dtypes": ["i32"]}, "unknown matmul type `i32`"),
        ("matmul", {"dtypes": []}, "names no type"),
        ("matmul", {"framework": "pytorch"}, "did you mean `torch`"),
        ("matmul", {"device": "cuda"}, "unknown numpy device `cuda`"),
        ("matmul", {"limits": "bacth == none"}, "did you mean `batch`"),
        ("matmul", {"limits": "k is even"}, "expected a form such as"),
        ("matmul", {"contract": {"input_bit": 11}}, "did you mean `input_bits`"),
    ],
)
def test_a_mistaken_declaration_raises_at_once(op, options, message):
    with pytest.raises(ValueError, match=message):
        kp.kernel(op, **options)(lambda a, b: a @ b)


@pytest.mark.parametrize(
    ("op", "function", "message"),
    [
        ("gemm", lambda a, b, c, alpah: None, "did you mean `alpha`"),
        ("gemm", lambda a, b, alpah: None, "did you mean `alpha`"),
        ("gemm", lambda a, b, transa=False: None, "'n', 't', 'c', not as a bool"),
        ("matmul", lambda a, b, c: None, "name the output tensor `out`"),
        ("matmul", lambda a: None, "takes 2 tensors"),
        ("matmul", lambda a, b, out, /: None, "cannot be positional-only"),
    ],
)
def test_a_mistaken_signature_raises_at_once(op, function, message):
    with pytest.raises(TypeError, match=message):
        kp.kernel(op)(function)


def test_a_jax_kernel_cannot_write_into_out():
    with pytest.raises(TypeError, match="return the result"):
        kp.kernel("matmul", framework="jax")(lambda a, b, out: None)


def test_types_may_be_the_frameworks_own_and_marks_do_not_pile_up():
    def product(a, b):
        return (a @ b).astype(a.dtype)

    cases = [f"matmul:{dtype}:m=3,n=4,k=5" for dtype in ("f32", "f64", "bf16", "f16")]
    kp.kernel("matmul")(product)
    kernel = kp.kernel("matmul", dtypes=[np.float64, ml_dtypes.bfloat16, np.dtype("float16")])(product)
    assert kp.check(kernel, cases=cases).counts == {"pass": 3, "unsupported": 1}


def test_values_are_natural_ones():
    @kp.kernel("gemm", dtypes=["f32", "c64", "i8"])
    def gemm(a, b, *, m, alpha, transa, out_dtype, tile=8):
        raise NotImplementedError(repr((m, alpha, transa, out_dtype, tile)))

    cases = ["gemm:f32:m=2,alpha=0.1,transa=c", "gemm:c64:m=3,alpha=1-2i,transa=c", "gemm:i8:m=4,alpha=-3"]
    with pytest.raises(kp.CheckError, match="nothing was checked") as raised:
        kp.check(gemm, cases=cases)
    assert f"(2, {float(np.float32(0.1))}, 't', dtype('float32'), 8)" in str(raised.value)
    assert "(3, (1-2j), 'c', dtype('complex64'), 8)" in str(raised.value)
    assert "(4, -3, 'n', dtype('int32'), 8)" in str(raised.value)


def scaled(a, b, c, alpha, beta):
    return alpha * (a @ b) + (beta * c if beta else 0)


def update(a, b, c, alpha, beta):
    c[...] = scaled(a, b, c, alpha, beta)


@pytest.mark.parametrize(
    ("function", "passes"),
    [
        (lambda a, b: a @ b, 1),
        (lambda a, b, block=32: a @ b, 1),
        (lambda a, b, alpha, beta: alpha * (a @ b), 2),
        (scaled, 3),
        (update, 3),
        (lambda alpha, x, y, beta, z: update(x, y, z, alpha, beta), 3),
        (lambda a, b, out, alpha, beta: update(a, b, out, alpha, beta), 3),
        (lambda a, b, c, **rest: scaled(a, b.T if rest["transb"] == "t" else b, c, rest["alpha"], rest["beta"]), 4),
    ],
)
def test_a_gemm_gets_only_the_cases_that_its_signature_can_serve(function, passes):
    cases = [f"gemm:f32:m=3,n=4,k=5,{more}" for more in ("lda=9", "alpha=2", "beta=-1", "transb=t")]
    report = kp.check(kp.kernel("gemm")(function), cases=cases, jobs=1)
    assert (report.counts["pass"], report.counts["unsupported"]) == (passes, 4 - passes)


def test_sweeps_are_fitted_to_limits():
    @kp.kernel("matmul", contiguous=True, limits="k % 16 == 0, m <= 40, batch == none")
    def matmul(a, b):
        assert a.shape[1] % 16 == 0 and a.shape[0] <= 40 and a.flags.c_contiguous and b.flags.c_contiguous
        return a @ b

    counts = kp.check(matmul, budget=1).counts
    assert counts["pass"] > 20 and counts["unsupported"] == 0
