import re
import subprocess
from xml.etree import ElementTree

import onnx
import pytest
from sample_models import AWKWARD_NAMES, DEMO, awkwardly_named, difference

SPLIT96_BYTES = 256 * 279 * 81 * 4

pytestmark = pytest.mark.usefixtures("working_folder")


@pytest.fixture
def dump(cli, tmp_path):
    def run(model, extension, *options):
        cli("dump", model, "-o", tmp_path / f"dump.{extension}", *options)
        return tmp_path / f"dump.{extension}"

    return run


def drawn_texts(dot_file):
    svg = subprocess.run(["dot", "-Tsvg", dot_file], capture_output=True, check=True).stdout
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_json_accounts_for_every_node_of_the_model(plan):
    steps = plan(DEMO)["steps"]
    sources = {source["name"] for step in steps for source in step["source_nodes"]}
    assert sources == {node.name for node in onnx.load(DEMO).graph.node}
    for index, step in enumerate(steps):
        assert step["executed"] == (step["role"] != "view")
        assert step["layout"] == step["outputs"][0]["layout"]
        assert all(tensor.get("step", -1) < index for tensor in step["inputs"])


def test_json_has_times_only_after_a_profile(plan):
    assert all(step["time_us"] is None for step in plan(DEMO)["steps"])
    assert all((step["time_us"] is not None) == step["executed"] for step in plan(DEMO, "--profile")["steps"])


def test_text_has_a_row_for_each_step(cli, plan):
    rows = [line.split() for line in cli("dump", DEMO).stdout.splitlines() if line.startswith("#")]
    assert [(row[1].split("+")[0], row[2], row[4]) for row in rows] == [
        (step["op"], step["role"], step["layout"]) for step in plan(DEMO)["steps"]
    ]


def test_profile_shares_add_up_and_views_are_not_run(cli):
    text = cli("bench", DEMO, "--seconds", 0.01, "--profile", "--split", "view").stdout
    rows = [line for line in text.splitlines() if line.startswith("#")]
    assert "not run" in next(row for row in rows if " Split " in row)
    assert sum(map(float, re.findall(r"([\d.]+)%", "".join(rows)))) == pytest.approx(100, abs=1)


def test_explanation_sums_the_copies_up_and_groups_like_cases(cli, workload):
    copies = cli("explain", workload("split96"), "--split", "view").stdout.partition("\nCopies\n")[2]
    summary, *entries = copies.split("\n\n")
    assert re.search(rf"96 Reorders +96 executed +{SPLIT96_BYTES / 1e6:.1f} MB copied", summary)
    assert [entry.split(":")[0] for entry in entries] == ["96 Reorders", "96 Split outputs"]
    assert all(word in entries[0] for word in ("because", "forced by", "output_1", "alternative", "advice"))


@pytest.mark.parametrize(("layout", "tag"), [("planar", "abcd"), ("channels-last", "acdb"), ("blocked8", "aBcd8b")])
def test_execution_graph_has_openvinos_form(dump, layout, tag):
    net = ElementTree.parse(dump(DEMO, "xml", "--layout", layout, "--split", "view", "--profile")).getroot()
    layers = {layer.get("id"): layer for layer in net.find("layers")}
    data = {layer.get("name"): layer.find("data").attrib for layer in layers.values() if layer.get("type") != "Const"}
    assert data["split"]["execTimeMcs"] == "not_executed"
    assert int(data["wide"]["execTimeMcs"]) > 0
    assert data["wide"]["originalLayersNames"] == "wide,wide_relu"
    assert data["wide"]["outputLayouts"] == tag

    def dims(edge, end, side):
        return [dim.text for dim in layers[edge.get(f"{end}-layer")].find(f"{side}/*[@id='{edge.get(f'{end}-port')}']")]

    assert len(net.find("edges")) == len(net.findall(".//input/port"))
    assert all(dims(edge, "from", "output") == dims(edge, "to", "input") for edge in net.find("edges"))


def test_execution_graph_names_types_of_less_than_a_byte(dump, tmp_path):
    model = tmp_path / "m.rir"
    model.write_text("input %x : float32[4]\n%y = Cast(%x) {to=22}\noutput %y\n")
    cast = ElementTree.parse(dump(model, "xml")).find(".//layer[@type='Cast']")
    assert (cast.find("data").get("outputPrecisions"), cast.find("output/port").get("precision")) == ("i4", "I4")


def test_names_survive_in_json(plan, tmp_path):
    report = plan(awkwardly_named(tmp_path / "m.onnx"))
    assert {step["name"] for step in report["steps"] if step["op"] == "Split"} == set(AWKWARD_NAMES)


def test_names_survive_in_xml(dump, tmp_path):
    net = ElementTree.parse(dump(awkwardly_named(tmp_path / "m.onnx"), "xml"))
    names = {layer.get("name") for layer in net.findall(".//layer[@type='Split']")}
    assert len(names) == len(AWKWARD_NAMES)
    assert names >= {*AWKWARD_NAMES[:4], "bell\\x07 escape\\x1b[2J"}


def test_names_survive_in_dot(dump, tmp_path):
    texts = drawn_texts(dump(awkwardly_named(tmp_path / "m.onnx"), "dot"))
    assert set(texts) >= {*AWKWARD_NAMES[:3], "two\\x0alines\\x09and a tab"}
    assert texts.count("Split") == len(AWKWARD_NAMES)


@pytest.mark.parametrize("command", [["dump"], ["explain"], ["run"], ["bench", "--seconds=0.001", "--profile"]])
def test_names_cannot_steer_a_terminal(cli, tmp_path, command):
    text = cli(*command, awkwardly_named(tmp_path / "m.onnx")).stdout
    assert AWKWARD_NAMES[0] in text
    assert not re.search(r"[\x00-\x09\x0b-\x1f]|two\n", text)


def test_a_name_that_is_not_utf8_gives_valid_files(dump, plan, tmp_path):
    model = difference(tmp_path / "m.onnx", names=("a", "?!?!?!"))
    model.write_bytes(model.read_bytes().replace(b"?!?!?!", b"\xffz\xed\xa0\x80\xc3"))
    shown = r"\xffz\xed\xa0\x80\xc3"
    assert plan(model)["inputs"][1]["name"] == shown
    assert ElementTree.parse(dump(model, "xml")).find(".//layer[@id='1']").get("name") == shown
    assert shown in drawn_texts(dump(model, "dot"))
