"""`restride compare`. Verdicts come from stand-ins for other builds that report scripted times, never from a clock."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import onnx
import pytest
from browser import Browser, find_chromium
from onnx.helper import make_node
from sample_models import AWKWARD_NAMES, DEMO, difference, save, unknown_operators

from operator_graphs import make_model, value

ONE_PAIR = ("--seconds", "0.001", "--process-seconds", "0.001", "--threads", "1")


def script(path, body):
    path.write_text(f'#!/bin/sh\n[ "$1" != --version ] || exec echo restride 9.9\n{body}\n')
    path.chmod(0o755)
    return path


def figures(**microseconds):
    steps = [
        {"name": name, "op": "Conv", "executed": True, "source_nodes": [{"name": name}], "time_us": time}
        for name, time in microseconds.items()
    ]
    device = {"version": "9.9", "cpu": "Abacus", "isa": "beads", "threads": 7}
    return {"median_ms": sum(microseconds.values()) / 1000, **device, "profile": {**device, "steps": steps}}


@pytest.fixture
def stand_in(restride, tmp_path):
    """A build whose `bench` gives these reports in turn, and logs its name. Its other commands are the real ones."""

    def make(name, *reports):
        for index, report in enumerate(reports):
            (tmp_path / f"{name}.{index}").write_text(json.dumps(report))
        (tmp_path / f"{name}.count").write_text("0\n")
        body = f"""[ "$1" = bench ] || exec '{restride}' "$@"
            echo {name} >> '{tmp_path}/turns'
            read count < "$0.count"; echo $((count + 1)) > "$0.count"
            while [ "$1" != --json ]; do shift; done
            exec cp "$0.$((count % {len(reports)}))" "$2" """
        return f"--{name}-binary", script(tmp_path / name, body)

    return make


@pytest.fixture
def model(tmp_path):
    return difference(tmp_path / "sub.onnx")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """No test may leave a temporary file."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield
    assert list(folder.glob("restride*")) == []


@pytest.fixture
def compare(cli, tmp_path):
    def run(*arguments, status=0):
        done = cli("compare", *arguments, "--json", tmp_path / "report.json", status=status)
        assert "\x1b" not in done.stdout + done.stderr
        return json.loads((tmp_path / "report.json").read_text(encoding="utf-8")), done

    return run


@pytest.mark.parametrize(
    ("new_time", "options", "verdict", "status"),
    [(1150, (), "slower", 1), (800, (), "faster", 0), (1030, (), "same", 0), (1150, ("--threshold", "20"), "same", 0)],
)
@pytest.mark.unix
def test_the_verdict_follows_the_ratio_and_the_threshold(compare, stand_in, model, new_time, options, verdict, status):
    sides = *stand_in("old", figures(a=1000)), *stand_in("new", figures(a=new_time))
    report, done = compare(model, *sides, *options, status=status)
    assert report["verdict"] == verdict and f": {verdict}\n" in done.stdout and done.stderr == ""
    assert [report["ratio"], *report["interval"]] == pytest.approx([new_time / 1000] * 3)
    assert report["new"]["samples_ms"] == [new_time / 1000] * report["pairs"]
    assert [report["old"][key] for key in ("version", "cpu", "isa", "threads")] == ["9.9", "Abacus", "beads", 7]
    assert "version 9.9 on Abacus (beads, 7 threads)" in done.stdout


@pytest.mark.unix
def test_the_changed_node_is_named_and_a_noisy_one_is_not(compare, stand_in, model, tmp_path):
    old = stand_in("old", figures(steady=1000, noisy=1000, changed=1000))
    new = stand_in("new", *(figures(steady=1000, noisy=noisy, changed=1600) for noisy in (900, 1900, 1200)))
    report, done = compare(model, *old, *new, status=1)
    assert [(node["source_nodes"], node["change_ms"]) for node in report["nodes"]] == [
        (["changed"], pytest.approx(0.6))
    ]
    assert 'Conv "changed"' in done.stdout and "noisy" not in done.stdout.split("Nodes")[1]
    turns = (tmp_path / "turns").read_text().split()
    assert all({first, second} == {"old", "new"} for first, second in zip(turns[::2], turns[1::2], strict=True))


@pytest.mark.unix
def test_a_node_is_named_although_whole_profiles_are_slow(compare, stand_in, model):
    old = stand_in("old", *({**figures(a=1000 * x, b=1000 * x), "median_ms": 2} for x in (1, 1, 2, 2, 1)))
    new = stand_in("new", {**figures(a=1000, b=1600), "median_ms": 2.6})
    assert [node["source_nodes"] for node in compare(model, *old, *new, status=1)[0]["nodes"]] == [["b"]]


@pytest.mark.unix
def test_noise_that_does_not_settle_is_inconclusive(compare, stand_in, model):
    sides = *stand_in("old", figures(a=1000)), *stand_in("new", figures(a=500), figures(a=2000))
    report, done = compare(model, *sides, "--seconds", "0.3")
    assert (report["verdict"], report["nodes"]) == ("inconclusive", []) and "The time ran out" in done.stdout


@pytest.mark.unix
def test_a_build_that_reports_only_its_median_still_gets_a_verdict(compare, stand_in, model):
    report, done = compare(model, *stand_in("old", {"median_ms": 1}), *stand_in("new", {"median_ms": 2}), status=1)
    assert (report["old"]["cpu"], report["nodes"], report["plan_changes"]) == (None, [], [])
    assert report["outputs"]["identical"] and "No node can be named" in done.stdout


@pytest.mark.unix
def test_a_tight_limit_shortens_the_processes_and_leaves_out_the_profiles(compare, restride, model, tmp_path):
    """Loading is said to take 2 s, so a process would time half a second, and 24 pairs would not fit."""
    sides = []
    for name, milliseconds in (("old", 1), ("new", 2)):
        (tmp_path / f"{name}.json").write_text(json.dumps({**figures(a=1000 * milliseconds), "first_ms": 2000}))
        body = f"""[ "$1" = bench ] || exec '{restride}' "$@"
            while [ "$1" != --seconds ]; do shift; done
            echo "$2 $5" >> '{tmp_path}/asked'
            exec cp "$0.json" "$4" """
        sides += [f"--{name}-binary", script(tmp_path / name, body)]
    for limit, hurried in (("1000", False), ("12", True)):
        (tmp_path / "asked").write_text("")
        report, _ = compare(model, *sides, "--seconds", limit, status=1)
        asked = [line.split() for line in (tmp_path / "asked").read_text().splitlines()][2 : 2 + 2 * report["pairs"]]
        assert {float(words[0]) < 0.5 for words in asked} == {hurried}
        assert any("--profile" in words for words in asked) != hurried


def test_options_reach_their_sides_and_the_plan_shows_it(compare):
    report, _ = compare(DEMO, *ONE_PAIR, "--old", "--layout planar", "--new=--layout 'blocked8' --streams 1")
    assert report["new"]["options"] == ["--threads", "1", "--layout", "blocked8", "--streams", "1"]
    assert (report["verdict"], report["interval"], report["pairs"]) == ("inconclusive", None, 1)
    changes = [(change["name"], change["kind"], change["text"]) for change in report["plan_changes"]]
    assert ("pool", "layout", "layout planar -> blocked8") in changes
    assert report["outputs"]["agree"] and report["old"]["threads"] == 1


def test_every_option_for_compiling_goes_to_both_sides(compare, cli, model):
    options = ["--memory-budget", "1G", "--shape", "a=2x?", "--hint", "latency", "--strided-outputs"]
    report, _ = compare(model, *options, *ONE_PAIR, "--new", "--strided-outputs")
    assert report["old"]["options"] == report["new"]["options"][:-1] == [*options, "--threads", "1"]
    assert "memory budget" in cli("compare", DEMO, "--memory-budget", "50K", status=2).stderr


@pytest.mark.unix
def test_a_closed_pipe_leaves_no_temporary_folder(restride, tmp_path):
    for name in "ab":
        difference(tmp_path / "models" / f"{name}.onnx")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([restride, "compare", tmp_path / "models", *ONE_PAIR], stdout=writer, check=False)
    os.close(writer)
    assert done.returncode == -signal.SIGPIPE
    assert list((tmp_path / "scratch").iterdir()) == []


def test_inputs_and_outputs_are_matched_by_name(compare, tmp_path):
    nodes = [make_node("Sub", ["a", "b"], ["y"]), make_node("Neg", ["a"], ["z"])]
    old = save(make_model(nodes, [value(x, ["n"]) for x in "ab"], [value(x, ["n"]) for x in "yz"]), tmp_path / "o.onnx")
    new = save(make_model(nodes, [value(x, [5]) for x in "ba"], [value(x, [5]) for x in "zy"]), tmp_path / "n.onnx")
    assert compare(old, "--new-model", new, *ONE_PAIR)[0]["outputs"]["identical"]


def test_outputs_that_differ_are_reported(compare, model, tmp_path):
    swapped = difference(tmp_path / "swapped.onnx", names=("b", "a"))
    report, done = compare(model, "--new-model", swapped, *ONE_PAIR)
    assert report["outputs"]["agree"] is False and 'DIFFER: "y": 6 of 6 values differ; at worst' in done.stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": (2, 4)}, '"a" is float32[2,3] in the old one, and float32[2,4] in the new one'),
        ({"element_type": onnx.TensorProto.INT32}, "and int32[2,3] in the new one"),
        ({"names": ("a", "c")}, 'the new one has no "b"'),
    ],
)
def test_models_with_different_inputs_are_refused(cli, model, tmp_path, change, cause):
    message = cli("compare", model, "--new-model", difference(tmp_path / "other.onnx", **change), status=2).stderr
    assert "different inputs" in message and cause in message


@pytest.mark.unix
def test_bad_usage_and_bad_binaries_are_refused_with_the_cause(cli, model, tmp_path):
    for arguments, cause in [
        (("--old-binary", tmp_path / "missing"), "No such file"),
        (("--new-binary", "true"), "the new side (true): this is no working Restride"),
        (("--new-binary", script(tmp_path / "silent", "")), "median_ms"),
        (("--old-binary", script(tmp_path / "killed", "kill -KILL $$")), "signal 9"),
        (("--new", "--frobnicate"), "unknown option --frobnicate"),
        (("--new", "--layout 'planar"), "leaves a quote open"),
        (("--old", "--json x"), "--old cannot have --json"),
        (("--threshold", "0"), "a percentage above 0"),
        (("--new-model", tmp_path), "two files or two folders"),
        (("--html", model), "would overwrite the model"),
        (("--json", tmp_path / "missing" / "report.json"), "cannot write"),
    ]:
        assert cause in cli("compare", model, *arguments, status=2).stderr


def test_a_folder_goes_on_past_a_model_that_fails(compare, tmp_path):
    folder = unknown_operators(tmp_path / "models" / "a.onnx").parent
    difference(folder / "b.onnx")
    report, done = compare(folder, *ONE_PAIR, status=2)
    failed, compared = report["models"]
    assert "Frobnicate" in failed["error"] and "Frobnicate" in done.stderr and compared["pairs"] == 1
    assert "1 inconclusive, 1 failed" in done.stdout


@pytest.mark.unix
def test_many_models_need_more_evidence_for_each(compare, stand_in, model, tmp_path):
    sides = *stand_in("old", figures(a=1000)), *stand_in("new", figures(a=1500))
    folder = tmp_path / "models"
    for index in range(3):
        difference(folder / f"{index}.onnx")
    alone, together = compare(model, *sides, status=1)[0], compare(folder, *sides, status=1)[0]
    assert together["verdict"] == "slower" and all(each["pairs"] > alone["pairs"] for each in together["models"])


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.unix
def test_an_interruption_ends_the_children_and_a_terminal_shows_progress(restride, model, tmp_path, ending):
    stalling = script(tmp_path / "stalling", 'sleep 100 & echo $! > "$0.part"; mv "$0.part" "$0.pid"; wait')
    terminal, its_end = pty.openpty()
    command = [restride, "compare", model, "--new-binary", stalling]
    process = subprocess.Popen(command, stderr=its_end, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL))
    wait_until(stalling.with_suffix(".pid").exists)
    process.send_signal(ending)
    assert process.wait(60) == -ending
    wait_until(lambda: not is_running(int(stalling.with_suffix(".pid").read_text())))
    assert b"Loading" in os.read(terminal, 4096)
    os.close(terminal)
    os.close(its_end)


@pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")
@pytest.mark.unix
def test_the_page_draws_every_process_and_shows_names_as_text(compare, stand_in, model, tmp_path, monkeypatch):
    names = AWKWARD_NAMES[:3]
    old = stand_in("old", *(figures(**dict.fromkeys(names, time)) for time in (1000, 1010)))
    new = stand_in("new", figures(**dict.fromkeys(names, 1500)))
    report, _ = compare(model, *old, *new, "--html", tmp_path / "page.html", status=1)
    monkeypatch.delenv("TMPDIR")  # Chromium's socket needs a short path
    page = Browser(tmp_path / "profile")
    try:
        page.open(tmp_path / "page.html")
        assert sorted(page.each(".nodes td:first-child", "node.textContent")) == sorted(f'Conv "{x}"' for x in names)
        assert page.each("script, img", "1") == [] and len(page.seen("Network.requestWillBeSent")) == 1
        old_dots, new_dots = (page.each(f".{side} circle", "node.cx.baseVal.value") for side in ("old", "new"))
        assert len(old_dots) == len(new_dots) == report["pairs"] and max(old_dots) < min(new_dots)
    finally:
        page.close()
