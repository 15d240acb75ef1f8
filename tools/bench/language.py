"""Times language models, speech and padded batches from Python, in Restride and its peers by turns.

PYTHONPATH=build/python python tools/bench/language.py [generation] [state] [memory] [speech] [padding]

It needs the packages of tools/bench/requirements-language.txt.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import generators
import language_exports as exports
import real_inputs as inputs
import restride
from engines import Array, import_onnxruntime, import_openvino
from generators import Generator
from measure import in_turn
from real_sources import from_hub

TOKENS_TIMED = 48
PROMPT_LENGTHS = (32, 1024)
TEXT_LENGTHS = (9, 14, 17, 21, 26, 33, 47, 96)
SETTLING_SECONDS = 0.25  # the peers' workers spin for a while after a run

# A trial gives its speeds by name.
Trial = Callable[[], dict[str, float]]


@dataclass(frozen=True)
class Bench:
    cache: Path
    threads: int
    rounds: int

    def ours(self, path: Path, **options: Any) -> Any:
        return restride.InferenceSession(path, threads=self.threads, **options)

    def onnxruntime(self, path: Path) -> Any:
        api = import_onnxruntime()
        options = api.SessionOptions()
        options.intra_op_num_threads = self.threads
        return api.InferenceSession(path, options)

    def compare(self, title: str, trials: Mapping[str, Trial], pairs: list[tuple[str, str]]) -> None:
        """Prints the median speeds, and for each pair the median of the rounds' ratios."""
        speeds: dict[str, list[dict[str, float]]] = {label: [] for label in trials}
        for round_index in range(-1, self.rounds):
            for label in in_turn(list(trials), round_index):
                time.sleep(SETTLING_SECONDS)
                measured = trials[label]()
                speeds[label] += [measured] if round_index >= 0 else []
        columns = list(measured)
        print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for label, rounds in speeds.items():
            print(f"| {label} |", *(f"{statistics.median(one[name] for one in rounds):.1f} |" for name in columns))
        for ours, theirs in pairs:
            both = list(zip(speeds[ours], speeds[theirs], strict=True))
            ratios = (statistics.median(a[name] / b[name] for a, b in both) for name in columns)
            print(f"| {ours} against {theirs} |", *(f"{ratio:.2f}x |" for ratio in ratios), flush=True)


def prose(repository: str, count: int) -> list[int]:
    tokenizer, ids = inputs.tokenizer(repository), list[int]()
    for sentence in inputs.sentences():
        ids += tokenizer.encode(" " + sentence, add_special_tokens=False).ids
        if len(ids) >= count:
            break
    return ids[:count]


def greedy(generator: Generator, prompt: list[int], count: int) -> list[int]:
    generator.reset()
    tokens = [generator.next_token(prompt)]
    while len(tokens) < count:
        tokens.append(generator.next_token(tokens[-1:]))
    return tokens


def tokens_per_second(generator: Generator, text: list[int]) -> dict[str, float]:
    """Every engine chooses a token, but all go on with the same text."""
    speeds = {}
    for length in PROMPT_LENGTHS:
        generator.reset()
        start = time.perf_counter()
        generator.next_token(text[:length])
        middle = time.perf_counter()
        for token in text[length : length + TOKENS_TIMED]:
            generator.next_token([token])
        speeds[f"generating after {length}"] = TOKENS_TIMED / (time.perf_counter() - middle)
    return speeds | {f"a prompt of {length}": length / (middle - start)}


def compare_generators(bench: Bench, title: str, ways: dict[str, Generator], pairs: list[tuple[str, str]]) -> None:
    text = prose(exports.SMOLLM, max(PROMPT_LENGTHS) + TOKENS_TIMED)
    bench.compare(title, {label: partial(tokens_per_second, one, text) for label, one in ways.items()}, pairs)
    for label, one in ways.items():
        print(f"{label}: {inputs.tokenizer(exports.SMOLLM).decode(greedy(one, text[:32], 16))!r}")


def our_generators(bench: Bench) -> dict[str, Generator]:
    path = exports.genai_int4(bench.cache) / "model.onnx"
    return {
        "plain run": generators.FedBack(bench.ours(path)),
        "strided outputs": generators.FedBack(bench.ours(path, strided_outputs=True)),
        "bound buffer": generators.BoundBuffer(restride, bench.ours(path)),
    }


def generation(bench: Bench) -> None:
    folder = exports.genai_int4(bench.cache)
    peers = {
        "onnxruntime": generators.FedBack(bench.onnxruntime(folder / "model.onnx")),
        "onnxruntime-genai": generators.GenAi(folder, bench.threads),
        "llama.cpp": generators.LlamaCpp(exports.gguf_q4(bench.cache), bench.threads),
    }
    pairs = [(ours, peer) for ours in ("strided outputs", "bound buffer") for peer in list(peers)[1:]]
    compare_generators(bench, "Tokens a second", our_generators(bench) | peers, [("plain run", "onnxruntime"), *pairs])


def state(bench: Bench) -> None:
    """Where the tokens are compared, OpenVINO is kept from narrowing its cache and its activations."""
    api, settings = import_openvino(), {"INFERENCE_NUM_THREADS": bench.threads, "INFERENCE_PRECISION_HINT": "f32"}
    path, prompt = exports.stateful_ir(bench.cache, "fp32"), prose(exports.SMOLLM, 32)
    exact = generators.OpenVinoStateful(api, path, settings | {"KV_CACHE_PRECISION": "f32"})
    if greedy(generators.Stateful(bench.ours(path)), prompt, 100) != greedy(exact, prompt, 100):
        raise SystemExit("the greedy tokens in float32 are not OpenVINO's")
    print("\n100 greedy tokens in float32 are OpenVINO's")
    path = exports.stateful_ir(bench.cache, "int4")
    both = {
        "Restride": generators.Stateful(bench.ours(path)),
        "OpenVINO": generators.OpenVinoStateful(api, path, settings),
    }
    compare_generators(bench, "4-bit IR, tokens a second", both, [("Restride", "OpenVINO")])


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def memory(bench: Bench) -> None:
    text, random = prose(exports.SMOLLM, 64), np.random.default_rng(0)
    print("\n| MB resident after generation | 10 | 50 | 100 |\n|---|--:|--:|--:|")
    for label, generator in our_generators(bench).items():
        sizes = []
        for _ in range(100):
            greedy(generator, text[: random.integers(56, 64)], 16)
            sizes.append(resident_megabytes())
        print(f"| {label} | {sizes[9]:.0f} | {sizes[49]:.0f} | {sizes[99]:.0f} |", flush=True)


def transcribe(encoder: Any, decoder: Any, config: dict[str, Any], features: Array) -> list[int]:
    """The loop of Optimum's ORTModelForSpeechSeq2Seq, on the merged decoder."""
    pasts = [value for value in decoder.get_inputs() if value.name.startswith("past_key_values")]
    feed = {value.name: np.zeros((1, value.shape[1], 0, value.shape[3]), np.float32) for value in pasts}
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in feed)]
    feed["encoder_hidden_states"] = encoder.run(None, {"input_features": features})[0]
    tokens = [config["decoder_start_token_id"], config["lang_to_id"]["<|en|>"], config["task_to_id"]["transcribe"]]
    tokens.append(config["no_timestamps_token_id"])
    seen, wants_positions = 0, any(value.name == "cache_position" for value in decoder.get_inputs())
    while tokens[-1] != config["eos_token_id"] and len(tokens) < config["max_length"]:
        feed |= {"input_ids": np.array([tokens[seen:]]), "use_cache_branch": np.array([seen > 0])}
        feed |= {"cache_position": np.arange(seen, len(tokens))} if wants_positions else {}
        logits, *presents = decoder.run(outputs, feed)
        feed |= {a.name: b for a, b in zip(pasts, presents, strict=True) if not seen or ".decoder." in a.name}
        seen = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens


def calls_per_second(call: Callable[[], object], count: int) -> dict[str, float]:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return {"calls a second": count / (time.perf_counter() - start)}


def speech(bench: Bench) -> None:
    folder, features = exports.whisper(bench.cache), inputs.spectrogram()
    config = json.loads((folder / "generation_config.json").read_text())
    files = folder / "encoder_model.onnx", folder / "decoder_model_merged.onnx"
    loaders: dict[str, Callable[[Path], Any]] = {"Restride": bench.ours, "onnxruntime": bench.onnxruntime}
    calls = {
        label: partial(transcribe, load(files[0]), load(files[1]), config, features) for label, load in loaders.items()
    }
    tokens = calls["Restride"]()
    if tokens != calls["onnxruntime"]():
        raise SystemExit("the text is not onnxruntime's")
    trials = {label: partial(calls_per_second, call, 2) for label, call in calls.items()}
    bench.compare("whisper-tiny", trials, [("Restride", "onnxruntime")])
    print(f"both, in {len(tokens)} tokens: {inputs.tokenizer(inputs.WHISPER).decode(tokens)!r}")


def padding(bench: Bench) -> None:
    path, ids = from_hub(inputs.MINILM, "onnx/model.onnx"), prose(inputs.MINILM, len(TEXT_LENGTHS) * max(TEXT_LENGTHS))
    mask = (np.arange(max(TEXT_LENGTHS)) < np.array(TEXT_LENGTHS)[:, None]).astype(np.int64)
    feed = {"input_ids": np.reshape(ids, mask.shape) * mask, "attention_mask": mask, "token_type_ids": 0 * mask}
    settings = {"INFERENCE_NUM_THREADS": bench.threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = import_openvino().Core().compile_model(path, "CPU", settings).create_infer_request()
    calls = {
        "Restride": partial(bench.ours(path).run, None, feed),
        "skip_padding": partial(bench.ours(path, skip_padding=True).run, None, feed),
        "onnxruntime": partial(bench.onnxruntime(path).run, None, feed),
        "OpenVINO": partial(request.infer, feed, share_inputs=True, share_outputs=True),
    }
    expected = calls["onnxruntime"]()[0] * mask[:, :, None]
    np.testing.assert_allclose(calls["skip_padding"]()[0], expected, atol=1e-4)
    pairs = [(ours, peer) for ours in list(calls)[:2] for peer in list(calls)[2:]]
    bench.compare("MiniLM", {label: partial(calls_per_second, call, 5) for label, call in calls.items()}, pairs)


def main() -> None:
    parts = {part.__name__: part for part in (generation, state, memory, speech, padding)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument(
        "--models", type=Path, default=Path(__file__).parents[2] / "build/models/language", metavar="DIR"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    for name in arguments.parts or parts:
        parts[name](Bench(arguments.models, arguments.threads, arguments.rounds))


if __name__ == "__main__":
    main()
