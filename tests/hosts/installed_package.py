"""Checks an installed wheel, from outside the checkout and with NumPy alone: installed_package.py [COMMAND]."""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

import restride

MODEL = (
    "input %x : float32[1,16,8,8]; const %w : float32[32,16,3,3] = fill(0.5)\n"
    "%c = Conv(%x, %w); %y = Relu(%c); output %y\n"
)


def main():
    x = np.ones((1, 16, 8, 8), np.float32)
    expected = np.full((1, 32, 6, 6), 72, np.float32)
    command = sys.argv[1] if len(sys.argv) > 1 else Path(sysconfig.get_path("scripts"), "restride")
    with tempfile.TemporaryDirectory(suffix=" modèle 模型") as name:
        folder = Path(name)
        (folder / "model.rir").write_text(MODEL, encoding="utf-8")
        np.save(folder / "x.npy", x)
        subprocess.run([command, "convert", folder / "model.rir", "--output_model", folder / "model.xml"], check=True)
        subprocess.run([command, "run", folder / "model.xml", "-i", folder / "x.npy", "-o", folder], check=True)
        np.testing.assert_array_equal(np.load(folder / "output_0.npy"), expected)
        for _ in ("cold", "warm"):
            session = restride.InferenceSession(folder / "model.xml", cache_dir=folder / "cache")
            np.testing.assert_array_equal(session.run(None, {"x": x})[0], expected)
            del session


if __name__ == "__main__":
    main()
