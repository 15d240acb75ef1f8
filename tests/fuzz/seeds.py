"""Makes the fuzzer's seeds and dictionaries: seeds.py OUTPUT LIBRESTRIDE FOLDER...

The seeds are the models, tensors and profiles in the folders, the graphs in the C tests, and each ONNX model converted
to the other formats and cached.
"""

import ctypes
import hashlib
import os
import re
import struct
import sys
import tempfile
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parents[2]
MOST_BYTES = 16384
SOURCES = {
    "onnx": ["frontend/onnx", "ir/ops"],
    "xml": ["frontend/openvino", "serialize/openvino"],
    "text": ["frontend/text", "ir"],
    "tensor": ["serialize/tensor_file*"],
    "profile": ["tools/cli/profiles"],
    "cache": ["runtime/sharing"],
}
LITERAL = r'"((?:[^"\\\n]|\\.)*)"'
INDEX_BYTES_AT, CACHE_HEADER_BYTES = 80, 112
INDEX_TYPES = (onnx.TensorProto.INT64, onnx.TensorProto.INT32)


class ConvertOptions(ctypes.Structure):
    _fields_ = (("struct_size", ctypes.c_size_t), ("output_path", ctypes.c_char_p), ("defaults", ctypes.c_size_t * 6))


def write_dictionaries(output):
    """Of the words that each reader's source quotes."""
    for reader, places in SOURCES.items():
        files = [file for place in places for file in (*ROOT.glob(f"{place}/**/*.c"), *ROOT.glob(f"{place}.c"))]
        words = {word for file in files for word in re.findall(LITERAL, file.read_text())}
        lines = [f'"{word}"\n' for word in sorted(words) if re.fullmatch(r"[\w.<>|:-]{2,40}", word, re.ASCII)]
        (output / f"{reader}.dict").write_text("".join(lines))


def graphs_in_c_tests():
    for file in ROOT.glob("tests/**/*_test.c"):
        for run in re.finditer(rf"(?:{LITERAL}\s*)+", file.read_text()):
            text = "".join(re.findall(LITERAL, run[0])).replace("\\n", "\n").replace('\\"', '"')
            text = re.sub(r"%[sd]\b", "2", text).replace("%%", "%") if "%%" in text else text
            if re.search(r"%\w+ = \w+\(", text):
                yield text if re.search(r"output %[^}]*$", text) else f"{text}\noutput %y"


def with_constant_inputs(path):
    """A case of ONNX's layout, with its axes, shapes and scales as constants: random ones would be refused."""
    model = onnx.load(path, load_external_data=False)
    for index, value in enumerate(list(model.graph.input)):
        file = path.parent / "test_data_set_0" / f"input_{index}.pb"
        if index and value.type.HasField("tensor_type") and file.exists():
            tensor = onnx.load_tensor(file)
            if tensor.data_type in INDEX_TYPES or len(tensor.dims) < 2:
                tensor.name = value.name
                model.graph.initializer.append(tensor)
                model.graph.input.remove(value)
    del model.graph.value_info[:]
    for value in model.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return model.SerializeToString()


def with_weights(path):
    weights = path.with_suffix(".bin")
    is_small = weights.is_file() and weights.stat().st_size <= MOST_BYTES
    return re.sub(rb"(?m)^\s+", b"", path.read_bytes()) + b"\0" + (weights.read_bytes() if is_small else b"")


def in_other_formats(library, model, scratch):
    source, target, text = scratch / "model.onnx", scratch / "model.xml", ctypes.c_char_p()
    source.write_bytes(model)
    options = ConvertOptions(ctypes.sizeof(ConvertOptions), bytes(target))
    if library.restride_convert(bytes(source), None, ctypes.byref(options), None) == 0:
        yield "xml", with_weights(target)
    if library.restride_dump_after(bytes(source), None, library.restride_pass_name(0), ctypes.byref(text)) == 0:
        # Stated types would refuse most mutants.
        yield "text", re.sub(rb"(?m)(?<=[)}]) : [^{}\n]*$", b"", text.value)
        library.restride_text_free(text)


def cached(library, model, scratch):
    source, cache, loaded = scratch / "model.onnx", scratch / "cache", ctypes.c_void_p()
    source.write_bytes(model)
    os.environ["RESTRIDE_CACHE_DIR"] = str(cache)
    library.restride_model_load(bytes(source), None, ctypes.byref(loaded))
    library.restride_model_free(loaded)
    for file in cache.glob("*.model"):
        data = file.read_bytes()
        (index_bytes,) = struct.unpack_from("Q", data, INDEX_BYTES_AT)
        yield "cache", data[CACHE_HEADER_BYTES:][:index_bytes]
        if index_bytes < 512:
            yield "cache", data
    library.restride_cache_clear(None)


def seeds_of(path, library, scratch):
    data = path.read_bytes()
    if path.suffix == ".onnx":
        models = {data, with_constant_inputs(path)} if (path.parent / "test_data_set_0").exists() else {data}
        for model in models:
            yield "onnx", model
            yield from in_other_formats(library, model, scratch)
            yield from cached(library, model, scratch)
    elif path.suffix in (".npy", ".pb"):
        if len(data) < 512:
            yield "tensor", data
    elif path.suffix == ".rir":
        yield "text", data
    elif any(word in data for word in (b"execTimeMcs", b"execStatus", b'"steps"', b'"dur"')):
        yield "profile", data
        yield "profile", data + b"\0" + data
    elif path.suffix == ".xml":
        yield "xml", with_weights(path)


def main(output, library_path, *folders):
    def save(reader, data):
        if len(data) <= MOST_BYTES:
            (output / reader / hashlib.sha1(data).hexdigest()).write_bytes(data)

    library = ctypes.CDLL(str(library_path))
    library.restride_pass_name.restype = ctypes.c_char_p
    for reader in SOURCES:
        (output / reader).mkdir(parents=True, exist_ok=True)
    write_dictionaries(output)
    for text in graphs_in_c_tests():
        save("text", text.encode())
    with tempfile.TemporaryDirectory() as scratch:
        for path in (path for folder in folders for path in folder.rglob("*")):
            if path.is_file() and path.stat().st_size <= 2 * MOST_BYTES:
                for reader, data in seeds_of(path, library, Path(scratch)):
                    save(reader, data)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
