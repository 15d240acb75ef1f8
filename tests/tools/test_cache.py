"""The cache of packed weights, through the command line."""

import os
import random
import resource
import shutil
import stat
import subprocess
import time

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from pages import ROOT

SIDE = 256
SETTLING_SECONDS = 2.1
HEADER_BYTES = 112


def write_model(path, factor, external=False, side=SIDE):
    """Ones in give `factor * side` out."""
    weights = numpy_helper.from_array(np.full((side, side), factor + 2.0**-12, np.float32), "w")
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, side]) for name in "xy")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
    path.parent.mkdir(exist_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    onnx.save(model, path, save_as_external_data=external, location="weights")
    np.save(path.with_name("x.npy"), np.ones((1, side), np.float32))
    return path


class Cache:
    def __init__(self, restride, folder):
        self.restride, self.folder = restride, folder

    def command(self, model, *options):
        return [self.restride, "run", model, "-i", model.with_name("x.npy"), "--cache-dir", self.folder, *options]

    def factor(self, model, *options, prefix=(), **arguments):
        done = subprocess.run([*prefix, *self.command(model, *options)], capture_output=True, text=True, **arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return factor_in(done.stdout)

    def files(self, ending="model"):
        return sorted(self.folder.glob(f"restride-*.{ending}"))

    def inodes(self):
        return {file.name: (file.stat().st_ino, file.stat().st_ctime_ns) for file in self.files()}


def factor_in(summary):
    side = int(summary.split("[1,")[1].split("]")[0])
    return round(float(summary.split("mean")[1].split()[0]) / side)


@pytest.fixture
def cache(restride, tmp_path):
    return Cache(restride, tmp_path / "made" / "on demand")


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "m.onnx", 3)


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    """Models whose files are old enough to be known by their identities."""
    models = {
        name: write_model(tmp_path_factory.mktemp("settled") / "m.onnx", 3, name == "external", side)
        for name, side in {"inline": SIDE, "external": SIDE, "large": 2048}.items()
    }
    time.sleep(SETTLING_SECONDS)
    return models


def overwrite(path, data, offset=0):
    before = path.stat()
    path.chmod(0o600)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.unix
def test_it_is_off_unless_asked_for_and_private(cli, cache, model, monkeypatch):
    monkeypatch.chdir(model.parent)
    monkeypatch.setenv("RESTRIDE_CACHE_DIR", "")
    cli("run", model)
    assert not list(model.parent.rglob("restride-*"))
    monkeypatch.setenv("RESTRIDE_CACHE_DIR", str(cache.folder))
    cli("run", model)
    [entry] = cache.files()
    assert (stat.S_IMODE(cache.folder.stat().st_mode), stat.S_IMODE(entry.stat().st_mode)) == (0o700, 0o400)


def bytes_read_by(command):
    """A process's counts include those of the children that it has waited for."""
    script = '"$@" >/dev/null && exec grep rchar /proc/self/io'
    return int(subprocess.check_output(["sh", "-c", script, "sh", *command], text=True).split()[1])


@pytest.mark.unix
def test_a_warm_start_does_not_read_the_model_and_a_copy_finds_the_entry(cache, settled, tmp_path):
    model = settled["large"]
    assert bytes_read_by(cache.command(model)) > model.stat().st_size
    entries = cache.inodes()
    assert bytes_read_by(cache.command(model)) < model.stat().st_size / 20
    shutil.copytree(model.parent, tmp_path / "image")
    assert cache.factor(tmp_path / "image" / model.name) == 3
    assert cache.inodes() == entries


@pytest.mark.parametrize("kind", ["inline", "external"])
def test_weights_swapped_in_place_are_noticed_at_the_same_size_and_time(cache, settled, tmp_path, kind):
    model = settled[kind]
    name = "weights" if kind == "external" else model.name
    original = model.with_name(name).read_bytes()
    other = write_model(tmp_path / "other" / "m.onnx", 5, kind == "external").with_name(name).read_bytes()
    assert (cache.factor(model), cache.factor(model), len(other)) == (3, 3, len(original))
    for contents, factor in [(other, 5), (original, 3)] * 2:
        overwrite(model.with_name(name), contents)
        assert cache.factor(model) == factor
    assert len(cache.files()) == 2


@pytest.mark.unix
def test_a_warm_start_keeps_the_rule_for_external_data(cli, cache, tmp_path):
    model = write_model(tmp_path / "model" / "m.onnx", 3, external=True)
    assert cache.factor(model) == 3
    model.with_name("weights").rename(tmp_path / "elsewhere")
    model.with_name("weights").symlink_to(tmp_path / "elsewhere")
    assert "outside the model's folder" in cli(*cache.command(model)[1:], status=2).stderr


def test_options_and_the_machine_have_entries_of_their_own(cache, model):
    choices = [(), ("--isa", "portable"), ("--machine", "arm"), ("--machine", "zen"), ("--shape", f"1x{SIDE}")]
    for options in [*choices, ("--threads", "3")]:
        assert cache.factor(model, *options) == 3
    # One of the two profiles may be this machine's own.
    assert len(choices) - 1 <= len(cache.files()) <= len(choices)


def cut(path, size):
    path.chmod(0o600)
    os.truncate(path, size)


def flip(path, offset):
    overwrite(path, bytes([path.read_bytes()[offset] ^ 1]), offset)


DAMAGES = {
    "empty": lambda path: cut(path, 0),
    "cut in the header": lambda path: cut(path, 50),
    "cut at the end": lambda path: cut(path, path.stat().st_size - 1),
    "longer": lambda path: overwrite(path, b"\0", path.stat().st_size),
    "another format": lambda path: overwrite(path, b"\2", 12),
    "another build": lambda path: flip(path, 16),
    "header": lambda path: flip(path, 85),
    "index": lambda path: flip(path, HEADER_BYTES + 150),
    "writable by others": lambda path: path.chmod(0o666),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_rebuilt(restride, cache, model, damage):
    cache.factor(model)
    [entry] = cache.files()
    sound = entry.read_bytes()
    DAMAGES[damage](entry)
    assert cache.factor(model) == 3
    assert (entry.read_bytes(), entry.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)) == (sound, 0)
    # Under Wine the file has no mode of our choosing.
    if not restride.with_suffix(".exe").exists():
        assert stat.S_IMODE(entry.stat().st_mode) == 0o400


def test_another_models_entry_under_this_name_is_not_used(cache, model, tmp_path):
    cache.factor(model)
    [entry] = cache.files()
    cache.factor(write_model(tmp_path / "other" / "m.onnx", 5))
    [foreign] = set(cache.files()) - {entry}
    foreign.replace(entry)
    assert cache.factor(model) == 3


def test_writers_that_are_killed_leave_nothing_wrong(cli, cache, settled):
    model = settled["large"]
    start = time.monotonic()
    cache.factor(model)
    seconds, moments = time.monotonic() - start, random.Random(0)
    for _ in range(25):
        for entry in cache.files():
            entry.unlink()
        with subprocess.Popen(cache.command(model), stdout=subprocess.DEVNULL) as writer:
            time.sleep(moments.uniform(0, seconds))
            writer.kill()
        cli("cache", "verify", "--cache-dir", cache.folder)
        assert cache.factor(model) == 3
    assert not [draft for draft in cache.files("part") if draft.stat().st_size]


def test_eight_writers_race_while_the_folder_is_deleted(cli, cache, settled):
    for deletes in (True, False):
        writers = [
            subprocess.Popen(cache.command(settled["large"]), stdout=subprocess.PIPE, text=True) for _ in range(8)
        ]
        while deletes and any(writer.poll() is None for writer in writers):
            shutil.rmtree(cache.folder, ignore_errors=True)
            time.sleep(0.02)
        assert [factor_in(writer.communicate()[0]) for writer in writers] == [3] * 8
    assert (len(cache.files()), cache.files("part")) == (1, [])
    cli("cache", "verify", "--cache-dir", cache.folder)


@pytest.mark.parametrize(("options", "cause"), [("size=64k", "No space left"), ("ro", "Read-only file system")])
@pytest.mark.unix
def test_a_full_or_read_only_disk_only_loses_the_speed(restride, cache, model, options, cause):
    cache.folder.mkdir(parents=True)
    mount = f'mount -t tmpfs -o {options},mode=700 none "$0" && "$@"; ended=$?; ls "$0" >&2; exit $ended'
    prefix = ["unshare", "-Urm", "sh", "-c", mount, cache.folder]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no process mount a file system of its own")
    assert cache.factor(model, prefix=prefix) == 3
    filling = [*prefix, restride, "cache", "fill", model, "--cache-dir", cache.folder]
    done = subprocess.run(filling, capture_output=True, text=True)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.unix
def test_so_does_a_limit_on_the_size_of_files(cache, model):
    assert cache.factor(model, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))) == 3
    assert cache.files() + cache.files("part") == []


@pytest.mark.parametrize("mode", [0o777, 0o1777, 0o770])
@pytest.mark.unix
def test_a_folder_that_others_can_write_to_is_refused(cli, cache, model, mode):
    cache.folder.mkdir(parents=True)
    cache.folder.chmod(mode)
    for command in (("run", model), ("cache", "clear")):
        assert "other users can write to it" in cli(*command, "--cache-dir", cache.folder, status=2).stderr
    assert "it is not a folder" in cli("run", model, "--cache-dir", model, status=2).stderr


def listed(cli, cache):
    return [line.split()[-1] for line in cli("cache", "--cache-dir", cache.folder).stdout.splitlines()[1:-1]]


def test_the_least_recently_used_go_first(cli, cache, tmp_path):
    a, b, c = (write_model(tmp_path / f"{name}.onnx", 3) for name in "abc")
    for model in (a, b, a, c):
        cache.factor(model, "--cache-limit", "600K")
        time.sleep(0.02)
    assert listed(cli, cache) == [str(c), str(a)]
    assert cache.factor(b, "--cache-limit", "100K") == 3
    assert sum(file.stat().st_size for file in cache.folder.iterdir()) <= 100 << 10


def test_fill_verify_and_clear(cli, cache, model):
    option = ("--cache-dir", cache.folder)
    assert "0 models" in cli("cache", "list", *option).stdout
    assert str(model) in cli("cache", "fill", model, *option).stdout
    entries = cache.inodes()
    assert cache.factor(model) == 3
    assert cache.inodes() == entries
    flip(cache.files()[0], 100_000)
    assert "Removed 1 damaged entry" in cli("cache", "verify", *option, status=1).stdout
    assert listed(cli, cache) == []

    cache.factor(model)
    bystanders = [cache.folder / name for name in ("notes.txt", "restride-0.1.0.model")]
    for file in bystanders:
        file.write_text("mine")
    assert "Removed 1 model" in cli("cache", "clear", *option).stdout
    assert sorted(cache.folder.iterdir()) == bystanders


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list"], "RESTRIDE_CACHE_DIR is not set"),
        (["fill"], "needs MODEL"),
        (["empty"], "list, verify, clear or fill"),
        (["clear", "folder"], "name the folder with --cache-dir"),
    ],
)
def test_bad_usage(cli, arguments, message):
    assert message in cli("cache", *arguments, status=2).stderr


def test_every_case_passes_from_the_cache_with_the_same_plan(cli, cache):
    cases = sorted((ROOT / "tests" / "cases").iterdir())
    cli("test", *cases, "--cache-dir", cache.folder)
    entries = cache.inodes()
    cli("test", *cases, "--cache-dir", cache.folder)
    assert cache.inodes() == entries
    assert len(entries) >= len(cases)
    demo = ROOT / "examples" / "demo.onnx"
    assert cli("dump", demo, "--cache-dir", cache.folder).stdout == cli("dump", demo).stdout
