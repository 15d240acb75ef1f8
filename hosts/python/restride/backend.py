"""Restride as an onnx.backend. It needs the onnx package. Both the module and its class Backend serve as one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from restride._bridge import quoted
from restride._source import ModelLike
from restride.errors import InvalidArgument, InvalidGraph, Unsupported
from restride.options import Options
from restride.session import InferenceSession


def _by_name(inputs: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) > len(names):
        raise InvalidArgument(f"{len(values)} inputs are given, but the model expects {quoted(names)}")
    return dict(zip(names, values, strict=False))


def _value_info(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(value[0].dtype), None)
    array = np.asarray(value)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._input_names = [value.name for value in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [value.name for value in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order, or one array. The outputs are found by position or by name."""
        return self._outputs(*self.session.run(None, _by_name(inputs, self._input_names)))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except (Unsupported, InvalidGraph):
            return False
        return True

    @classmethod
    def prepare(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Keywords that are not Restride's options are left out, since ONNX's test runner passes its own."""
        if not cls.supports_device(device):
            raise Unsupported(f'the device is "{device}", but Restride runs only on "CPU"')
        options = {name: value for name, value in kwargs.items() if name in Options.__annotations__}
        return BackendRep(InferenceSession(model, **options))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        feed = _by_name(inputs, [name for name in node.input if name])
        graph = helper.make_graph(
            [node],
            node.name or node.op_type,
            [_value_info(name, value) for name, value in feed.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opsets = [helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))]
        if node.domain not in ("", "ai.onnx"):
            opsets.append(helper.make_opsetid(node.domain, 1))
        return cls.prepare(helper.make_model(graph, opset_imports=opsets), device, **kwargs).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
