"""Models in ONNX's text form."""

import onnx.parser


def model(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {graph}')


AFFINE = model("""
    affine (float[batch, 3] x) => (float[batch, 2] y) <float[3, 2] weight = {1, 2, 3, 4, 5, 6}, float one = {1}> {
        product = MatMul(x, weight)
        y = Add(product, one)
    }""")


def affine(x):
    return x @ [[1, 2], [3, 4], [5, 6]] + 1


SPLIT = model("""
    halves (float[batch, 4] x) => (float[batch, 2] left, float[batch, 2] right) {
        negated = Neg(x)
        left, right = Split<axis = 1, num_outputs = 2>(negated)
    }""")

COUNTER = model("""
    counter (int64 trips) => (int64 total) <int64 zero = {0}, bool yes = {1}> {
        total = Loop(trips, yes, zero) <body = step (int64 i, bool go, int64 sum) => (bool again, int64 next) {
            again = Identity(go)
            next = Add(sum, i)
        }>
    }""")
FOR_EVER = {"trips": 2**62}
