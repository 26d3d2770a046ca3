"""Counting the 1,618,518 cases of rocBLAS's whole suite. Exits 1 over 1 CPU second or 128 MiB.

Takes the `clients` folder of rocBLAS at commit b520bc83, by default `../shared/rocblas/clients`.
Needs `cargo build --release`.
"""

import resource
import statistics
import subprocess
import sys
from pathlib import Path

from measure import KERNELPROOF, ROOT, cost_of

CASES = 1_618_518
ROUNDS = 5


def main() -> None:
    clients = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT.parent / "shared" / "rocblas" / "clients"
    suite = clients / "gtest" / "rocblas_gtest.yaml"
    command = [str(KERNELPROOF), "list", "--count", str(suite), "-I", str(clients / "include")]
    count = int(subprocess.run(command, check=True, capture_output=True).stdout)
    seconds = statistics.median(cost_of(command).cpu_seconds for _ in range(ROUNDS))
    mebibytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{count:,} cases in {seconds:.2f} CPU seconds and {mebibytes:.0f} MiB")
    sys.exit(count != CASES or seconds >= 1 or mebibytes >= 128)


if __name__ == "__main__":
    main()
