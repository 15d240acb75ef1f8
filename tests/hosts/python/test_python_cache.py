"""Sessions that share their weights, in one process and through a cache."""

import numpy as np
import onnx
import pytest
import small_decoders
from small_models import AFFINE, affine

import restride
from restride.ray import Scorer


@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.parametrize("as_file", [False, True])
def test_a_decoder_from_the_cache_gives_the_same_bits(tmp_path, capfd, is_fused, as_file):
    source = small_decoders.decoder(is_fused)
    if as_file:
        onnx.save(onnx.load_from_string(source) if isinstance(source, bytes) else source, tmp_path / "m.onnx")
        source = tmp_path / "m.onnx"

    def generate(**options):
        session = restride.InferenceSession(source, restride.SessionOptions(log_severity_level=1), **options)
        past = {f"past_{name}": np.zeros((1, 2, 0, 16), np.float32) for name in small_decoders.CACHES}
        for ids, total in (([1, 2, 3], 3), ([4], 4)):
            feed = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, total), np.int64)}
            logits, *presents = session.run(None, feed | past)
            past = dict(zip(past, presents, strict=True))
        return logits.tobytes()

    assert generate() == generate(cache_dir=tmp_path / "cache") == generate(cache_dir=tmp_path / "cache")
    loads = [
        line.split("loaded ")[1].split("in ")[0] for line in capfd.readouterr().err.splitlines() if "loaded " in line
    ]
    assert loads == ["", "and cached ", "from the cache "]


def test_a_scorer_takes_the_option(tmp_path):
    x = np.ones((2, 3), np.float32)
    np.testing.assert_array_equal(Scorer(AFFINE, cache_dir=tmp_path / "cache")({"x": x})["y"], affine(x))
    assert len(list(tmp_path.glob("cache/*.model"))) == 1


SESSIONS = """
import os, re, sys
import numpy as np, onnx, restride
from onnx import helper, numpy_helper

weights = numpy_helper.from_array(np.random.default_rng(0).random((3000, 3000), np.float32), "w")
x, y = (helper.make_tensor_value_info(name, 1, ["n", 3000]) for name in "xy")
graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), "m.onnx")
source = open("m.onnx", "rb").read() if sys.argv[1] == "bytes" else "m.onnx"

def held():
    return int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

before, sessions = held(), [restride.InferenceSession(source)]
threads = len(os.listdir("/proc/self/task"))
sessions += [restride.InferenceSession(source) for _ in range(3)]
os.truncate("m.onnx", 0)
for rows, session in enumerate(sessions, 1):
    assert abs(session.run(None, {"x": np.ones((rows, 3000), np.float32)})[0].mean() - 1500) < 5
print((held() - before) / (4 * 3000 * 3000), len(os.listdir("/proc/self/task")) - threads)
"""


@pytest.mark.parametrize("source", ["file", "bytes"])
def test_four_dynamic_sessions_hold_the_weights_and_the_threads_once(python, source):
    copies, more_threads = python(SESSIONS, source).split()
    assert float(copies) < 1.2
    assert more_threads == "0"
