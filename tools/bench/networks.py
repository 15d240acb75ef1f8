"""Networks from torchvision, timm and transformers, which are imported only when one is exported.

Weights are seeded and random. BatchNorm's statistics come from a forward pass, so that activations keep their scale
through deep networks.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXPORTERS = ("torch", "torchvision", "timm", "transformers")


@dataclass(frozen=True)
class Network:
    build: Callable[[], Any]
    sample_shape: tuple[int, ...] = (3, 224, 224)
    takes_tokens: bool = False


def from_torchvision(name: str, size: int = 224, **options: Any) -> Network:
    def build() -> Any:
        import torchvision

        return torchvision.models.get_model(name, **options)

    return Network(build, (3, size, size))


def from_timm(name: str) -> Network:
    def build() -> Any:
        import timm

        return timm.create_model(name)

    return Network(build)


def detector() -> Any:
    from detector import Detector

    return Detector()


def bert(layers: int, width: int, heads: int, length: int) -> Network:
    def build() -> Any:
        import torch
        import transformers

        class Encoder(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                config = transformers.BertConfig(
                    vocab_size=8000,
                    hidden_size=width,
                    num_hidden_layers=layers,
                    num_attention_heads=heads,
                    intermediate_size=4 * width,
                    attn_implementation="eager",
                )
                self.m = transformers.BertModel(config)

            def forward(self, x: Any) -> Any:
                return self.m(input_ids=x).last_hidden_state

        return Encoder()

    return Network(build, (length,), takes_tokens=True)


def randomise(module: Any, samples: Any) -> None:
    """The samples are a batch, or the shape of one sample to draw at random."""
    import torch

    for part in module.modules():
        if isinstance(part, torch.nn.modules.conv._ConvNd):
            torch.nn.init.kaiming_normal_(part.weight)
        elif isinstance(part, torch.nn.Linear) and not part.weight.any():
            torch.nn.init.normal_(part.weight, std=0.02)
    module.eval()
    norms = [part for part in module.modules() if isinstance(part, torch.nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
        torch.nn.init.uniform_(norm.weight, 0.3, 0.7)
        torch.nn.init.uniform_(norm.bias, -0.2, 0.4)
    if norms:
        with torch.no_grad():
            module(torch.randn((4, *samples)) if isinstance(samples, tuple) else samples)


def export_module(module: Any, sample: Any, path: Path) -> None:
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module.eval(), (sample,), str(path), input_names=["x"], opset_version=17, dynamo=False)


def export(network: Network, batch: int, path: Path) -> None:
    import torch

    torch.manual_seed(0)
    module = network.build()
    # One sample is drawn at any batch size, so that the weights are the same at all.
    shape = (1, *network.sample_shape)
    sample = torch.randint(0, 1000, shape) if network.takes_tokens else torch.randn(shape)
    randomise(module, network.sample_shape)
    export_module(module, torch.cat([sample] * batch), path)


NETWORKS = {
    "alexnet": from_torchvision("alexnet"),
    "googlenet": from_torchvision("googlenet", aux_logits=False, init_weights=False),
    "resnet50": from_torchvision("resnet50"),
    "mobilenet_v2": from_torchvision("mobilenet_v2"),
    "resnet18": from_torchvision("resnet18"),
    "shufflenet_v2": from_torchvision("shufflenet_v2_x1_0"),
    "densenet121": from_torchvision("densenet121"),
    "efficientnet_b0": from_torchvision("efficientnet_b0"),
    "yolo": Network(detector, (3, 640, 640)),
    "minilm_128": bert(layers=6, width=384, heads=12, length=128),
    "vit_small": from_timm("vit_small_patch16_224"),
}

# Families that no kernel or cost is tuned on. They show whether the speed carries over.
HELD_OUT = {
    "mobilenet_v3_large": from_torchvision("mobilenet_v3_large"),
    "squeezenet1_1": from_torchvision("squeezenet1_1"),
    "regnet_y_800mf": from_torchvision("regnet_y_800mf"),
    "resnext50_32x4d": from_torchvision("resnext50_32x4d"),
    "convnext_tiny": from_torchvision("convnext_tiny", layer_scale=0.5),
    "vgg11": from_torchvision("vgg11"),
    "inception_v3": from_torchvision("inception_v3", 299, aux_logits=False, init_weights=False),
    "fcn_resnet50": from_torchvision("fcn_resnet50", weights_backbone=None),
}
