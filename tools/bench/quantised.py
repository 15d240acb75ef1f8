"""The networks in 8 bits, as onnxruntime's and NNCF's quantisers write them. Those are imported only when needed."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from engines import Array, import_onnxruntime, import_openvino

TUNED_ON = (
    *("alexnet", "googlenet", "resnet50", "mobilenet_v2", "resnet18"),
    *("shufflenet_v2", "densenet121", "efficientnet_b0", "yolo"),
)
NOT_TUNED_ON = ("mobilenet_v3_large", "squeezenet1_1", "regnet_y_800mf", "resnext50_32x4d", "inception_v3")
SIGNS = ("u8", "s8")


@dataclass(frozen=True)
class Quantised:
    original: str
    form: str  # the sign of quantize_static's activations, or "nncf"


def in_forms(originals: Iterable[str], forms: Iterable[str]) -> dict[str, Quantised]:
    return {f"{original}_{form}": Quantised(original, form) for original in originals for form in forms}


EIGHT_BIT = in_forms(TUNED_ON, SIGNS)
EIGHT_BIT_HELD_OUT = in_forms(NOT_TUNED_ON, SIGNS)
FROM_NNCF = in_forms(("resnet50", "mobilenet_v2"), ("nncf",))
ALL_EIGHT_BIT = EIGHT_BIT | EIGHT_BIT_HELD_OUT | FROM_NNCF


def quantize_static(source: Path, path: Path, calls: Iterable[dict[str, Array]], sign: str, **options: object) -> None:
    """QDQ with int8 weights per channel, unless the options say otherwise."""
    import_onnxruntime()
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        remaining = iter(calls)

        def get_next(self) -> dict[str, Array] | None:
            return next(self.remaining, None)

    activations = quantization.QuantType.QUInt8 if sign == "u8" else quantization.QuantType.QInt8
    quantization.quantize_static(
        source, path, Reader(), **{"per_channel": True, "activation_type": activations} | options
    )


def quantize_prepared(source: Path, path: Path, calls: Iterable[dict[str, Array]], sign: str) -> None:
    """After the preprocessing that onnxruntime's manual asks for."""
    import_onnxruntime()
    from onnxruntime.quantization import quant_pre_process

    quant_pre_process(source, path, skip_symbolic_shape=True)
    quantize_static(path, path, calls, sign)


def quantize_with_nncf(source: Path, path: Path, calls: list[dict[str, Array]]) -> None:
    openvino = import_openvino()
    import nncf

    nncf.set_log_level(logging.ERROR)
    model = nncf.quantize(openvino.convert_model(source), nncf.Dataset(calls), subset_size=len(calls))
    openvino.save_model(model, path)
