"""Text, speech, pictures and files, prepared as each model's own package prepares them."""

import json
import re
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from engines import Array, open_oracle
from real_sources import from_hub, from_wheel
from sequences import Call

MINILM, GPT2, WHISPER = "Xenova/all-MiniLM-L6-v2", "distilbert/distilgpt2", "openai/whisper-tiny"
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
SPEECH_RATE, VOICE_RATE = 16000, 22050
PHOTOGRAPHS = ("astronaut.png", "coffee.png", "chelsea.png", "motorcycle_left.png")
PROMPT = "The old lighthouse keeper climbed the stairs one last time, and"
SPOKEN = (
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.",  # noqa: RUF001
    "ðə tɹˈeɪn lˈiːvz æt sˈɛvən, ænd wiː wɪl biː hˈoʊm bᵻfˌoːɹ ðə ɹˈeɪn bɪɡˈɪnz.",  # noqa: RUF001
    "θˈæŋk juː vˈɛɹi mˈʌtʃ.",  # noqa: RUF001
)


def sentences() -> Iterator[str]:
    """Prose from the language reference that comes with Python."""
    from pydoc_data.topics import topics

    text = " ".join(" ".join(topics[name] for name in sorted(topics)).split())
    return (found[0] for found in re.finditer(r"(?<=\. )[A-Z][A-Za-z ,;-]{15,}\.", text))


def tokenizer(repository: str) -> Any:
    from tokenizers import Tokenizer

    loaded = Tokenizer.from_file(str(from_hub(repository, "tokenizer.json")))
    loaded.no_padding()
    return loaded


def sentence_batches(count: int) -> list[Call]:
    """One to three sentences, padded to the longest. No two calls have the same shape."""
    encoder, source = tokenizer(MINILM), sentences()
    encoder.enable_padding()
    calls: dict[tuple[int, ...], Call] = {}
    for size in cycle((1, 2, 3)):
        batch = encoder.encode_batch(list(islice(source, size)))
        if len(calls) == count or not batch:
            break
        ids = np.array([each.ids for each in batch], np.int64)
        mask = np.array([each.attention_mask for each in batch], np.int64)
        calls.setdefault(ids.shape, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    return list(calls.values())


def embedded_sentences(count: int) -> list[Array]:
    """MiniLM's vectors for the tokens of passages, time first."""
    encoder, source, model = tokenizer(MINILM), sentences(), open_oracle(from_hub(MINILM, "onnx/model.onnx"))
    vectors = []
    for _ in range(count):
        ids = np.array([encoder.encode(" ".join(islice(source, 3))).ids], np.int64)
        call = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors.append(model.run(None, call)[0].swapaxes(0, 1))
    return vectors


def utterances() -> list[Call]:
    """Both scales of noise are zero, so that the voice is a function of the text."""
    numbers = json.loads(from_hub(VOICE[0], VOICE[1] + ".json").read_text(encoding="utf-8"))["phoneme_id_map"]
    calls: list[Call] = []
    for phonemes in SPOKEN:
        ids = np.array([[numbers[symbol][0] for symbol in "_".join(f"^{phonemes}$")]], np.int64)
        calls.append({"input": ids, "input_lengths": np.array([ids.size]), "scales": np.array([0, 1, 0], np.float32)})
    return calls


def speech() -> Array:
    """The voice's utterances with pauses between them, at SPEECH_RATE."""
    voice, pause = open_oracle(from_hub(*VOICE)), np.zeros(VOICE_RATE // 2, np.float32)
    wave = np.concatenate([part for call in utterances() for part in (pause, voice.run(None, call)[0].flat)])
    samples = wave.size * SPEECH_RATE // VOICE_RATE
    return np.asarray(np.fft.irfft(np.fft.rfft(wave), samples) * samples / wave.size, np.float32)


def speech_chunks() -> list[Call]:
    """Each has 512 new samples after the last 64 of the one before."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(speech(), (64, 0)), 576)[::512]
    calls: list[Call] = [{"input": window[None], "sr": np.array(SPEECH_RATE)} for window in windows]
    calls[0]["state"] = np.zeros((2, 1, 128), np.float32)
    return calls


def spectrogram() -> Array:
    from transformers import WhisperFeatureExtractor

    extract = WhisperFeatureExtractor.from_pretrained(WHISPER)
    return np.asarray(extract(speech(), sampling_rate=SPEECH_RATE).input_features, np.float32)


def planes(image: Any, size: tuple[int, int]) -> Array:
    """A batch of one, from 0 to 1. The size is a width and a height."""
    pixels: Array = np.asarray(image.convert("RGB").resize(size), np.float32) / np.float32(255)
    return pixels.transpose(2, 0, 1)[None]


def picture(folder: Path, name: str, size: tuple[int, int]) -> Array:
    from PIL import Image

    with Image.open(from_wheel(folder, "scikit-image", f"skimage/data/{name}")) as image:
        return planes(image, size)


def photographs(folder: Path, size: tuple[int, int]) -> list[Array]:
    return [picture(folder, name, size) for name in PHOTOGRAPHS]


def imagenet_photographs(folder: Path, size: tuple[int, int]) -> list[Array]:
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
    return [(image - mean) / deviation for image in photographs(folder, size)]


def scanned_page(folder: Path) -> Array:
    """The detector's package scales the shorter side to 736."""
    return np.asarray(2 * picture(folder, "page.png", (1472, 736)) - 1)


def text_lines(count: int) -> list[Array]:
    """Rendered 48 high, each as wide as its words."""
    from PIL import Image, ImageDraw, ImageFont

    font, lines = ImageFont.load_default(34), []
    for index, sentence in enumerate(islice(sentences(), count)):
        words = " ".join(sentence.split()[: 3 + index])
        image = Image.new("RGB", (max(320, int(font.getlength(words)) + 16), 48), "white")
        ImageDraw.Draw(image).text((8, 3), words, "black", font)
        lines.append(2 * planes(image, image.size) - 1)
    return lines


def file_ends(path: Path) -> Array:
    """What magika sees of a file: its first and last 1,024 bytes, without outer white space, padded with 256."""
    content, ends = np.frombuffer(path.read_bytes().strip(), np.uint8), np.full((1, 2048), 256, np.int32)
    length = min(content.size, 1024)
    ends[0, :length], ends[0, 2048 - length :] = content[:length], content[content.size - length :]
    return ends


def assorted_files(folder: Path) -> list[Array]:
    names = [
        ("scikit-image", "skimage/data/coffee.png"),
        ("scikit-image", "skimage/data/rocket.jpg"),
        ("magika", "magika/magika.py"),
        ("magika", "magika/models/standard_v3_3/config.min.json"),
        ("magika", "magika/models/standard_v3_3/model.onnx"),
        ("rapidocr", "rapidocr/config.yaml"),
    ]
    return [file_ends(from_wheel(folder, *name)) for name in names]
