import os
import subprocess
import sys
import textwrap
from pathlib import Path

import kernelproof as kp
import pytest

pytest_plugins = ["pytester"]


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def failure():
    """Checks a kernel that must fail in one way, and gives that failure."""

    def check(kernel, cases="matmul:f32:m=3,n=4,k=5", **options):
        with pytest.raises(AssertionError) as raised:
            kp.check(kernel, cases=cases, **options)
        print(raised.value)
        (only,) = raised.value.report.failures
        return only

    return check


@pytest.fixture
def write(tmp_path):
    """Writes a Python file that has kernelproof and NumPy imported."""

    def write(source, name="mm.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("import kernelproof as kp, numpy as np\n" + textwrap.dedent(source))
        return path

    return write


@pytest.fixture
def python(tmp_path):
    """Runs this interpreter outside pytest, in an empty folder, with no GPU in sight."""

    def run(*arguments):
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    return run
