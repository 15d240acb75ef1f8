"""IR that the real OpenVINO wrote, against OpenVINO in float32, or against NumPy where its CPU plugin is no oracle."""

import itertools
from collections import Counter

import numpy as np
import onnxruntime
import openvino as ov
import pytest
from huggingface_hub import hf_hub_download
from openvino import opset1, opset8, opset14
from openvino import opset15 as op
from openvino.utils.node_factory import NodeFactory

from agreement import disagreement, rounded_outputs
from engines import OPENVINO_EXACT
from networks import NETWORKS
from operator_graphs import OPERATOR_GRAPHS
from workloads import random_inputs, read_graph

IMAGE = (2, 4, 5, 7)


def reals(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def layer(kind, *inputs, opset=15, **attributes):
    """Python's numbers and lists become int64 or float32 constants."""
    nodes = []
    for each in inputs:
        if not isinstance(each, ov.Node | ov.Output):
            array = np.asarray(each, np.int64 if isinstance(each, list) and not each else None)
            each = op.constant(array.astype(np.float32) if array.dtype == np.float64 else array)
        nodes.append(each)
    return NodeFactory(f"opset{opset}").create(kind, nodes, attributes)


def case(kind, *constants, shape=IMAGE, **attributes):
    return shape, lambda x: layer(kind, x, *constants, **attributes)


def cases():
    for kind in ["Ceiling", "Erf", "HSwish", "HSigmoid", "Mish", "SoftSign", "SoftPlus", "Swish", "Tan", "IsFinite"]:
        yield kind, case(kind)
    for kind in ["Subtract", "Maximum", "Minimum", "FloorMod", "Mod", "NotEqual", "LessEqual", "SquaredDifference"]:
        yield kind, case(kind, reals(7))
    for kind, axes in itertools.product(["Mean", "Max", "Prod", "L1", "L2"], [[1, -1], 2]):
        yield f"Reduce{kind}{axes}", case(f"Reduce{kind}", axes, keep_dims=False)
    yield "reduce_nothing", case("ReduceSum", [], keep_dims=False)
    yield "reciprocal", case("Power", -1.0)
    yield "selu", case("Selu", [1.5], [0.5])
    yield "hard_sigmoid", case("HardSigmoid", 0.3, 0.4)
    yield "gelu", case("Gelu", approximation_mode="TANH")
    yield "prelu_per_channel", case("PRelu", reals(4), shape=(2, 4, 4))
    yield "prelu_as_numpy", case("PRelu", reals(7))
    yield "fake_quantize", case("FakeQuantize", -1.0, 1.0, 0.0, 4.0, levels=9)
    yield "round_away", (IMAGE, lambda x: op.round(layer("Add", op.floor(x), 0.5), "half_away_from_zero"))

    window = {"strides": [2, 2], "pads_begin": [1, 0], "pads_end": [1, 1]}
    for mode in ["explicit", "valid", "same_upper", "same_lower"]:
        conv = {**window, "dilations": [1, 1], "auto_pad": mode}
        yield f"conv_{mode}", case("GroupConvolution", reals(2, 3, 2, 2, 3), **conv)
        yield f"deconv_{mode}", case("GroupConvolutionBackpropData", reals(2, 2, 3, 3, 3), **conv)
    for mode in ["same_upper", "same_lower"]:
        conv = {**window, "dilations": [1, 1], "auto_pad": mode}
        yield f"deconv_to_shape_{mode}", case("ConvolutionBackpropData", reals(4, 3, 3, 3), [10, 14], **conv)
    for rounding, excludes in itertools.product(["floor", "ceil", "ceil_torch"], [True, False]):
        pool = {**window, "kernel": [4, 3], "rounding_type": rounding, "auto_pad": "explicit"}
        yield f"average_{rounding}_{excludes}", case("AvgPool", **pool, **{"exclude-pad": excludes})
    for axis in [0, 2]:
        pool = {**window, "kernel": [3, 3], "dilations": [1, 1], "rounding_type": "floor", "auto_pad": "explicit"}
        yield f"max_indices_{axis}", case("MaxPool", **pool, axis=axis, index_element_type="i32")
    yield "adaptive", case("AdaptiveAvgPool", [3, 7])

    yield "matmul", case("MatMul", reals(3, 5), transpose_a=True, transpose_b=True)
    for name, mask in [("bool", reals(5, 5) > -1), ("float", reals(2, 1, 1, 5))]:
        yield (
            f"attention_{name}",
            (IMAGE, lambda x, mask=mask: op.scaled_dot_product_attention(x, x, x, op.constant(mask))),
        )
    yield "attention_causal", (IMAGE, lambda x: op.scaled_dot_product_attention(x, x, x, causal=True))
    for equation in ["bhid,hjd->bjhi", "...d,xyd->y...", "abcd,bed"]:
        yield f"einsum_{equation}", case("Einsum", reals(4, 3, 7), equation=equation)
    for axes, mode in itertools.product([[-1], [2, 3]], ["inside_sqrt", "outside_sqrt"]):
        yield f"mvn_{axes}_{mode}", case("MVN", axes, eps=0.1, normalize_variance=True, eps_mode=mode)
    yield "group_norm", case("GroupNormalization", reals(4), -reals(4), num_groups=2, epsilon=0.1)
    yield "batch_norm", case("BatchNormInference", reals(4), -reals(4), reals(4), reals(4) ** 2, epsilon=0.1)
    yield "normalize", case("NormalizeL2", [1], eps=2.0, eps_mode="max")
    for axes, size in [([1], 3), ([1], 4), ([2, 3], 3)]:
        yield f"lrn_{axes}_{size}", case("LRN", axes, alpha=0.5, beta=0.75, bias=1.0, size=size)
    for mode in ["nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"]:
        resize = {"mode": mode, "shape_calculation_mode": "sizes", "nearest_mode": "simple", "cube_coeff": -0.5}
        yield f"resize_{mode}", case("Interpolate", [9, 4], [2, 3], **resize)
    yield "resize_4", case("Interpolate", [1], [2.0], [3], opset=4, mode="linear_onnx", shape_calculation_mode="scales")

    yield "squeeze_leaves_others", case("Squeeze", [0, 1], shape=(1, 3, 1), opset=1)
    yield "reshape", case("Reshape", [0, -1], special_zero=True)
    yield "broadcast", case("Broadcast", [3, 2, 4], [0, 2], shape=(3, 4), mode="explicit")
    yield "tile", case("Tile", [2, 1])
    yield "split", case("Split", 1, num_splits=2)
    yield "split_with_rest", case("VariadicSplit", -1, [2, -1, 1])
    yield "slice", case("Slice", [-1, 1], [0, 9], [-2, 1], [3, 1])
    masks = {"begin_mask": [0, 0, 0, 1], "end_mask": [0, 0, 0, 1], "new_axis_mask": [0, 1, 0, 0]}
    masks["shrink_axis_mask"] = [1, 0, 0, 0]
    bounds = [-1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, -2]
    yield "strided_slice", case("StridedSlice", *bounds, **masks, ellipsis_mask=[0, 0, 1, 0])
    for mode in ["constant", "edge", "reflect", "symmetric"]:
        yield f"pad_{mode}", case("Pad", [0, 0, 2, 1], [0, 1, 0, 3], pad_mode=mode)
    for kind, mode in itertools.product(["DepthToSpace", "SpaceToDepth"], ["blocks_first", "depth_first"]):
        yield f"{kind}_{mode}", case(kind, shape=(2, 8, 4, 6), block_size=2, mode=mode)
    yield "shuffle", case("ShuffleChannels", shape=(2, 6, 3, 3), axis=1, group=2)
    yield "roll", case("Roll", [2, -9], [2, 3])
    yield "gather_outside", case("Gather", [-1, 9, 0], 2, batch_dims=0)
    yield "gather_batches", case("Gather", [[-1, 9, 0], [1, 2, 3]], 2, batch_dims=1)
    yield "gather_nd", case("GatherND", [[1], [3]], batch_dims=1)
    yield "scatter_nd", case("ScatterNDUpdate", [[1, 2], [0, 3]], reals(2, 5, 7), reduction="sub")
    yield "scatter_slices", case("ScatterUpdate", [3, 0], reals(2, 4, 2, 7), 2)
    for reduction, counts_data in itertools.product(["sum", "max", "mean"], [True, False]):
        scatter = {"shape": (2, 4), "reduction": reduction, "use_init_val": counts_data}
        yield (
            f"scatter_{reduction}_{counts_data}",
            case("ScatterElementsUpdate", [[1, 1, 3]], reals(1, 3), 1, **scatter),
        )
    for order in ["value", "index"]:
        yield f"top_by_{order}", case("TopK", 3, axis=2, mode="min", sort=order, index_element_type="i32")
    yield "cumsum", case("CumSum", 1, exclusive=True, reverse=True)
    yield "one_hot", ((9,), lambda x: layer("OneHot", op.convert(x + x, "i32"), 3, 5.0, 1.0, axis=0))


CASES = dict(cases())


def save(folder, shape, make, dynamic=False):
    x = op.parameter([-1] * len(shape) if dynamic else list(shape), np.float32, name="x")
    ov.save_model(ov.Model(make(x).outputs(), [x]), folder / "model.xml", compress_to_fp16=False)
    return folder / "model.xml"


def run_in_openvino(path, inputs):
    model = ov.Core().compile_model(path, "CPU", OPENVINO_EXACT)
    return list(model(inputs).values())


@pytest.mark.parametrize("name", CASES)
def test_layer_means_what_it_does_in_openvino(infer, tmp_path, name):
    shape, make = CASES[name]
    inputs = {"x": reals(*shape)}
    expected = run_in_openvino(save(tmp_path, shape, make), [inputs["x"]])
    assert disagreement(infer(tmp_path / "model.xml", inputs), expected, set()) is None
    if name not in ("adaptive", "squeeze_leaves_others"):  # These depend on known dims.
        assert disagreement(infer(save(tmp_path, shape, make, dynamic=True), inputs), expected, set()) is None


def test_integer_division_floors(infer, tmp_path):
    path = save(tmp_path, (4,), lambda x: layer("Divide", op.convert(x, "i64"), [2, 2, -2, -2], m_pythondiv=True))
    assert infer(path, {"x": np.float32([7, -7, 7, -8])})[0].tolist() == [3, -4, -4, 4]


@pytest.mark.parametrize(("opset", "rounding", "count"), [(opset8, "ceil", 3), (opset14, "ceil_torch", 2)])
def test_only_ceil_keeps_a_window_in_the_padding(infer, tmp_path, opset, rounding, count):
    path = save(tmp_path, (1, 1, 3), lambda x: opset.max_pool(x, [2], [1], [1], [1], [2], rounding))
    assert infer(path, {"x": np.float32([[[1, 2, 3]]])})[0].ravel().tolist() == [1, 3, np.finfo(np.float32).min][:count]


def test_an_input_is_found_under_each_name(infer, tmp_path):
    x = opset1.parameter([-1], np.float32, name="größe")
    x.output(0).get_tensor().set_names({"17", "a,b&c", "größe"})
    ov.save_model(ov.Model([op.negative(x)], [x]), tmp_path / "model.xml")
    for name in ["17", "a,b&c", "größe"]:
        assert infer(tmp_path / "model.xml", {name: np.float32([2])}, "--shape", f"{name}=1")[0] == -2


def check_both_precisions(infer, folder, model, inputs, expected, rounded=frozenset()):
    ov.save_model(model, folder / "full.xml", compress_to_fp16=False)
    ov.save_model(model, folder / "half.xml")
    assert disagreement(infer(folder / "full.xml", inputs), expected, rounded) is None
    assert (
        disagreement(infer(folder / "half.xml", inputs), run_in_openvino(folder / "half.xml", inputs), rounded) is None
    )


@pytest.mark.parametrize("name", [*OPERATOR_GRAPHS, *(pytest.param(n, marks=pytest.mark.networks) for n in NETWORKS)])
def test_converted_workload_runs_right_and_in_no_more_steps(infer, plan, workload, tmp_path, name):
    path = workload(name)
    graph = read_graph(path)
    inputs = random_inputs(graph)
    expected = onnxruntime.InferenceSession(path).run(None, inputs)
    check_both_precisions(infer, tmp_path, ov.convert_model(path), inputs, expected, rounded_outputs(graph))
    steps = [Counter(s["op"] for s in plan(file)["steps"] if s["executed"]) for file in (tmp_path / "full.xml", path)]
    assert steps[0].total() <= steps[1].total(), steps


def words():
    ids = np.random.default_rng(0).integers(1, 1000, (2, 16))
    mask = (np.arange(16) < [[16], [11]]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def test_converted_minilm_runs_right(infer, tmp_path):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    expected = onnxruntime.InferenceSession(path).run(None, words())
    check_both_precisions(infer, tmp_path, ov.convert_model(path), words(), expected)


@pytest.mark.networks
@pytest.mark.parametrize("name", ["resnet18", "vit_tiny_patch16_224", "bert"])
def test_ir_straight_from_pytorch_runs_right(infer, tmp_path, name):
    import timm
    import torch
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    is_bert = name == "bert"
    config = BertConfig(hidden_size=128, num_hidden_layers=2, num_attention_heads=4, return_dict=False)
    module = (BertModel(config) if is_bert else timm.create_model(name)).eval()
    inputs = words() if is_bert else {"x": reals(1, 3, 224, 224)}
    tensors = {key: torch.from_numpy(array) for key, array in inputs.items()}
    outputs = module(**tensors)
    expected = [output.detach().numpy() for output in (outputs if is_bert else [outputs])]
    check_both_precisions(infer, tmp_path, ov.convert_model(torch.export.export(module, (), tensors)), inputs, expected)


def test_version_10_has_layer_names_and_float32_at_its_boundary(cli, infer, tmp_path):
    x = op.parameter([4], np.float16, name="x")
    top = op.topk(op.multiply(x, np.float16([3, 1, 1, 1])), 2, 0, "max", "value", "i64", name="top")
    path = tmp_path / "model.xml"
    ov.serialize(ov.Model(top.outputs(), [x]), path, path.with_suffix(".bin"), "IR_V10")
    path.write_text(path.read_text().replace(" names=", " ignored="))
    values, indices = infer(path, {"x": np.float32([2, 9, 4, 1])})
    assert (values.dtype, values.tolist(), indices.dtype, indices.tolist()) == (np.float32, [9, 6], np.int32, [1, 0])
    assert "top.1" in cli("info", path).stdout


def test_a_long_chain_in_reverse_order_is_read(cli, tmp_path):
    count = 50_000
    ports = '<input><port id="0"/></input><output><port id="1"/></output>'
    layers = [f'<layer id="{count}" name="y" type="Result" version="opset1"><input><port id="0"/></input></layer>']
    layers += [f'<layer id="{i}" name="n" type="Abs" version="opset1">{ports}</layer>' for i in range(count - 1, 0, -1)]
    layers += ['<layer id="0" name="x" type="Parameter" version="opset1"><data shape="2" element_type="f32"/>']
    layers += ['<output><port id="1"/></output></layer>']
    edges = [f'<edge from-layer="{i}" from-port="1" to-layer="{i + 1}" to-port="0"/>' for i in range(count)]
    path = tmp_path / "chain.xml"
    path.write_text(f'<net version="11"><layers>{"".join(layers)}</layers><edges>{"".join(edges)}</edges></net>')
    assert "49999 x Abs" in cli("info", path).stdout


def test_a_wrong_encoding_gives_one_message_and_none_of_libxml2s_own(cli, tmp_path):
    (tmp_path / "bad.xml").write_bytes(b'<?xml version="1.0" encoding="EUC-JP"?>\n<net name="\xff\xff" version="11"/>')
    assert len(cli("info", tmp_path / "bad.xml", status=2).stderr.splitlines()) == 1
