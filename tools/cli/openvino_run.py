"""Runs one model in OpenVINO, for `convert --verify`. The command carries this text.

The arguments are a folder, the model, the number of inputs, and the names of the inputs and then of the outputs.
The folder has input_N.npy, and gets `version`, output_N.npy, and an empty file for each of the model's traits.
"""

import sys

# The current folder may be a stranger's model, and without its telemetry package OpenVINO reports to nobody.
sys.path = [entry for entry in sys.path if entry]
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

from pathlib import Path  # noqa: E402
from typing import Any  # noqa: E402

SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0", "KV_CACHE_PRECISION": "f32"}


def traits_of(model: Any) -> set[str]:
    traits = set()
    for node in model.get_ops():
        kind = node.get_type_name()
        is_half = any(port.get_element_type().get_type_name() in ("f16", "bf16") for port in node.outputs())
        if kind in ("FakeQuantize", "Round") or (is_half and kind != "Constant"):
            traits.add("coarse")
        if kind == "RandomUniform":
            traits.add("random")
    return traits


def run(folder: Path, path: str, inputs: list[str], outputs: list[str]) -> None:
    import numpy as np
    import openvino

    (folder / "version").write_text(openvino.__version__.split("-")[0])
    core = openvino.Core()
    model = core.read_model(path)
    for trait in traits_of(model):
        (folder / trait).touch()
    model.add_outputs([name for name in outputs if not any(name in port.names for port in model.outputs)])
    known = core.get_property("CPU", "SUPPORTED_PROPERTIES")
    compiled = core.compile_model(model, "CPU", {key: value for key, value in SETTINGS.items() if key in known})
    results = compiled({name: np.load(folder / f"input_{index}.npy") for index, name in enumerate(inputs)})
    for index, name in enumerate(outputs):
        np.save(folder / f"output_{index}.npy", results[name])


try:
    count, names = int(sys.argv[3]), sys.argv[4:]
    run(Path(sys.argv[1]), sys.argv[2], names[:count], names[count:])
except Exception as error:
    sys.exit(" ".join(str(error).strip().splitlines()[-2:]))
