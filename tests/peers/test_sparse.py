"""Sparse initializers, which tests/peers/test_types.py has as Constant nodes."""

import numpy as np
import onnx
from test_types import ONE, model_of_sparse_constant


def test_sparse_initializers_become_dense(infer, tmp_path):
    path = model_of_sparse_constant(tmp_path, [1, 5])
    model = onnx.load(path)
    model.graph.sparse_initializer.append(model.graph.node.pop(0).attribute[0].sparse_tensor)
    onnx.save(model, path)
    np.testing.assert_array_equal(infer(path, ONE)[0], [[0, 5, 0], [0, 0, -1]])
