"""Sparse initializers, which tests/peers/test_types.py has as Constant nodes."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper
from test_types import ONE, model_of_sparse_constant


def test_sparse_initializers_become_dense(infer, tmp_path):
    path = model_of_sparse_constant(tmp_path, [1, 5])
    model = onnx.load(path)
    model.graph.sparse_initializer.append(model.graph.node.pop(0).attribute[0].sparse_tensor)
    onnx.save(model, path)
    np.testing.assert_array_equal(infer(path, ONE)[0], [[0, 5, 0], [0, 0, -1]])


def test_a_branch_in_a_function_keeps_its_sparse_initializer(infer, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "my": 1]>
        m (bool c) => (float[3] y) {y = my.F(c)}
        <domain: "my", opset_import: ["": 18]> F (p) => (q) {q = If(p) <
            then_branch = a () => (float[3] t) {t = Neg(w)}, else_branch = b () => (float[3] t) {t = Abs(w)}>}""")
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([1]))
    for branch in model.functions[0].node[0].attribute:
        branch.g.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3]))
    onnx.save(model, tmp_path / "model.onnx")
    assert infer(tmp_path / "model.onnx", {"c": np.array(True)})[0].tolist() == [0, -5, 0]
