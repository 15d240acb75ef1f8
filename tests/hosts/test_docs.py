"""The links of all pages, the commands of the reference pages, and the patches of the pages for contributors.

The reference pages' C and Python run in the tests of what they use. test_guides.py runs the README and the guides.
"""

import re
import shlex
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from pages import ROOT, blocks, pages_matching

PAGES = pages_matching("*.md") + pages_matching("docs/**/*.md")
DEMO = ROOT / "examples" / "demo.onnx"


def commands_of(page):
    """Those of Restride's own command. The installed plugin's is run in test_install.py."""
    lines = "".join(blocks(page, "sh") + blocks(page, "")).replace("\\\n", " ").splitlines()
    ours = [line for line in lines if re.match(r"(build/)?restride ", line) and "--plugin" not in line]
    return [shlex.split(line, comments=True)[1:] for line in ours]


def shortened(command):
    if "-t" in command:
        return [*command[: command.index("-t")], "-niter", "1", *command[command.index("-t") + 2 :]]
    return [*command, "--seconds", "0.05"] if command[0] in ("bench", "compare") else command


@pytest.fixture
def folder(build, tmp_path, cli):
    """It has the files that the commands name."""
    (tmp_path / "models").mkdir()
    for name in "model.onnx", "pruned.onnx", "models/model.onnx":
        shutil.copy(DEMO, tmp_path / name)
    for name, target in {"build": build, "examples": ROOT / "examples", "tests": ROOT / "tests"}.items():
        (tmp_path / name).symlink_to(target)
    image = np.ones((1, 3, 96, 96), np.float32)
    for name in "input.npy", "cat.npy":
        np.save(tmp_path / name, image)
    np.savez(tmp_path / "inputs.npz", image=image)
    (tmp_path / "photos").mkdir()
    for name in "cat.jpg", "photos/first.jpg", "photos/second.png":
        Image.new("RGB", (640, 427), "orange").save(tmp_path / name)
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples" / "first.npy", image)
    for name in "model.xml", "split.xml":
        cli("convert", DEMO, "--output_model", tmp_path / name)
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(DEMO, options)
    for _ in range(2):
        session.run(None, {"image": image})
    shutil.move(session.end_profiling(), tmp_path / "onnxruntime_profile.json")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in pages_matching("docs/*.md") if commands_of(page)])
def test_the_commands_of_a_page_run(restride, folder, page):
    for command in commands_of(page):
        arguments = [restride if word.endswith("/bin/restride") else word for word in shortened(command)]
        done = subprocess.run([restride, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)
        is_slower = command[0] == "compare" and done.returncode == 1
        assert done.returncode == 0 or is_slower, f"{command}:\n{done.stdout}{done.stderr}"


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", (ROOT / page).read_text(encoding="utf-8")):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "diff")])
def test_the_patches_of_a_page_apply(page):
    """A contributor who is following the page has them applied already."""
    patch = "".join(blocks(page, "diff"))
    forwards, backwards = (
        subprocess.run(["git", "apply", "--check", *flags], input=patch, cwd=ROOT, capture_output=True, text=True)
        for flags in ([], ["--reverse"])
    )
    assert forwards.returncode == 0 or backwards.returncode == 0, forwards.stderr
