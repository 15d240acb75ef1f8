"""Other people's packages, unmodified, on onnxruntime and on Restride in its place."""

import json

import pytest

from pages import ROOT

CHOOSE_ENGINE = """
import json, sys
from pathlib import Path
sys.modules["onnxruntime"] = __import__(sys.argv[1])

def finish(answers):
    assert ("onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text()) == (sys.argv[1] == "onnxruntime")
    print(json.dumps(answers))
"""

# The models are named, so that it never turns to downloading them.
RAPIDOCR = """
import cv2, numpy as np, rapidocr
models = Path(rapidocr.__file__).with_name("models")
paths = {f"{task}.model_path": str(next(models.glob(f"*_{task.lower()}_*.onnx"))) for task in ("Det", "Cls", "Rec")}
image = np.full((220, 640, 3), 255, np.uint8)
for row, line in enumerate(["Every copy has a reason", "Invoice 20481", "Total 37.50"]):
    cv2.putText(image, line, (20, 50 + 65 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (0, 0, 0), 2, cv2.LINE_AA)
result = rapidocr.RapidOCR(params={**paths, "Det.limit_side_len": 224})(image)
finish([result.txts, result.boxes.ravel().tolist(), result.scores])
"""

MAGIKA = """
import magika
results = magika.Magika().identify_paths(sys.argv[2:])
finish([[str(result.output.label) for result in results], [result.score for result in results]])
"""


def on_both(python, program, *arguments):
    return [json.loads(python(CHOOSE_ENGINE + program, engine, *arguments)) for engine in ("restride", "onnxruntime")]


def test_rapidocr_reads_the_same(python):
    (texts, boxes, scores), expected = on_both(python, RAPIDOCR)
    assert texts == expected[0] == ["Every copy has a reason", "Invoice 20481", "Total 37.50"]
    assert boxes == expected[1]
    assert scores == pytest.approx(expected[2], abs=1e-4)


def test_magika_tells_the_same_types(python, restride):
    files = [ROOT / name for name in ("runtime/request.c", "tests/conftest.py", "tools/setup.sh", "docs/cli.md")]
    (labels, scores), expected = on_both(python, MAGIKA, *files, restride)
    assert labels == expected[0] == ["c", "python", "shell", "markdown", "elf"]
    assert scores == pytest.approx(expected[1], abs=1e-4)


def test_exceptions_and_the_backend_are_found_under_onnxruntimes_names(python):
    program = """
import onnxruntime.backend
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from small_models import AFFINE
try:
    onnxruntime.backend.prepare(AFFINE.SerializeToString()).run([[[1.0]]])
except InvalidArgument:
    finish("caught")
"""
    assert on_both(python, program) == ["caught", "caught"]
