"""`kp.check`: its arguments, and kernels from wherever they are defined."""

import os
import signal
import subprocess
import sys
import threading
import time

import kernelproof as kp
import numpy as np
import pytest

SMALL = "matmul:f32:m=3,n=4,k=5"
matmul = kp.kernel("matmul", dtypes=["f32", "f64"])(np.matmul)


def test_the_package_and_its_plugin_import_no_framework(python):
    code = "import sys, kernelproof.pytest_plugin; print({'numpy', 'torch', 'jax', 'cloudpickle'} & set(sys.modules))"
    assert python("-c", code).stdout == "set()\n"


def test_a_report_counts_what_the_selectors_leave(tmp_path):
    suite = tmp_path / "suite.yaml"
    suite.write_text("tests: [{op: matmul, dtype: [f32, f64], m: 1..3, n: 2, k: [4, 5]}]")
    report = kp.check(matmul, suite=suite, dtypes=[np.float64], k="not m=2")
    assert (report.counts, report.failures) == ({"pass": 4}, [])
    assert report.calls > 4 and f"4 passed, none failed; {report.calls} checked calls" in report.text


def test_a_backend_is_checked_by_its_name():
    assert kp.check("faer", cases="gemm:f32:m=3,n=4,k=5").counts == {"pass": 1}


def test_checking_nothing_fails():
    with pytest.raises(AssertionError, match="nothing was checked"):
        kp.check(matmul, cases="matmul:f16")


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (np.matmul, {}, "neither a backend nor a kernel"),
        ("fear", {}, "did you mean `faer`"),
        (matmul, {"cases": "matmul:f32:q=1"}, "unknown matmul parameter `q`"),
        (matmul, {"cases": []}, "`cases` must be"),
        (matmul, {"cases": [3]}, "`cases` must be"),
        (matmul, {"suite": "missing.yaml"}, "missing.yaml"),
        (matmul, {"category": "quik"}, "did you mean `quick`"),
        (matmul, {"jobs": 0}, "`jobs` must be"),
        (matmul, {"seed": -1}, "`seed` must be"),
        (matmul, {"timeout": float("nan")}, "`timeout` must be"),
        (matmul, {"contract": {"input_bits": 99}}, "`input_bits` must be"),
    ],
)
def test_bad_input_is_a_value_error(subject, options, message):
    with pytest.raises(ValueError, match=message):
        kp.check(subject, **options)


def test_a_missing_gpu_is_an_error_outside_pytest(python):
    kernel = "kp.kernel('matmul', framework='torch', device='cuda')(lambda a, b: a @ b)"
    error = python("-c", f"import kernelproof as kp; kp.check({kernel})").stderr
    assert "UnavailableError" in error and "NVIDIA" in error


def test_a_file_that_does_not_load_is_no_skip():
    with pytest.raises(kp.UnavailableError, match="there is no file"):
        kp.check("python:missing.py")


def test_a_closure_over_what_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be sent to a worker.*lock"):
        kp.check(kp.kernel("matmul")(lambda a, b: lock and a @ b))


def test_a_script_without_a_guard_whose_globals_cannot_be_pickled(write, python):
    script = write(f"""
        import ctypes, threading
        lock, libc = threading.Lock(), ctypes.CDLL(None)

        @kp.kernel("matmul")
        def matmul(a, b):
            with lock:
                return a @ b * libc.abs(-1)

        print(kp.check(matmul, cases="{SMALL}"))
    """)
    assert python(script).stdout.count("1 passed") == 1


def test_a_notebook_cell_keeps_its_source(python):
    cell = "def matmul(a, b):\n    return a @ undefined\n"
    result = python(
        "-c",
        f"""import kernelproof as kp, linecache
linecache.cache["<cell 1>"] = (0, None, {cell!r}.splitlines(True), "<cell 1>")
exec(compile({cell!r}, "<cell 1>", "exec"))
kp.check(kp.kernel("matmul")(matmul), cases="{SMALL}")""",
    )
    assert "FAIL crash" in result.stderr and "return a @ undefined" in result.stderr


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_a_kernel_in_a_test_file(pytester, mode):
    conftest = """
        import pytest

        def product(a, b):
            return a @ b

        @pytest.fixture
        def multiply():
            return product
    """
    test = f"""
        import kernelproof as kp

        def checked(a):
            assert a.ndim == 2
            return a

        def test_it(multiply):
            kp.check(kp.kernel("matmul")(lambda a, b: multiply(checked(a), b)), cases="{SMALL}")
    """
    pytester.makepyfile(**{"my-tests/conftest": conftest, "my-tests/test_mine": test})
    pytester.runpytest_subprocess(f"--import-mode={mode}").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("arguments", "status"), [(["mm.py"], -signal.SIGINT), (["-m", "kernelproof", "run", "-b", "python:mm.py"], 130)]
)
def test_ctrl_c_stops_the_workers(write, tmp_path, arguments, status):
    write("""
        import os, signal, time

        # A test run in the background inherits a signal that is ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @kp.kernel("matmul")
        def matmul(a, b):
            open(f"{os.getpid()}.worker", "w").close()
            time.sleep(100)

        kp.check(matmul)
    """)
    with subprocess.Popen([sys.executable, *arguments], cwd=tmp_path) as process:
        while not list(tmp_path.glob("*.worker")) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == status
    for worker in tmp_path.glob("*.worker"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(worker.stem), 0)
