"""The `kernelproof` command."""

import os
import signal
import sys

from . import _core


def main() -> None:
    os.environ.setdefault("KERNELPROOF_PYTHON", sys.executable)
    # Python's own handler would not run until the command had returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.command(["kernelproof", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
