"""A host that sets a locale with decimal commas gets the same files and reports."""

import os
import subprocess
import sys

import numpy as np
from sample_models import ROOT

MODEL = """input %x : float32[1,4,6,6]
%a = LeakyRelu(%x) {alpha=0.25}
%b = LRN(%a) {size=3, alpha=0.125, beta=0.75}
%y = Elu(%b) {alpha=1.5}
output %y
"""

HOST = """
import ctypes, locale, sys
from pathlib import Path
import numpy as np
from restride_api import Choices, Model, open_library

build, source, name = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
locale.setlocale(locale.LC_NUMERIC, name)
assert locale.localeconv()["decimal_point"] == ("." if name == "C" else ",")
library = open_library(build)
path = ctypes.c_char_p(b"model.xml")
options = (ctypes.c_size_t * 2)(2 * ctypes.sizeof(ctypes.c_size_t), ctypes.cast(path, ctypes.c_void_p).value)
assert library.restride_convert(source.encode(), None, options, None) == 0
model = Model(library, Path("model.xml"), 1, Choices())
model.set_inputs({"x": np.linspace(-3, 3, 144, dtype=np.float32).reshape(1, 4, 6, 6)})
model.run()
np.save("output.npy", model.output(0))
Path("plan.txt").write_text(repr(model.plan()))
"""


def make_comma_locale(folder):
    (folder / "source").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
    (folder / "map").write_text("<code_set_name> ANSI_X3.4-1968\nCHARMAP\n<U002C> \\x2c\n<U002E> \\x2e\nEND CHARMAP\n")
    # It warns of the categories that are left out, and its exit status says so.
    subprocess.run(["localedef", "-c", "-f", "./map", "-i", "./source", "./comma"], cwd=folder, capture_output=True)


def test_decimal_commas_change_nothing(build, tmp_path):
    locales = tmp_path / "locales"
    locales.mkdir()
    make_comma_locale(locales)
    (tmp_path / "model.rir").write_text(MODEL)
    environment = {**os.environ, "LOCPATH": str(locales), "PYTHONPATH": str(ROOT / "tools" / "bench")}
    for name in ("C", "comma"):
        (tmp_path / name).mkdir()
        command = [sys.executable, "-c", HOST, build, tmp_path / "model.rir", name]
        subprocess.run(command, cwd=tmp_path / name, env=environment, check=True)
    assert 'beta="0.75"' in (tmp_path / "comma" / "model.xml").read_text()
    for file in ("model.xml", "model.bin", "plan.txt"):
        assert (tmp_path / "comma" / file).read_bytes() == (tmp_path / "C" / file).read_bytes()
    np.testing.assert_array_equal(*(np.load(tmp_path / name / "output.npy") for name in ("C", "comma")))
