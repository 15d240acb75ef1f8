import json
import re

import numpy as np
import onnx
import pytest
from small_models import AFFINE, affine, model

import restride
from pages import example
from restride.ray import Scorer

X = np.arange(12, dtype=np.float32).reshape(4, 3)

# One cluster serves everything, since starting it takes longest.
ON_A_CLUSTER = """
import json, os, signal, time
from pathlib import Path
import local_ray
import numpy as np, ray
from restride.ray import Scorer

class Watched(Scorer):
    def __init__(self, folder):
        super().__init__(folder / "model.onnx", keep=["id"])
        self.folder = folder
        with open(folder / "loads", "a") as loads:
            print(os.getpid(), self.session.device.threads, file=loads)

    def __call__(self, batch):
        while len((self.folder / "loads").read_text().splitlines()) < 2:
            time.sleep(0.05)
        if 200 in batch["id"] and not (self.folder / "killed").exists():
            (self.folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(batch)

with local_ray.cluster(cpus=3):
    x = np.load("x.npy")
    data = ray.data.from_items([{"id": index, "x": row} for index, row in enumerate(x)], override_num_blocks=16)
    pool = ray.data.ActorPoolStrategy(size=2)
    scored = data.map_batches(Watched, fn_constructor_args=(Path.cwd(),), compute=pool, num_cpus=1, batch_size=25)
    Path("scored.json").write_text(json.dumps(sorted((int(row["id"]), row["y"].tolist()) for row in scored.take_all())))
    exec(Path("example.py").read_text())
"""


def test_two_workers_score_as_one_process_does_though_one_is_killed(tmp_path, python):
    x = np.random.default_rng(0).standard_normal((400, 3), np.float32)
    np.save(tmp_path / "x.npy", x)
    onnx.save(AFFINE, tmp_path / "model.onnx")
    (tmp_path / "example.py").write_text(example("docs/ray.md", "python"))
    printed = python(ON_A_CLUSTER, timeout=300)

    session = restride.InferenceSession(AFFINE)
    alone = np.concatenate([session.run(None, {"x": batch})[0] for batch in np.split(x, 16)])
    assert json.loads((tmp_path / "scored.json").read_text()) == [[*row] for row in enumerate(alone.tolist())]
    assert (tmp_path / "killed").exists()
    workers, threads = zip(*(line.split() for line in (tmp_path / "loads").read_text().splitlines()), strict=True)
    assert len(set(workers)) == len(workers) in (2, 3)
    assert set(threads) == {"1"}
    assert "1000 rows" in printed


def test_columns_are_renamed_stacked_and_kept():
    lists = np.empty(4, object)
    lists[:] = list(X)
    result = Scorer(AFFINE, inputs={"x": "features"})({"id": np.arange(4), "features": lists})
    assert list(result) == ["id", "y"]
    np.testing.assert_array_equal(result["y"], affine(X))


@pytest.mark.parametrize(
    ("proto", "batch", "message"),
    [
        (AFFINE, {"z": X}, 'the column "x" is expected, but the batch has "z"'),
        (AFFINE, {"x": X, "y": X}, 'output "y" would replace a column'),
        (AFFINE, {"x": np.array([X[0], X[0, :2]], object)}, "have the shapes [(2,), (3,)]"),
        (model("g (float[n, 3] x) => (float[3, n] y) { y = Transpose(x) }"), {"x": X}, "4 rows are expected"),
    ],
    ids=["missing", "taken", "ragged", "not by rows"],
)
def test_a_bad_batch_says_what_was_expected(proto, batch, message):
    with pytest.raises(restride.InvalidArgument, match=re.escape(message)):
        Scorer(proto)(batch)
