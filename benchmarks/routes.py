"""A C plugin and a Rust closure beside `blas:`, all calling the same OpenBLAS sgemm on the same cases.

Needs Debian's libopenblas0-serial, a C compiler, and `cargo build --release`.
"""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import KERNELPROOF, ROOT, cost_of
from xblat import OPENBLAS

LIBRARY = OPENBLAS / "libopenblas.so.0"
ROUNDS = 5
# The smaller the cases, the more a route's own cost shows.
GRIDS = {"sizes 1 to 64": [1, 8, 24, 40, 64], "sizes 1 to 5": [1, 2, 3, 4, 5]}


def suite_text(sizes: list[int]) -> str:
    test = {"op": "gemm", "dtype": "f32", "m": sizes, "n": sizes, "k": sizes}
    test |= {"transa": ["n", "t", "c"], "transb": ["n", "t", "c"], "alpha": [1, 0.7], "beta": [0, 1, 1.3]}
    return json.dumps({"tests": [test]})


def build_plugin(folder: str) -> Path:
    plugin = Path(folder, "sgemm.so")
    flags = ["-O2", "-shared", "-fPIC", f"-I{ROOT / 'include'}", f"-Wl,-rpath,{OPENBLAS}"]
    subprocess.run(["cc", *flags, ROOT / "benchmarks" / "sgemm_plugin.c", LIBRARY, "-o", plugin], check=True)
    return plugin


def build_closure() -> str:
    command = ["cargo", "build", "--release", "--bench", "closure", "--message-format=json-render-diagnostics"]
    lines = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    built = (message for message in map(json.loads, lines) if message.get("target", {}).get("name") == "closure")
    return str(next(built)["executable"])


def checked_calls(command: list[str]) -> int:
    """From a run that is not timed, so that no timed run has a report to write that another lacks."""
    as_json = ["--json", "-"] if command[0] == str(KERNELPROOF) else []
    output = subprocess.run(command + as_json, check=True, capture_output=True, text=True).stdout
    last = json.loads(output.splitlines()[-1])
    return int(last["calls"] if as_json else last)


def compare(commands: dict[str, list[str]]) -> None:
    counts = {checked_calls(command) for command in commands.values()}
    assert len(counts) == 1, f"the routes made different numbers of calls: {counts}"
    calls = counts.pop()
    rates: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            rates[name].append(calls / cost_of(command).cpu_seconds)
    for name, measured in rates.items():
        rate = statistics.median(measured)
        share = rate / statistics.median(rates["blas:"])
        spread = f"{min(measured):,.0f} to {max(measured):,.0f}"
        print(f"  {name:<13}{rate:8,.0f} checked calls per CPU second ({spread}): {share:.0%} of blas:")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        plugin, closure, suite = build_plugin(folder), build_closure(), Path(folder, "grid.yaml")
        run = [str(KERNELPROOF), "run", str(suite), "-b"]
        commands = {
            "blas:": [*run, f"blas:{LIBRARY},entry=cblas"],
            "C plugin": [*run, f"plugin:{plugin}"],
            "Rust closure": [closure, str(LIBRARY), str(suite)],
        }
        for title, sizes in GRIDS.items():
            suite.write_text(suite_text(sizes))
            print(title)
            compare(commands)


if __name__ == "__main__":
    main()
