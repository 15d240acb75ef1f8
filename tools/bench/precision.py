"""What bfloat16 gains and what it costs.

PYTHONPATH=build/python python tools/bench/precision.py [speed] [accuracy] [--isa amx]

`speed` times it against Restride's float32 and OpenVINO's default precision. `accuracy` holds pretrained models against
their float32 results, beside PyTorch's bfloat16. Without such a processor, a build with tests can take
--isa portable16-bf16 for the accuracy.
"""

import argparse
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import real_exports
import real_inputs
import restride
from engines import Array, Settings, open_oracle
from measure import Subject, measure_latency
from real_models import imagenet_calls, make_model
from restride_api import Choices
from sequences import Call
from worker import Contender
from workloads import make, model_path, write_whole

ROOT = Path(__file__).resolve().parents[2]
TIMED_MODELS = ("minilm_128", "vit_small", "resnet50", "mobilenet_v2")


def speed(arguments: argparse.Namespace) -> None:
    exact = Settings(arguments.threads, arguments.build, Choices(arguments.isa))
    contenders = [
        Contender("bf16", "restride", replace(exact, choices=Choices(arguments.isa, precision="bf16"))),
        Contender("f32", "restride", exact),
        Contender("openvino", "openvino", replace(exact, default_precision=True)),
    ]
    print(f"{'Milliseconds':14} {'bf16':>8} {'f32':>8} {'OpenVINO':>8}  speed against f32, and against OpenVINO")
    for name in TIMED_MODELS:
        path = model_path(arguments.models, name)
        subject = Subject(name, "networks", path if path.exists() else make(arguments.models, name), {})
        result = measure_latency(subject, contenders, contenders[0], arguments.rounds, 0.15)
        rivals = [label for label in ("f32", "openvino") if label in result.milliseconds]
        times = [f"{result.median(label):8.2f}" for label in ("bf16", *rivals)]
        ratios = [f"{statistics.median(result.speed_ratios('bf16', label)):6.2f}x" for label in rivals]
        print(f"{name:14}", *times, *ratios, *(f"{label} has the same plan" for label in result.same_plan))


def relative_error(results: list[Array], expected: list[Array]) -> float:
    """The root mean square of the differences, against that of the expected values."""
    difference = sum(float(np.square(got - wanted).sum()) for got, wanted in zip(results, expected, strict=True))
    return float(np.sqrt(difference / sum(float(np.square(wanted).sum()) for wanted in expected)))


def compare_errors(name: str, path: Path, calls: list[Call], forward: Callable[..., Any], isa: str) -> None:
    import torch

    oracle, ours = open_oracle(path), restride.InferenceSession(path, precision="bf16", isa=isa)
    expected = [oracle.run(None, call)[0] for call in calls]
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        theirs = [forward(**{k: torch.from_numpy(v) for k, v in call.items()}).float().numpy() for call in calls]
    errors = [relative_error(results, expected) for results in ([ours.run(None, call)[0] for call in calls], theirs)]
    print(f"{name:14} {errors[0]:10.2e} {errors[1]:10.2e}  on {ours.device.isa}")


def accuracy(arguments: argparse.Namespace) -> None:
    import transformers

    folder = arguments.models / "real"
    print(f"{'Error':14} {'Restride':>10} {'PyTorch':>10}")
    resnet = write_whole(folder / "resnet50.onnx", real_exports.resnet50)
    compare_errors("resnet50", resnet, imagenet_calls(folder), real_exports.pretrained_resnet50(), arguments.isa)
    encoder = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
    calls = real_inputs.sentence_batches(12)
    compare_errors("minilm", make_model(folder, "minilm"), calls, lambda **feed: encoder(**feed)[0], arguments.isa)


def main() -> None:
    parts = {part.__name__: part for part in (speed, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="speed or accuracy; both by default")
    parser.add_argument("--isa", default="auto")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models", metavar="DIR")
    parser.add_argument("--build", type=Path, default=ROOT / "build", metavar="DIR")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    device = restride.InferenceSession(ROOT / "examples/demo.onnx", isa=arguments.isa).device
    print(f"{device.name} ({device.isa}), {arguments.threads} threads")
    for name in arguments.parts or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
