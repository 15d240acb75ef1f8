"""What -i takes besides images, and what benchmark_app's flags do to the data."""

import json
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sample_models import difference, from_text, identity

pytestmark = pytest.mark.usefixtures("working_folder")
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.full((2, 3), 10, np.float32)


@pytest.fixture
def model(tmp_path, working_folder):
    """y = a - b, beside a.npy and b.npy."""
    np.save("a.npy", A)
    np.save("b.npy", B)
    return difference(tmp_path / "model.onnx")


@pytest.fixture
def result(cli):
    def run(model, *options):
        cli("run", model, *options, "-o", ".")
        return np.load("output_0.npy")

    return run


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("arrays", "named", "options"),
    [
        ([], {"b": B, "a": A}, ["-i", "x.npz"]),
        ([A, B], {}, ["-i", "x.npz"]),
        ([B], {"a": A}, ["-i", "x.npz"]),
        ([], {"a": np.asfortranarray(A), "b": B.astype(">f4"), "labels": A}, ["-i", "x.npz"]),
        ([], {"anything": B}, ["-i", "a.npy", "-i", "x.npz"]),
        ([], {"a": B, "b": B}, ["-i", "a=a.npy", "-i", "b=x.npz"]),
    ],
)
def test_arrays_of_an_archive_go_by_name_or_in_order(result, model, save, arrays, named, options):
    save("x.npz", *arrays, **named)
    np.testing.assert_array_equal(result(model, *options), A - B)


def test_an_archive_may_have_zip64_records_and_any_name(result, model, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    with open("inputs", "wb") as file:
        np.savez_compressed(file, a=A, b=B)
    assert b"PK\6\6" in Path("inputs").read_bytes()
    np.testing.assert_array_equal(result(model, "-i", "inputs"), A - B)


@pytest.mark.parametrize(
    ("arrays", "named", "cause"),
    [
        ([], {"p": A, "q": B}, 'has the arrays "p", "q", and none has the name of an input'),
        ([A, B, A], {}, "more arrays than the 2 inputs"),
        ([], {"a": A, "c": B}, 'input "b" is missing'),
        ([], {"a": A, "b": B.astype(np.float64)}, 'x.npz, array "b": '),
        ([], {"a": A, "b": np.array([{}])}, "pickled"),
        ([], {}, "without any NumPy array"),
    ],
)
def test_an_archive_that_does_not_suit_is_refused_with_the_cause(cli, model, arrays, named, cause):
    np.savez("x.npz", *arrays, **named)
    assert cause in cli("run", model, "-i", "x.npz", status=2).stderr


def test_a_damaged_archive_is_refused(cli, model):
    np.savez("x.npz", a=A, b=B)
    sound = Path("x.npz").read_bytes()
    claims_more = bytearray(sound)
    struct.pack_into("<I", claims_more, sound.index(b"PK\1\2") + 24, 4_000_000_000)
    for data, cause in [
        (sound[:-30], "cut short"),
        (sound.replace(B.tobytes(), A.tobytes()), "checksum"),
        (claims_more, "cannot hold the 4000000000"),
    ]:
        Path("x.npz").write_bytes(data)
        assert cause in cli("run", model, "-i", "x.npz", status=2).stderr


@pytest.mark.parametrize(("dims", "shape"), [("2,3", (2, 3)), ("n,3", (2, 3)), ("n,m", (1, 6)), ("n,m,2", (1, 3, 2))])
def test_raw_data_takes_the_inputs_type_and_shape(result, dims, shape):
    A.tofile("a.BIN")
    np.testing.assert_array_equal(result(identity("m.onnx", f"float[{dims}]"), "-i", "a.BIN"), A.reshape(shape))


def test_a_bin_file_is_raw_only_if_its_size_fits(result, model):
    Path("a.npy").rename("a.bin")
    np.testing.assert_array_equal(result(model, "-i", "a.bin", "-i", "b.npy"), A - B)
    Path("a.bin").write_bytes(b"\x89PNG")
    assert result(identity("m.onnx", "uint8[4]"), "-i", "a.bin").tobytes() == b"\x89PNG"


@pytest.mark.parametrize(
    ("dims", "cause"),
    [("2,4", "has 24 bytes, but"), ("n,4", "float32[?,4], it must have a multiple of 16"), ("n,a,b", "give --shape")],
)
def test_raw_data_of_another_size_is_refused(cli, dims, cause):
    A.tofile("a.bin")
    assert cause in cli("run", identity("m.onnx", f"float[{dims}]"), "-i", "a.bin", status=2).stderr


@pytest.mark.parametrize("inputs", ["-i b:b.npy,a:a.npy", "-i b:b.npy -i a.npy", "-i a.npy,b.npy", "-i ."])
def test_benchmark_apps_lists_and_a_folder_of_named_files(result, model, inputs):
    np.testing.assert_array_equal(result(model, *inputs.split()), A - B)


@pytest.mark.unix
def test_names_and_paths_may_hold_colons_and_commas(result, model, tmp_path):
    Path("a.npy").rename("C:\\a,1.npy")
    named = difference(tmp_path / "m.onnx", names=("C", "C:0"))
    np.testing.assert_array_equal(result(named, "-i", "C:0:b.npy,C:C:\\a,1.npy"), A - B)
    np.testing.assert_array_equal(result(named, "-i", "C:\\a,1.npy", "-i", "b.npy"), A - B)


def test_a_folder_has_samples_and_a_single_file_serves_them_all(cli, model):
    Path("samples").mkdir()
    for index in (1, 2, 10):
        np.save(f"samples/{index}.npy", A * index)
    cli("run", model, "-i", "a=samples", "-i", "b.npy", "-o", "out")
    for sample, factor in enumerate((1, 2, 10)):
        np.testing.assert_array_equal(np.load(f"out/sample_{sample}/output_0.npy"), A * factor - B)
    assert "only the first of the 3 samples" in cli("dump", model, "-i", "a=samples", "-i", "b.npy").stderr
    assert "equally many" in cli("run", model, "-i", "a:samples,b:a.npy,b.npy", status=2).stderr


def test_an_unknown_name_and_an_empty_folder_are_told(cli, model):
    Path("empty").mkdir()
    assert 'no input called "data"; its inputs are: "a", "b"' in cli("run", model, "-i", "data:a.npy", status=2).stderr
    assert "the folder empty has no" in cli("run", model, "-i", "empty", status=2).stderr


def test_any_other_file_is_named_for_what_it_is(cli, model):
    for name in ("a.gif", "a.tiff", "a.webp", "a.pdf"):
        Image.new("RGB", (4, 4)).save(name)
    Path("a.csv").write_text("1,2,3\n4,5,6\n")
    Path("a.pkl").write_bytes(pickle.dumps(A, 4))
    Path("a.dat").write_bytes(bytes(range(50)))
    with zipfile.ZipFile("a.pt", "w") as archive:
        archive.writestr("a/data.pkl", "")
    kinds = {
        "a.gif": "a GIF image",
        "a.tiff": "a TIFF image",
        "a.webp": "a WebP image",
        "a.pdf": "a PDF document",
        "a.csv": "a text file",
        "a.pkl": "a Python pickle",
        "a.dat": "binary data of an unknown kind",
        "a.pt": "PyTorch",
        model.name: "an ONNX model",
    }
    for name, kind in kinds.items():
        said = cli("run", model, "-i", name, "-i", "b.npy", status=2).stderr
        assert kind in said and "malformed" not in said


@pytest.fixture
def benched(cli):
    """The three values that the model gets from `bench`. They become its output's shape, which the profile has."""

    def run(*flags, dims="1,3,1,1"):
        text = f"""m (float[{dims}] x) => (float[a,b,c] y) {{
            flat = Reshape(x, all)  three = Slice(flat, start, end)  sizes = Cast<to = 7>(three)
            ones = ConstantOfShape(sizes)  y = Exp(ones)}}"""
        model = from_text("m.onnx", text, all=np.array([-1]), start=np.array([0]), end=np.array([3]))
        cli("bench", "-m", model, "-niter", 2, *flags, "-pc", "--json", "f.json")
        return json.loads(Path("f.json").read_text())["profile"]["outputs"][0]["shape"]

    return run


def test_under_benchmark_apps_flags_an_image_is_bgr_bytes_without_antialiasing(benched):
    pixels = np.full((5, 5, 3), 90, np.uint8)
    pixels[2, 2] = (10, 20, 30)
    Image.fromarray(pixels).save("a.png")
    assert benched("-i", "a.png", "-d", "AUTO", "-pin", "NO") == [30, 20, 10]
    assert benched("-i", "x:a.png", "a.png", "-layout", "[NHWC]", "-op", "f16", dims="1,1,1,3") == [30, 20, 10]
    assert benched("-i", "a.png", "-data_shape", "[1,3,1,1]", "-d", "AUTO:GPU,CPU", dims="n,3,h,w") == [30, 20, 10]
    assert benched("-i", "a.png", "-ip", "u8", "-mean_values", "[2,4,1]", "--scale_values", "x[4,2,3]") == [7, 8, 3]


def test_ip_is_the_type_of_the_files_and_an_image_input_takes_bytes(cli, benched):
    np.array([3, 4, 5], np.float16).tofile("halves.bin")
    np.array([6, 7, 8], np.uint8).tofile("bytes.bin")
    np.save("bytes.npy", np.array([6, 7, 8], np.uint8).reshape(1, 3, 1, 1))
    assert benched("-i", "halves.bin", "-ip", "f16") == [3, 4, 5]
    assert benched("-i", "bytes.bin") == [6, 7, 8]
    assert benched("--paths_to_input", "bytes.npy", "-mean_values", "[5]") == [1, 2, 3]
    refused = cli("bench", "-m", "m.onnx", "-i", "bytes.npy", "-ip", "f32", status=2)
    assert "holds uint8, but -ip asks for float32" in refused.stderr


def test_bench_takes_the_files_in_turn_and_makes_up_the_other_inputs(cli):
    model = from_text("m.onnx", "m (float[n,3,8,8] x, float[n,1,1,1] z) => (float[n,3,8,8] y) {y = Add(x, z)}")
    np.save("one.npy", np.zeros((1, 3, 8, 8), np.float32))
    np.save("five.npy", np.zeros((5, 3, 8, 8), np.float32))
    done = cli("bench", "-m", model, "-api", "sync", "-niter", 6, "-i", "x:one.npy", "x:five.npy", "--json", "f.json")
    frames = float(done.stdout.split("Throughput:")[1].split()[0])
    assert frames == pytest.approx(3 * json.loads(Path("f.json").read_text())["throughput_per_second"], rel=1e-3)
    assert 'no file is given for input "z"' in done.stderr


def test_the_batch_is_where_the_layout_has_it(cli):
    model = identity("m.onnx", "float[5,n,7]")
    cli("bench", "-m", model, "-niter", 1, "-layout", "[?,N,...]", "-b", 4, "-pc", "--json", "f.json")
    assert json.loads(Path("f.json").read_text())["profile"]["inputs"][0]["shape"] == [5, 4, 7]
