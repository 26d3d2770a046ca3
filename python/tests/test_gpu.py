"""Triton, PyTorch, CuPy and JAX on a GPU. They are imported in the kernels, so that this file loads without them."""

import functools
import importlib.util

import kernelproof as kp
import pytest

pytestmark = pytest.mark.requires_device(1)

KINDS = ["m=33,n=65,k=47", "m=0,n=2,k=3", "m=2,n=3,k=0", "m=9,n=5,k=7,batch=2x3,batch_a=3"]
VIEWS = ["m=9,n=5,k=7,view_a=stepped,view_out=transposed", "m=3,n=3,k=3,view_a=distant,view_out=distant"]
on_torch = functools.partial(kp.kernel, "matmul", framework="torch", device="cuda")


@pytest.fixture(scope="module")
def triton_matmul(examples):
    spec = importlib.util.spec_from_file_location("triton_example", examples / "triton" / "matmul.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.matmul


def test_the_triton_example_passes(examples):
    report = kp.check(f"python:{examples / 'triton' / 'matmul.py'}")
    print(report)
    assert report.counts["pass"] > 100 and report.counts["unsupported"] == 0


def test_a_missing_k_mask_is_caught_and_shrunk(triton_matmul, failure):
    unmasked = on_torch()(functools.partial(triton_matmul.__wrapped__, mask_k=False))
    found = failure(unmasked, "matmul:f32:m=33,n=65,k=47")
    assert found[:2] == ("memory", "matmul:f32:m=1,n=1,k=1")


def test_tritons_default_dot_behaves_like_tf32(triton_matmul, failure):
    default = on_torch()(functools.partial(triton_matmul.__wrapped__, precision=None))
    found = failure(default, "matmul:f32:m=33,n=65,k=47")
    assert found.outcome == "imprecise" and "tf32" in found.detail


def test_an_autotuned_closure_is_sent_to_the_worker():
    import triton
    import triton.language as tl

    @triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2)], key=[])
    @triton.jit
    def multiply(a, b, out):
        tl.store(out, tl.load(a) * tl.load(b))

    kernel = on_torch()(lambda a, b, out: multiply[(1,)](a, b, out))
    assert kp.check(kernel, cases="matmul:f32:m=1,n=1,k=1").counts == {"pass": 1}


def test_work_left_on_a_side_stream_is_caught(failure):
    streams = []

    @on_torch()
    def matmul(a, b):
        import torch

        streams[:] = streams or [torch.cuda.Stream()]
        with torch.cuda.stream(streams[0]):
            return a @ b

    assert failure(matmul, "matmul:f32:m=1,n=1,k=1").outcome in ("wrong", "flaky")


def test_a_side_stream_that_is_joined_passes():
    @on_torch()
    def matmul(a, b):
        import torch

        ours, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(ours)
        with torch.cuda.stream(side):
            result = a @ b
        ours.wait_stream(side)
        result.record_stream(ours)
        return result

    assert kp.check(matmul, cases=[f"matmul:f32:{kind}" for kind in KINDS + VIEWS]).counts == {"pass": 6}


def test_torch_compile_is_not_blamed_for_copying_gaps_that_are_unmapped():
    import torch

    case = "matmul:f32:m=1,n=1,k=2"
    report = kp.check(on_torch()(torch.compile(lambda a, b: a @ b)), cases=[case, case + ",view_b=distant"])
    assert report.counts == {"pass": 1, "unsupported": 1}


def test_cupy_passes_and_its_illegal_address_is_a_memory_fault():
    @kp.kernel("matmul", framework="cupy", device="cuda")
    def matmul(a, b):
        import cupy

        if a.shape == (1, 1):
            cupy.RawKernel('extern "C" __global__ void stray(float *a) { a[1 << 20] = 0; }', "stray")((1,), (1,), (a,))
            cupy.cuda.get_current_stream().synchronize()
        return a @ b

    with pytest.raises(kp.CheckError) as raised:
        kp.check(matmul, cases=[f"matmul:f32:{kind}" for kind in ["m=1,n=1,k=1", *KINDS, *VIEWS]])
    assert raised.value.report.counts == {"memory": 1, "pass": 6}, raised.value


def test_jax_passes_beside_a_kernel_for_the_processor(write):
    file = write("""
        import jax.numpy as jnp

        @kp.kernel("matmul", dtypes=["f32", "f64"], framework="jax", device="cuda")
        def on_gpu(a, b):
            return jnp.matmul(a, b, precision="highest")

        on_cpu = kp.kernel("matmul")(lambda a, b: a @ b)
    """)
    report = kp.check(f"python:{file}", cases=["matmul:f64:m=3,n=4,k=5"] + [f"matmul:f32:{kind}" for kind in KINDS])
    assert report.counts == {"pass": 5} and "cannot run" not in report.text
