"""Images as inputs. Pillow writes the files, and gives the expected pixels."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from sample_models import DEMO, from_text, identity

pytestmark = pytest.mark.usefixtures("working_folder")
PIXELS = np.random.default_rng(0).integers(0, 256, (12, 20, 4), np.uint8)
PHOTO = Image.fromarray(PIXELS[..., :3])


@pytest.fixture
def seen(cli):
    """What an input so declared gets, and the notes."""

    def run(declaration, *options):
        done = cli("run", identity("m.onnx", declaration), *options, "-o", ".")
        return np.load("output_0.npy"), done.stderr

    return run


def planar(image):
    return np.asarray(image).transpose(2, 0, 1)[None]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *(("a.png", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *(("a.BMP", mode) for mode in ("RGB", "RGBA", "L", "P", "1")),
    ],
)
def test_every_kind_of_pixel_becomes_rgb(seen, name, mode):
    Image.fromarray(PIXELS).convert(mode).save(name)
    np.testing.assert_array_equal(seen("uint8[1,3,12,20]", "-i", name)[0], planar(Image.open(name).convert("RGB")))


@pytest.mark.parametrize(("mode", "progressive"), [("RGB", False), ("RGB", True), ("L", False), ("CMYK", False)])
def test_jpeg_is_decoded_to_within_rounding(seen, mode, progressive):
    PHOTO.convert(mode).save("a.jpg", progressive=progressive, subsampling=0)
    expected = planar(Image.open("a.jpg").convert("RGB"))
    np.testing.assert_allclose(seen("int32[1,3,12,20]", "-i", "a.jpg")[0], expected, atol=3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(seen, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PHOTO.save("a.jpg", exif=exif, subsampling=0)
    got, note = seen("int32[1,3,h,w]", "-i", "a.jpg")
    np.testing.assert_allclose(got, planar(ImageOps.exif_transpose(Image.open("a.jpg"))), atol=3)
    assert ("turned upright" in note) == (orientation > 1)


def test_16_bits_keep_their_precision(seen):
    depths = np.random.default_rng(0).integers(0, 1 << 16, (12, 20), np.uint16)
    Image.fromarray(depths).save("a.png")
    np.testing.assert_array_equal(seen("uint16[1,1,12,20]", "-i", "a.png")[0][0, 0], depths)
    np.testing.assert_allclose(seen("float[1,1,12,20]", "-i", "a.png")[0][0, 0], depths / 65535, rtol=1e-6)


@pytest.mark.parametrize(
    ("declaration", "options", "expected", "note"),
    [
        ("float[1,3,12,20]", [], planar(PHOTO) / 255, "RGB without its alpha, values from 0 to 1"),
        ("float[n,12,20,3]", [], PIXELS[None, ..., :3] / 255, "float32[1,12,20,3] from a.dat"),
        ("float[n,c,h,w]", [], planar(PHOTO) / 255, "float32[1,3,12,20]"),
        ("uint8[12,20,4]", [], PIXELS, "RGBA, values from 0 to 255"),
        ("uint8[3,12,20]", ["--bgr"], planar(PHOTO)[0, ::-1], "BGR"),
        ("int8[1,3,12,20]", [], planar(PHOTO) - 128.0, "from -128 to 127"),
        ("float[1,3,12,20]", ["--scale", "1"], planar(PHOTO), "from 0 to 255"),
        ("float[12,20,3]", ["--mean", "1,2,3", "--scale", "x[2,4,8]"], (PHOTO - np.r_[1, 2, 3]) / [2, 4, 8], "-0.5"),
        ("uint8[12,20,3]", ["--mean", "[100]"], np.maximum(PIXELS[..., :3], 100) - 100, "from 0 to 155"),
        ("uint8[a,b,c,d]", ["--input-layout", "NWHC"], PIXELS[None, ..., :3].swapaxes(1, 2), "[1,20,12,3]"),
    ],
)
def test_an_image_takes_the_inputs_layout_type_and_range(seen, declaration, options, expected, note):
    Image.fromarray(PIXELS).save("a.dat", "PNG")
    got, said = seen(declaration, "-i", "a.dat", *options)
    np.testing.assert_allclose(got, expected, rtol=1e-6)
    assert note in said


def test_one_channel_is_grey(seen):
    PHOTO.save("a.png")
    got, note = seen("int32[n,12,20]", "-i", "a.png", "--input-layout", "x[NHW]")
    np.testing.assert_allclose(got[0], PHOTO.convert("L"), atol=2)
    assert "grey" in note


@pytest.mark.parametrize(("dims", "size"), [("5,7", (7, 5)), ("30,25", (25, 30)), ("6,w", (10, 6)), ("h,40", (40, 24))])
def test_resizing_is_pillows_bilinear(seen, dims, size):
    PHOTO.save("a.png")
    got, note = seen(f"float[1,3,{dims}]", "-i", "a.png", "--scale", "1")
    expected = [np.asarray(band.convert("F").resize(size, Image.Resampling.BILINEAR)) for band in PHOTO.split()]
    np.testing.assert_allclose(got[0], expected, atol=1e-2)
    assert f"resized from 20x12 to {size[0]}x{size[1]}" in note


def test_sides_are_rounded_for_a_model_that_refuses_the_images_own(cli):
    text = "m (float[1,3,h,w] x) => (float[1,?,?,?] y) {y = SpaceToDepth<blocksize = 32>(x)}"
    PHOTO.resize((100, 60)).save("a.png")
    assert "resized from 100x60 to 96x64" in cli("run", from_text("m.onnx", text), "-i", "a.png").stderr


def test_images_fill_a_batch_and_then_further_runs(cli):
    Path("photos").mkdir()
    for shade in (2, 9, 10):
        Image.new("L", (4, 4), shade).save(f"photos/{shade}.png")
    Path("photos/labels.txt").write_text("cat")
    done = cli("run", identity("m.onnx", "uint8[2,1,8,8]"), "-i", "photos", "-o", "out")
    assert [np.load(f"out/sample_{run}/output_0.npy")[:, 0, 0, 0].tolist() for run in (0, 1)] == [[2, 9], [10, 2]]
    assert "sample_1: photos/10.png" in done.stdout and "1 file in photos is of no kind" in done.stderr


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp"])
def test_a_cut_image_is_refused(cli, name):
    PHOTO.save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-100])
    assert "cut short" in cli("run", identity("m.onnx", "float[1,3,8,8]"), "-i", name, status=2).stderr


def test_a_header_that_claims_too_much_is_refused_before_decoding(cli):
    model = identity("m.onnx", "float[1,3,8,8]")
    for name in ("a.png", "a.jpg", "a.bmp"):
        PHOTO.save(name)
        data = bytearray(Path(name).read_bytes())
        if name == "a.png":
            data[16:24] = struct.pack(">II", 11000, 11000)
            data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        elif name == "a.jpg":
            struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 11000, 11000)
        else:
            data[18:26] = struct.pack("<ii", 11000, -11000)
        Path(name).write_bytes(data)
        assert "cannot hold 11000x11000 pixels" in cli("run", model, "-i", name, status=2).stderr


@pytest.mark.parametrize(
    ("declaration", "options", "cause"),
    [
        ("float[1,784]", ["-i", "a.png"], 'a.png is an image, but input "x" is float32[1,784]'),
        ("float[1,2,8,8]", ["-i", "a.png"], "1, 3 or 4 channels"),
        ("bool[1,3,8,8]", ["-i", "a.png"], "is an image, but"),
        ("float[1,3,8,8]", ["-i", "a.png", "--mean", "1,2"], "--mean has 2 numbers, but the input has 3 channels"),
        ("float[1,3,8,8]", ["-i", "a.png", "--mean", "red"], "a number for each channel"),
        ("float[1,3,8,8]", ["--scale", "2"], "-i gives none"),
    ],
)
def test_an_image_that_cannot_suit_is_refused_with_the_cause(cli, declaration, options, cause):
    PHOTO.save("a.png")
    assert cause in cli("run", identity("m.onnx", declaration), *options, status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "bench --seconds 0.001",
        "dump",
        "explain",
        "info --thorough",
        "compare --seconds 0.001",
        "convert -o out.onnx --verify",
        "cache --cache-dir cache fill",
    ],
)
def test_every_command_takes_an_image_and_says_what_it_did(cli, command):
    PHOTO.save("a.png")
    done = cli(*command.split(), identity("m.onnx", "float[1,3,6,w]"), "-i", "x:a.png", "--scale", "0.5")
    assert "resized from 20x12 to 10x6, RGB, values from 0 to 510" in done.stdout + done.stderr


def test_another_kind_of_image_is_told_what_can_be_read(cli, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "cat.gif")
    said = cli("run", DEMO, "-i", tmp_path / "cat.gif", status=2).stderr
    assert "looks like a GIF image" in said
    assert "PNG, JPEG and BMP" in said
