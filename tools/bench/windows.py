"""Holds the Windows build, under Wine, against the Linux one: windows.py MODEL... Run tools/test_windows.sh first."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = {"linux": ROOT / "build/restride", "windows": ROOT / "build-windows/restride"}
ENVIRONMENT = {**os.environ, "WINEPREFIX": str(ROOT / "build-windows/wine"), "WINEDEBUG": "-all"}


def run(*command: str | Path) -> None:
    # Wine's services would keep a pipe open.
    nothing = subprocess.DEVNULL
    subprocess.run(command, env=ENVIRONMENT, stdin=nothing, stdout=nothing, stderr=nothing, check=True)


def outputs(system: str, model: Path, folder: Path) -> list[bytes]:
    run(COMMANDS[system], "run", model, "-o", folder / system)
    return [path.read_bytes() for path in sorted((folder / system).iterdir())]


def milliseconds(system: str, model: Path, folder: Path) -> float:
    run(COMMANDS[system], "bench", model, "--seconds", "0.7", "--json", folder / "figures.json")
    return float(json.loads((folder / "figures.json").read_text(encoding="utf-8"))["median_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            is_same = outputs("linux", model, folder) == outputs("windows", model, folder)
            pairs = [[milliseconds(system, model, folder) for system in COMMANDS] for _ in range(arguments.rounds)]
        ratios = sorted(windows / linux for linux, windows in pairs)
        print(
            f"{model.stem}: {'the same' if is_same else 'other'} bits, {statistics.median(ratios):.3f} of Linux's time"
            f" ({ratios[0]:.3f} to {ratios[-1]:.3f})"
        )


if __name__ == "__main__":
    main()
