"""What is particular to Windows. tools/test_windows.sh runs this under Wine, beside a build for Linux."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from sample_models import DEMO

from pages import ROOT

# Without a C library, which would be Microsoft's.
PROGRAM_FOR_MSVC = """
#include <restride/restride.h>
int _fltused;
__declspec(dllimport) void ExitProcess(unsigned status);
static restride_options options = {sizeof options, .threads = 2};
static restride_tensor x, y;
static float values[2] = {1.5f, -2};
void start(void)
{
    restride_model *model;
    restride_request *request;
    x.type = RESTRIDE_FLOAT32, x.shape.rank = 1, x.shape.dims[0] = 2, x.data = values;
    if (restride_model_load("neg.rir", &options, &model) || restride_request_create(model, &request) ||
        restride_request_set_input(request, 0, &x) || restride_request_run(request) ||
        restride_request_output(request, 0, &y))
        ExitProcess(1);
    ExitProcess(restride_tensor_get(&y, 0) == -1.5 && restride_tensor_get(&y, 1) == 2 ? 42 : 2);
}
"""


def with_drive(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.mark.parametrize("options", [[], ["--isa", "portable"], ["--layout", "planar", "--threads", "1"]])
def test_results_have_the_bits_of_linux(cli, tmp_path, options):
    linux = Path(os.environ["RESTRIDE_LINUX_BUILD"], "restride")
    subprocess.run([linux, "run", DEMO, "-o", tmp_path / "linux", *options], check=True, capture_output=True)
    cli("run", DEMO, "-o", tmp_path / "windows", *options)
    assert (tmp_path / "windows/output_0.npy").read_bytes() == (tmp_path / "linux/output_0.npy").read_bytes()


@pytest.mark.parametrize("suffix", [".xml", ".onnx"])
def test_long_paths_with_a_drive_in_any_script(cli, tmp_path, suffix):
    folder = tmp_path.joinpath(*["modèle 模型 🙂"] * 30)
    model = with_drive(folder / f"réseau{suffix}")
    cli("convert", DEMO, "--output_model", model, "--compress_to_fp16", "False")
    if suffix == ".onnx":
        onnx.save(onnx.load(folder / "réseau.onnx"), folder / "réseau.onnx", save_as_external_data=True)
    cli("run", model, "-o", with_drive(folder / "results") + "\\")
    cli("run", DEMO, "-o", tmp_path)
    np.testing.assert_array_equal(np.load(folder / "results/output_0.npy"), np.load(tmp_path / "output_0.npy"))


def test_a_folder_that_ends_in_a_backslash_takes_the_models_name(cli, tmp_path):
    cli("convert", with_drive(DEMO), "--output_model", with_drive(tmp_path / "ir") + "\\")
    assert sorted(path.name for path in (tmp_path / "ir").iterdir()) == ["demo.bin", "demo.xml"]


def test_compare_passes_awkward_arguments_to_its_children(cli, tmp_path):
    model = tmp_path / "a & b %PATH% 模型.rir"
    model.write_text('input %"x \\"q\\" \\\\" : float32[n]; %y = Neg(%"x \\"q\\" \\\\"); output %y')
    np.save(tmp_path / "x.npy", np.ones(3, np.float32))
    given = ("-i", f'x "q" \\={with_drive(tmp_path / "x.npy")}')
    cli("compare", model, *given, "--seconds", 0.01, "--threshold", 10**6, "--json", tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))["pairs"] > 0


def test_compare_starts_no_batch_file(cli, tmp_path):
    (tmp_path / "old.bat").write_text("echo restride\n")
    assert "not an .exe" in cli("compare", DEMO, "--old-binary", tmp_path / "old.bat", status=2).stderr


def test_plugins_and_extensions_are_dlls(cli, build):
    cli("run", DEMO, "--plugin", with_drive(build / "examples/libtiny_plugin.dll"))
    cli("run", ROOT / "examples/custom_op/model.onnx", "--extension", build / "examples/libspatial_softmax.dll")
    cli("run", DEMO, "--plugin", build / "librestride_cpu.dll")
    assert "cannot load it" in cli("run", DEMO, "--plugin", DEMO, status=2).stderr


def test_a_program_for_microsofts_conventions_links_with_the_import_library(build, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM_FOR_MSVC)
    (tmp_path / "kernel32.def").write_text("LIBRARY kernel32.dll\nEXPORTS\nExitProcess\n")
    (tmp_path / "neg.rir").write_text("input %x : float32[2]; %y = Neg(%x); output %y")
    shutil.copy(build / "librestride.dll", tmp_path)
    for command in (
        ["llvm-dlltool", "-m", "i386:x86-64", "-d", "kernel32.def", "-l", "kernel32.lib"],
        ["clang", "--target=x86_64-pc-windows-msvc", "-ffreestanding", "-I", ROOT / "include", "-c", "main.c"],
        ["lld-link", "/entry:start", "/subsystem:console", "main.o", "kernel32.lib", build / "restride.lib"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run(["wine", "main.exe"], cwd=tmp_path).returncode == 42
