"""Exports the real models that are published only for PyTorch, and quantises some with ONNX Runtime's tools."""

import warnings
from pathlib import Path
from typing import Any

from engines import Array
from networks import randomise
from quantised import quantize_static
from real_inputs import GPT2, WHISPER
from sequences import Call

GPT2_CACHES = [f"{layer}.{kind}" for layer in range(6) for kind in ("key", "value")]
GPT2_EMPTY_CACHE = (1, 12, 0, 64)


def trace(module: Any, forward: Any, inputs: dict[str, Any], outputs: list[str], path: Path, **options: Any) -> None:
    """Exports forward(module, *inputs)."""
    import torch

    class Wrapper(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *arguments: Any) -> Any:
            return forward(self.model, *arguments)

    options |= {"input_names": list(inputs), "output_names": outputs, "opset_version": 17, "dynamo": False}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(Wrapper().eval(), tuple(inputs.values()), str(path), **options)


def distilgpt2(path: Path) -> None:
    """One graph takes the prompt, with empty caches, and each later token."""
    import torch
    import transformers

    def forward(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer][:, :, :1], past[2 * layer + 1][:, :, :1], layer)
            cache.layers[layer].keys, cache.layers[layer].values = past[2 * layer : 2 * layer + 2]
        logits = model(ids, past_key_values=cache, attention_mask=mask, position_ids=positions, use_cache=True).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    inputs = {
        "input_ids": torch.tensor([[5, 6, 7]]),
        "attention_mask": torch.ones(1, 7, dtype=torch.int64),
        "position_ids": torch.tensor([[4, 5, 6]]),
    } | {f"past_key_values.{name}": torch.zeros(1, 12, 4, 64) for name in GPT2_CACHES}
    axes = {name: {0: "batch", 1: "length"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    for name in GPT2_CACHES:
        axes |= {f"past_key_values.{name}": {0: "batch", 2: "past"}, f"present.{name}": {0: "batch", 2: "total"}}
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2, attn_implementation="eager")
    trace(model, forward, inputs, ["logits", *(f"present.{name}" for name in GPT2_CACHES)], path, dynamic_axes=axes)


def whisper_encoder(path: Path) -> None:
    import torch
    import transformers

    encoder = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    inputs = {"input_features": torch.zeros(1, 80, 3000)}
    trace(encoder, lambda model, features: model(features).last_hidden_state, inputs, ["last_hidden_state"], path)


def detr(path: Path) -> None:
    import torch
    import transformers

    def forward(model: Any, pixels: Any) -> Any:
        found = model(pixels)
        return found.logits, found.pred_boxes

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    inputs, axes = {"pixel_values": torch.zeros(1, 3, 256, 320)}, {"pixel_values": {2: "height", 3: "width"}}
    trace(model, forward, inputs, ["logits", "pred_boxes"], path, dynamic_axes=axes)


def ssdlite(path: Path, images: list[Array]) -> None:
    """The weights are seeded. As in a trained detector the background mostly wins, and other scores are far apart."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    batch = torch.cat([torch.from_numpy(image) for image in images])
    layers = torch.nn.ModuleList([model.backbone, model.head])
    layers.forward = lambda pixels: model.head(list(model.backbone(pixels).values()))
    randomise(layers, torch.cat([batch, batch.flip(2), batch.flip(3), 1 - batch]) * 2 - 1)
    with torch.no_grad():
        for block in model.head.classification_head.module_list:
            block[-1].weight *= 2
            block[-1].bias.view(-1, 91)[:, 0] = 10
    names = ["boxes", "scores", "labels"]
    axes = {name: {0: "detections"} for name in names}

    def forward(detector: Any, pixels: Any) -> Any:
        found = detector([pixels[0]])[0]
        return tuple(found[name] for name in names)

    trace(model, forward, {"images": batch[:1]}, names, path, dynamic_axes=axes)


def bidirectional_lstm(path: Path) -> None:
    """The weights are seeded."""
    import torch

    torch.manual_seed(0)
    model, axes = torch.nn.LSTM(384, 256, num_layers=2, bidirectional=True), {"x": {0: "time"}, "y": {0: "time"}}
    trace(model, lambda lstm, x: lstm(x), {"x": torch.zeros(5, 1, 384)}, ["y", "h", "c"], path, dynamic_axes=axes)


def resnet18_dynamo(path: Path) -> None:
    import timm
    import torch

    model, sample = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), torch.zeros(1, 3, 224, 224)
    torch.onnx.export(model, (sample,), str(path), input_names=["x"], dynamo=True, external_data=True, verbose=False)


def pretrained_resnet50() -> Any:
    import timm

    return timm.create_model("resnet50.a1_in1k", pretrained=True).eval()


def resnet50(path: Path) -> None:
    import torch

    trace(pretrained_resnet50(), lambda network, x: network(x), {"x": torch.zeros(1, 3, 224, 224)}, ["logits"], path)


def resnet50_qdq(path: Path, calls: list[Call]) -> None:
    exact = path.with_name("float32.onnx")
    resnet50(exact)
    # Without VNNI, ONNX Runtime's sums of two products saturate unless the weights keep to 7 bits.
    quantize_static(exact, path, calls, "u8", reduce_range=True)
    exact.unlink()


def four_bit_weights(source: Path, path: Path) -> None:
    """The quantiser takes only MatMul, so each Gemm is first split into a MatMul and an Add."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model, nodes = onnx.load(source), []
    for node in model.graph.node:
        if node.op_type == "Gemm":
            product = f"{node.output[0]}_product"
            nodes.append(onnx.helper.make_node("MatMul", node.input[:2], [product], node.name))
            nodes.append(onnx.helper.make_node("Add", [product, node.input[2]], node.output, f"{node.name}_bias"))
        else:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    quantiser = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantiser.process()
    onnx.save(quantiser.model.model, path)
