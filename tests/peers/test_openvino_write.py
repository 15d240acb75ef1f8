"""The IR that Restride writes, in the real OpenVINO, where a layer of the same name would give another result."""

from xml.etree import ElementTree

import numpy as np
import pytest
from test_convert import EXACT, convert, in_openvino, save_model  # noqa: F401


@pytest.fixture
def written(convert, tmp_path):  # noqa: F811
    """written(text, w=array) gives the IR of a model in ONNX's syntax."""
    return lambda text, **constants: convert(save_model(tmp_path / "m.onnx", text, **constants), "m.xml", *EXACT)


def layer_types(path):
    return {layer.get("type") for layer in ElementTree.parse(path).iter("layer")}


@pytest.mark.parametrize(("op", "function"), [("Greater", np.greater), ("GreaterOrEqual", np.greater_equal)])
def test_a_nan_is_not_greater_on_any_cpu(written, op, function):
    path = written(f"m (float[5,1] a, float[5] b) => (bool[5,5] y) {{y = {op}(a, b)}}")
    values = np.float32([np.nan, -np.inf, 1, 2, np.inf])
    np.testing.assert_array_equal(in_openvino(path, [values[:, None], values])[0], function(values[:, None], values))
    # Only AVX-512 shows the fault of these layers.
    assert not layer_types(path) & {"Greater", "GreaterEqual"}
