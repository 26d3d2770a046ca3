"""`-b python:FILE`, and the command that the wheel installs."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import kernelproof as kp
import pytest

SMALL = "matmul:f32:m=3,n=4,k=5"
RIGHT = """
    @kp.kernel("matmul")
    def right(a, b):
        return a @ b
"""
ON_GPU = """
    @kp.kernel("matmul", dtypes=["f32", "f16"], framework="torch", device="cuda")
    def on_gpu(a, b):
        return a @ b
"""


@pytest.fixture
def run(python):
    return lambda backend, *arguments: python("-m", "kernelproof", "run", "-b", backend, *(arguments or [SMALL]))


@pytest.mark.parametrize("name", ["matmul.py", "gemm.py"])
def test_the_numpy_examples_pass(examples, name):
    counts = kp.check(f"python:{examples / 'numpy' / name}", budget=4).counts
    assert counts["pass"] > 100 and counts["unsupported"] == 0


def test_the_command_runs_embedded_backends_with_no_python_on_the_path():
    command = [Path(sys.executable).with_name("kernelproof"), "run", "gemm:f32:m=3,n=4,k=5"]
    assert "2 passed" in subprocess.run(command, env={"PATH": ""}, capture_output=True, text=True, check=True).stdout


def test_a_file_imports_its_neighbours_and_starts_no_check_of_its_own(write, run):
    write("def product(a, b): return a @ b", "kernels/helper.py")
    source = """
        from helper import product
        matmul = kp.kernel("matmul")(product)
        kp.check(kp.kernel("matmul")(lambda a, b: a @ b), cases="no such case")
        if __name__ == "__main__":
            raise SystemExit(1)
    """
    write(source, "kernels/json.py")
    assert "1 passed" in run("python:kernels/json.py").stdout


def test_a_file_in_a_package_may_import_relatively(write, run):
    write("def product(a, b): return a @ b", "ops/__init__.py")
    write("from . import product\nmatmul = kp.kernel('matmul')(product)", "ops/mm.py")
    assert "1 passed" in run("python:ops/mm.py").stdout


@pytest.mark.parametrize(
    ("source", "backend", "reason"),
    [
        ("", "python:other.py", "there is no file other.py"),
        ("", "python:mm.py", "it marks no kernel"),
        ("import missing_module", "python:mm.py", 'mm.py", line 2, in <module>\n    import missing_module'),
        ("def broken(:", "python:mm.py", "SyntaxError"),
        ("raise SystemExit", "python:mm.py", "SystemExit"),
        (RIGHT, "python:mm.py,kernel=rihgt", "did you mean `right`"),
        (ON_GPU, "python:mm.py", "on_gpu cannot run: "),
    ],
)
def test_an_unusable_file_is_unavailable(write, run, source, backend, reason):
    write(source)
    result = run(backend)
    assert result.returncode == 3 and "is unavailable" in result.stdout and reason in result.stdout


def test_an_interpreter_without_the_package_says_how_to_install_it(write, run, tmp_path):
    write(RIGHT)
    venv.create(tmp_path / "bare", symlinks=True)
    result = run("python:mm.py,python=bare/bin/python,env.PYTHONPATH=")
    assert result.returncode == 3 and "bare/bin/python -m pip install" in result.stdout


def test_without_a_gpu_the_other_kernels_still_run(write, run):
    write(ON_GPU + RIGHT)
    result = run("python:mm.py", SMALL, "matmul:f16:m=3,n=4,k=5")
    assert result.returncode == 0 and "1 passed, none failed, 1 unsupported" in result.stdout
    assert "1 case: on_gpu cannot run: " in result.stdout


def test_every_kernel_is_checked_even_if_another_takes_its_name(write, run):
    write(RIGHT + RIGHT.replace("a @ b", "-a @ b") + RIGHT)
    result = run("python:mm.py", SMALL, "--json", "-")
    (case,) = (event for event in map(json.loads, result.stdout.splitlines()) if event["event"] == "case")
    assert (case["outcome"], case["variants"]) == ("wrong", ["kernel=right", "kernel=right_2"])
    assert case["repeat"] == f"kernelproof run -b python:mm.py,kernel=right_2 {SMALL}"
    assert [run(f"python:mm.py,kernel={name}").returncode for name in ("right_2", "right_3")] == [1, 0]


def test_marks_stack_and_a_decorator_above_them_is_checked_too(write, run):
    write("""
        import functools

        def negated(function):
            return functools.wraps(function)(lambda a, b: -function(a, b))

        @negated
        @kp.kernel("gemm")
        @kp.kernel("matmul")
        def product(a, b):
            return -a @ b
    """)
    assert "2 passed" in run("python:mm.py", SMALL, "gemm:f32:m=3,n=4,k=5").stdout
