"""PyTorch and JAX on the processor. Their workers start slowly, so each test checks much at once."""

import jax
import jax.numpy as jnp
import kernelproof as kp
import pytest
import torch

KINDS = ["m=9,n=5,k=7,batch=2x3,batch_a=3", "m=0,n=2,k=3", "m=2,n=3,k=0", "m=1,n=1,k=7,vector=both"]
CASES = [f"matmul:f32:{kind}" for kind in KINDS]
CASES += [f"matmul:{dtype}:m=3,n=4,k=5" for dtype in ("f64", "c64", "bf16", "e4m3")]


def test_torch_takes_every_kind_of_operand():
    @kp.kernel("matmul", dtypes=[torch.float32, "f64", "c64", torch.bfloat16, "e4m3"], framework="torch")
    def matmul(a, b, out_dtype):
        wide = torch.promote_types(out_dtype, torch.float32)
        return (a.to(wide).requires_grad_() @ b.to(wide)).to(out_dtype)

    cases = [*CASES, "matmul:f32:m=3,n=4,k=5,view_a=stepped,view_out=transposed"]
    assert kp.check(matmul, cases=cases, jobs=1).counts == {"pass": len(cases)}


def test_jax_takes_every_kind_of_operand_but_strided_ones():
    @jax.jit(static_argnames="out_dtype")
    @kp.kernel("matmul", dtypes=[jnp.float32, "f64", "c64", jnp.bfloat16, "e4m3"], framework="jax")
    def matmul(a, b, out_dtype):
        wide = jnp.promote_types(out_dtype, jnp.float32)
        return (a.astype(wide) @ b.astype(wide)).astype(out_dtype)

    cases = [*CASES, "matmul:f32:m=3,n=4,k=5,view_a=stepped"]
    assert kp.check(matmul, cases=cases, jobs=1).counts == {"pass": len(CASES), "unsupported": 1}


def test_a_compiled_closure_keeps_its_options():
    def refusing_compiler(graph, inputs):
        def run(*tensors):
            raise NotImplementedError("the chosen compiler ran")

        return run

    compiled = torch.compile(lambda a, b: a @ b, backend=refusing_compiler)
    with pytest.raises(kp.CheckError, match="the chosen compiler ran"):
        kp.check(kp.kernel("matmul", framework="torch")(compiled), cases=CASES[0])


def test_faults_are_caught_through_torch(tmp_path):
    @kp.kernel("matmul", framework="torch")
    def matmul(a, b):
        result = a @ b
        if len(a) == 1:
            a.add_(1)
        return result.to("meta") if len(a) == 2 else result

    # Known bugs are not replayed, which would start more workers. Any other outcome fails.
    (tmp_path / "suite.yaml").write_text("""
        tests: [{op: matmul, dtype: f32, m: 1..3, n: 1, k: 1}]
        known_bugs:
          - {m: 1, outcomes: memory, reason: changes its input}
          - {m: 2, outcomes: wrong, reason: returns on another device}
    """)
    assert kp.check(matmul, suite=tmp_path / "suite.yaml", jobs=1).counts == {"known-bug": 2, "pass": 1}
