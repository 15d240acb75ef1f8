"""Runs a program with Restride in the place of onnxruntime.

usage: python -m restride.swap PROGRAM.py [ARGUMENTS]
       python -m restride.swap -m MODULE [ARGUMENTS]
"""

import runpy
import sys
from pathlib import Path

from restride import replace_onnxruntime


def main() -> None:
    is_module = sys.argv[1:2] == ["-m"]
    sys.argv = sys.argv[2 if is_module else 1 :]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(__doc__)
    if not is_module and not Path(sys.argv[0]).exists():
        sys.exit(f"restride.swap: there is no file {sys.argv[0]}")
    if not is_module and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    replace_onnxruntime()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
