"""Models that people really have, each with calls on real input. As a script: real_models.py DIR [NAME...]."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import real_exports as exports
import real_inputs as inputs
from agreement import Criterion, QuantisedCriterion, in_any_order
from engines import Array, open_oracle
from real_sources import from_hub, from_wheel
from sequences import Call, Script, load_calls, save_calls
from workloads import write_whole

PACKAGES = ("torch", "torchvision", "timm", "transformers", "onnxscript", "PIL")
GPT2_FEEDBACK = {f"past_key_values.{name}": 1 + index for index, name in enumerate(exports.GPT2_CACHES)}

# ONNX Runtime differs from itself without optimisations by 9e-5 on the voice. The voice detector's state gathers
# rounding errors over hundreds of calls, and its probabilities go down to 1e-4.
SENSITIVE = Criterion(1e-3)


@dataclass(frozen=True)
class Recipe:
    """The functions are given the cache folder first."""

    write: Callable[[Path, Path], object]
    calls: Callable[[Path], list[Call]]
    feedback: dict[str, int] = field(default_factory=dict)
    criterion: Criterion = field(default_factory=Criterion)


def hub_model(repository: str, name: str) -> Callable[[Path, Path], object]:
    return lambda _, path: shutil.copyfile(from_hub(repository, name), path)


def wheel_model(package: str, name: str) -> Callable[[Path, Path], object]:
    return lambda folder, path: shutil.copyfile(from_wheel(folder, package, name), path)


def each_as(name: str, arrays: list[Array]) -> list[Call]:
    return [{name: array} for array in arrays]


def greedy_decoding(folder: Path, count: int = 100) -> list[Call]:
    """The tokens that ONNX Runtime chooses are recorded, so that every engine has the same work, on its own caches."""
    session = open_oracle(make_model(folder, "distilgpt2"))
    past = {name: np.zeros(exports.GPT2_EMPTY_CACHE, np.float32) for name in GPT2_FEEDBACK}
    ids, seen, calls = inputs.tokenizer(inputs.GPT2).encode(inputs.PROMPT).ids, 0, list[Call]()
    for _ in range(count):
        total = seen + len(ids)
        call: Call = {
            "input_ids": np.array([ids]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(seen, total)[None],
        }
        logits, *present = session.run(None, call | past)
        calls.append(call if calls else call | past)
        ids, seen, past = [logits[0, -1].argmax()], total, dict(zip(past, present, strict=True))
    return calls


def imagenet_calls(folder: Path) -> list[Call]:
    return each_as("x", inputs.imagenet_photographs(folder, (224, 224)))


# There are more shapes among MiniLM's calls than a model keeps plans for, so each call brings a new one.
REAL = {
    "minilm": Recipe(hub_model(inputs.MINILM, "onnx/model.onnx"), lambda _: inputs.sentence_batches(80)),
    "distilgpt2": Recipe(lambda _, path: exports.distilgpt2(path), greedy_decoding, GPT2_FEEDBACK),
    "whisper_encoder": Recipe(
        lambda _, path: exports.whisper_encoder(path), lambda _: [{"input_features": inputs.spectrogram()}]
    ),
    "piper": Recipe(hub_model(*inputs.VOICE), lambda _: inputs.utterances(), criterion=SENSITIVE),
    "ocr_detector": Recipe(
        wheel_model("rapidocr", "rapidocr/models/PP-OCRv6_det_small.onnx"),
        lambda folder: [{"x": inputs.scanned_page(folder)}],
    ),
    "ocr_recogniser": Recipe(
        wheel_model("rapidocr", "rapidocr/models/PP-OCRv6_rec_small.onnx"), lambda _: each_as("x", inputs.text_lines(6))
    ),
    "silero_vad": Recipe(
        wheel_model("silero-vad", "silero_vad/data/silero_vad.onnx"),
        lambda _: inputs.speech_chunks(),
        {"state": 1},
        SENSITIVE,
    ),
    "magika": Recipe(
        wheel_model("magika", "magika/models/standard_v3_3/model.onnx"),
        lambda folder: each_as("bytes", inputs.assorted_files(folder)),
    ),
    "detr": Recipe(
        lambda _, path: exports.detr(path),
        lambda folder: [{"pixel_values": inputs.imagenet_photographs(folder, (640, 480))[1]}],
    ),
    "ssdlite": Recipe(
        lambda folder, path: exports.ssdlite(path, inputs.photographs(folder, (320, 320))),
        lambda folder: each_as("images", inputs.photographs(folder, (320, 320))),
        criterion=Criterion(arrange=in_any_order),
    ),
    "lstm": Recipe(
        lambda _, path: exports.bidirectional_lstm(path), lambda _: each_as("x", inputs.embedded_sentences(8))
    ),
    "resnet18_dynamo": Recipe(lambda _, path: exports.resnet18_dynamo(path), imagenet_calls),
}

QUANTISED = {
    "minilm_int8": Recipe(
        hub_model(inputs.MINILM, "onnx/model_quantized.onnx"), REAL["minilm"].calls, criterion=QuantisedCriterion()
    ),
    "resnet50_qdq": Recipe(
        lambda folder, path: exports.resnet50_qdq(path, imagenet_calls(folder)),
        imagenet_calls,
        criterion=QuantisedCriterion(),
    ),
    "distilgpt2_int4": Recipe(
        lambda folder, path: exports.four_bit_weights(make_model(folder, "distilgpt2"), path),
        greedy_decoding,
        GPT2_FEEDBACK,
    ),
}
RECIPES = REAL | QUANTISED


def is_made(folder: Path, name: str) -> bool:
    return (folder / f"{name}.onnx").exists() and (folder / f"{name}.npz").exists()


def make_model(folder: Path, name: str) -> Path:
    return write_whole(folder / f"{name}.onnx", lambda path: RECIPES[name].write(folder, path))


def make_script(folder: Path, name: str) -> Script:
    path = folder / f"{name}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        save_calls(RECIPES[name].calls(folder), path)
    return Script(load_calls(path), RECIPES[name].feedback)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(RECIPES):
        sys.exit(f"usage: real_models.py DIR [NAME...], with names from: {' '.join(RECIPES)}")
    for chosen in sys.argv[2:] or RECIPES:
        make_script(Path(sys.argv[1]), chosen)
        print(make_model(Path(sys.argv[1]), chosen), flush=True)
