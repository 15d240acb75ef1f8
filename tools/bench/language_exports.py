"""SmolLM2 and whisper-tiny as the exporters that people use write them.

The exporters ask for versions of transformers that exclude each other, so each has its packages in a folder of its own.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from real_inputs import WHISPER
from real_sources import from_hub

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPORTERS = {
    "optimum-intel": "optimum==2.3.1 optimum-intel==2.4.0 transformers==5.15.1 huggingface_hub==1.33.0 httpx httpcore",
    "optimum-onnx": "optimum==2.1.0 optimum-onnx==0.1.0 transformers==4.57.6 huggingface_hub==0.36.2 requests urllib3",
}
SHARED_PACKAGES = "tokenizers==0.22.2 charset_normalizer"

# Hidden, the telemetry package sends nothing. The exporters still trace, which PyTorch no longer offers by that name.
OPTIMUM_CLI = """
import sys, torch
sys.modules["openvino_telemetry"] = None
for name in "trace", "freeze", "script":
    setattr(torch.jit, name, getattr(sys.modules[f"torch.jit._{name}"], name))
from optimum.commands.optimum_cli import main
main()
"""


def made_once(folder: Path, write: Callable[[Path], object]) -> Path:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            write(Path(scratch) / folder.name)
            (Path(scratch) / folder.name).rename(folder)
    return folder


def run_python(*arguments: str | Path, packages: Path | None = None) -> None:
    environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}
    if packages:
        environment["PYTHONPATH"] = str(packages)
    subprocess.run([sys.executable, *arguments], env=environment, stdout=sys.stderr, check=True)


def optimum(cache: Path, exporter: str, *arguments: str | Path) -> None:
    wanted = f"{EXPORTERS[exporter]} {SHARED_PACKAGES}".split()
    install = ("-m", "pip", "install", "--quiet", "--no-deps", *wanted, "--target")
    packages = made_once(cache / exporter, lambda to: run_python(*install, to))
    run_python("-c", OPTIMUM_CLI, "export", *arguments, packages=packages)


def genai_int4(cache: Path) -> Path:
    builder = ("-m", "onnxruntime_genai.models.builder", "-m", SMOLLM, "-p", "int4", "-e", "cpu", "-c", cache / "hub")
    return made_once(
        cache / "genai_int4", lambda to: run_python(*builder, "-o", to, "--extra_options", "hf_token=false")
    )


def stateful_ir(cache: Path, weights: str) -> Path:
    """The weights are "fp32" or "int4". The model's width is no multiple of the default group size."""
    options = ["--task", "text-generation-with-past", "--disable-convert-tokenizer", "--weight-format", weights]
    options += ["--group-size", "64"] if weights == "int4" else []
    folder = made_once(
        cache / f"ov_{weights}", lambda to: optimum(cache, "optimum-intel", "openvino", "-m", SMOLLM, *options, to)
    )
    return folder / "openvino_model.xml"


def whisper(cache: Path) -> Path:
    return made_once(cache / "whisper", lambda to: optimum(cache, "optimum-onnx", "onnx", "-m", WHISPER, to))


GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "post_attention_layernorm": "ffn_norm",
    "input_layernorm": "attn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def write_gguf(folder: Path) -> None:
    """Every matrix is Q4_0, the vocabulary's too, which is the least that llama.cpp can be given to read."""
    import json

    import gguf
    import safetensors.torch

    config = json.loads(from_hub(SMOLLM, "config.json").read_text())
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    folder.mkdir()
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("no_vocab")
    for source, tensor in safetensors.torch.load_file(from_hub(SMOLLM, "model.safetensors")).items():
        name, array = source, tensor.float().numpy()
        for theirs, ours in GGUF_NAMES.items():
            name = name.replace(theirs, ours)
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
            array = array.reshape(count, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        kind = gguf.GGMLQuantizationType.Q4_0 if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_q4(cache: Path) -> Path:
    return made_once(cache / "gguf_q4", write_gguf) / "model.gguf"
