"""Published models with their real weights, against ONNX Runtime. They are downloaded from the Hugging Face hub."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

from agreement import disagreement
from engines import Restride, Settings, open_oracle
from networks import export_module
from real_models import RECIPES, make_model, make_script
from restride_api import Choices, Model, open_library
from sequences import BoundScript


def sentences(batch, length):
    """Random words, of which each later sentence has fewer, padded as a tokeniser would."""
    mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]
    words = np.random.default_rng(length).integers(1000, 30000, (batch, length))
    return {"input_ids": words * mask, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(words)}


def test_minilm_follows_changing_shapes_in_one_loaded_model(build):
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    model, peer = Model(open_library(build), path, 2, Choices()), onnxruntime.InferenceSession(path)
    results = []
    for shape in [(1, 16), (3, 37), (1, 16), (1, 1), (2, 130)]:
        inputs = sentences(*shape)
        model.set_inputs(inputs)
        model.run()
        results.append(model.outputs())
        assert disagreement(results[-1], peer.run(None, inputs), set()) is None, shape
    np.testing.assert_array_equal(results[0], results[2])


@pytest.mark.networks
def test_resnet18_from_timm(infer, tmp_path):
    import timm
    import torch

    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    path = tmp_path / "resnet18.onnx"
    export_module(timm.create_model("resnet18.a1_in1k", pretrained=True), torch.from_numpy(image), path)
    expected = onnxruntime.InferenceSession(path).run(None, {"x": image})
    assert disagreement(infer(path, {"x": image}), expected, set()) is None


@pytest.mark.networks
@pytest.mark.parametrize("name", RECIPES)
def test_every_call_on_real_input_agrees(build, name):
    folder = Path(os.environ.get("RESTRIDE_MODELS", build / "models")) / "real"
    path, script = make_model(folder, name), make_script(folder, name)
    engine, peer = Restride(Settings(2, build)), open_oracle(path)
    engine.load(path, script.calls[0])
    expected = script.play(lambda inputs: peer.run(None, inputs))
    assert RECIPES[name].criterion.disagreement(BoundScript(engine, script).outputs(), expected) is None
