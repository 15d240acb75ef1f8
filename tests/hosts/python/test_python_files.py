"""Which files a session may read, and put into a pickle."""

import pickle
import shutil

import onnxruntime
import pytest

import restride
from models_with_files import LFS_POINTER, WEIGHTS, link, model_bytes, put

FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"


def weights_of(session):
    return session.run(None, {})[0].tolist()


def with_folder_entry(folder, engine=restride):
    options = engine.SessionOptions()
    options.add_session_config_entry(FOLDER_ENTRY, str(folder))
    return options


@pytest.mark.parametrize("ending", [".onnx", ".xml"])
def test_another_folder_must_be_named(tmp_path, monkeypatch, ending):
    model = put(tmp_path / f"model/m{ending}", model_bytes(ending))
    link(model.with_suffix(".bin"), put(tmp_path / "other/w"))
    with pytest.raises(restride.InvalidGraph, match=r"leads to .*other/w.*weights_folder"):
        restride.InferenceSession(model)
    with pytest.raises(restride.InvalidGraph, match="weights_folder"):
        restride.convert(model, tmp_path / "out.xml")
    monkeypatch.chdir(tmp_path)
    restride.convert(model, tmp_path / "out.xml", weights_folder="other")
    session = restride.InferenceSession(model, weights_folder="other")
    monkeypatch.chdir(model.parent)
    assert weights_of(session) == weights_of(pickle.loads(pickle.dumps(session))) == WEIGHTS.tolist()


def test_bytes_keep_the_rule(tmp_path):
    link(tmp_path / "model/m.bin", put(tmp_path / "other/m.bin"))
    link(tmp_path / "model/model", tmp_path / "other/m.bin")
    with pytest.raises(restride.InvalidGraph, match="leads to"):
        restride.InferenceSession(model_bytes(".onnx"), with_folder_entry(tmp_path / "model"))
    session = restride.InferenceSession(model_bytes(".onnx"), weights_folder=tmp_path / "other")
    assert weights_of(session) == WEIGHTS.tolist()


def test_the_folder_entry_comes_first_as_in_onnx_runtime(tmp_path):
    model = put(tmp_path / "model/m.onnx", model_bytes(".onnx"))
    put(model.with_suffix(".bin"), bytes(16))
    folder = put(tmp_path / "other/m.bin").parent
    expected = weights_of(onnxruntime.InferenceSession(model, with_folder_entry(folder, onnxruntime)))
    session = restride.InferenceSession(model, with_folder_entry(folder))
    assert weights_of(session) == weights_of(pickle.loads(pickle.dumps(session))) == expected
    assert weights_of(restride.InferenceSession(model, with_folder_entry(tmp_path))) == [0] * 4


def test_a_pickle_finds_external_data_beside_the_resolved_model(tmp_path):
    model = link(tmp_path / "links/m.onnx", put(tmp_path / "store/1", model_bytes(".onnx")))
    link(model.with_suffix(".bin"), put(tmp_path / "store/2"))
    assert weights_of(pickle.loads(pickle.dumps(restride.InferenceSession(model)))) == WEIGHTS.tolist()


def test_a_pickle_holds_an_irs_weights_from_the_named_folder(tmp_path):
    model = put(tmp_path / "files/model/m.xml", model_bytes(".xml"))
    pickled = pickle.dumps(restride.InferenceSession(model, weights_folder=put(tmp_path / "files/other/m.bin").parent))
    shutil.rmtree(tmp_path / "files")
    assert weights_of(pickle.loads(pickled)) == WEIGHTS.tolist()


def test_a_pickle_takes_no_foreign_file_along(tmp_path):
    secret = put(tmp_path / "private/notes", b"for no one else!")
    model = put(tmp_path / "model/m.xml", model_bytes(".xml", count=0))
    link(model.with_suffix(".bin"), secret)
    pickled = pickle.dumps(restride.InferenceSession(model))
    assert secret.read_bytes() not in pickled
    assert weights_of(pickle.loads(pickled)) == []


def test_a_git_lfs_pointer_as_bytes():
    with pytest.raises(restride.InvalidGraph, match="Git LFS"):
        restride.InferenceSession(model_bytes(".xml"), weights=LFS_POINTER)
    with pytest.raises(restride.InvalidGraph, match="Git LFS"):
        restride.InferenceSession(LFS_POINTER)
