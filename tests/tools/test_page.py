"""The HTML report, in a real browser."""

import itertools

import pytest
from browser import Browser, find_chromium
from sample_models import AWKWARD_NAMES, DEMO, awkwardly_named, densely_connected

pytestmark = pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, cli, tmp_path):
    """Opens a model's page. Afterwards the page must have raised no error and asked for nothing but itself."""
    file = tmp_path / "graph.html"

    def open_page(model, *options, view="graph"):
        cli("dump", model, "-o", file, *options)
        browser.open(file)
        if view == "graph":
            browser.click("#show-graph")
        return browser

    yield open_page
    assert browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded") == []
    assert [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")] == [file.as_uri()]


def panel_text(page):
    return page.each("#panel", "node.textContent")[0]


def overlap(one, other):
    return all(
        one[low] < other[high] and other[low] < one[high] for low, high in (("left", "right"), ("top", "bottom"))
    )


def test_the_page_opens_with_the_time_and_the_actions(show, workload):
    page = show(workload("split96"), view="summary")
    assert page.boxes("#canvas")[0]["width"] == 0
    assert "Copies" in page.each("td button", "node.textContent")
    assert page.each(".action code", "node.textContent") == ["--strided-outputs"]


@pytest.mark.parametrize("options", [(), ("--profile",)])
def test_the_roofline_has_a_dot_for_each_step_with_arithmetic_which_leads_to_it(show, plan, options):
    steps, page = plan(DEMO)["steps"], show(DEMO, *options, view="summary")
    [plot], dots = page.boxes("#roofline"), page.boxes("#roofline circle")
    assert len(dots) == sum(step["flops"] > 0 for step in steps)
    assert all(overlap(dot, plot) for dot in dots)
    name = page.each("#roofline circle", "node.textContent")[-1].splitlines()[0].split()[-1]
    page.click("#roofline circle:last-of-type")
    assert page.each(".vertex.selected .name", "node.textContent") == [name]


def test_every_step_is_drawn_in_its_layouts_colour(show, plan):
    options = ("--layout", "blocked8", "--node-layout", "pool=channels-last")
    steps, page = plan(DEMO, *options)["steps"], show(DEMO, *options)
    legend = dict(page.each(".key", "[node.textContent, getComputedStyle(node, '::before').backgroundColor]"))
    assert len({legend[layout] for layout in ("planar", "channels-last", "blocked8", "blocked16")}) == 4
    fills = page.each(".vertex:not(.boundary, .view) .box", "getComputedStyle(node).fill")
    assert fills == [legend[step["layout"]] for step in steps if step["executed"]]
    dashed = page.each(".vertex:not(.boundary) .box", "getComputedStyle(node).strokeDasharray !== 'none'")
    assert dashed == [not step["executed"] for step in steps]


def test_clicking_a_copy_explains_it(show, plan):
    report, page = plan(DEMO, "--split", "copy"), show(DEMO, "--split", "copy")
    page.click("#fit")
    page.click(".vertex.copy")
    note = next(note for note in report["notes"] if note["is_copy"])
    assert note["reason"] in panel_text(page)
    assert note["advice"] in panel_text(page)


def test_times_are_shown_after_a_profile(show):
    assert show(DEMO).boxes(".bar") == []
    page = show(DEMO, "--profile")
    assert len(page.boxes(".bar")) == len(page.boxes(".vertex.compute, .vertex.copy"))
    assert "Slowest steps" in panel_text(page)


def test_dragging_pans_and_the_buttons_zoom(show):
    page = show(DEMO)
    before = page.boxes(".vertex")[0]
    page.drag(10, 300, 40, 25)
    moved = page.boxes(".vertex")[0]
    assert (moved["x"] - before["x"], moved["y"] - before["y"]) == pytest.approx((40, 25), abs=0.1)
    page.click("#zoom-in")
    assert page.boxes(".vertex")[0]["width"] > 1.2 * before["width"]


def test_search_brings_a_distant_node_into_sight(show, tmp_path):
    page = show(densely_connected(tmp_path / "m.onnx"))
    page.type("#search", "CONV11")
    assert page.each(".match .name", "node.textContent") == ["conv11"]
    assert overlap(page.boxes(".match")[0], page.boxes("#canvas")[0])


def test_a_densely_connected_graph_is_narrow_and_no_edge_crosses_a_box(show, tmp_path):
    page = show(densely_connected(tmp_path / "m.onnx"))
    boxes = page.boxes(".box")
    assert not any(itertools.starmap(overlap, itertools.combinations(boxes, 2)))
    assert page.boxes("#scene")[0]["width"] < page.boxes("#canvas")[0]["width"]
    points_in_boxes = """[...Array(49).keys()]
        .map((i) => node.getPointAtLength(((i + 1) / 50) * node.getTotalLength()))
        .filter((p) => state.vertices.some((v) => Math.abs(p.x - v.x) < 94 && p.y > v.y + 1 && p.y < v.y + 51))
        .length"""
    assert sum(page.each(".edge", points_in_boxes)) == 0


def test_like_branches_are_folded_until_asked_for(show, workload):
    page = show(workload("split96"), "--split", "view")
    assert page.each(".title", "node.textContent") == ["Input", "Split", "96 \u00d7 Reorder", "96 \u00d7 Output"]
    page.click("#fold")
    assert len(page.boxes(".vertex.copy")) == 96


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_names_stay_text(show, tmp_path, name):
    page = show(awkwardly_named(tmp_path / "m.onnx"))
    page.type("#search", name[:3] if "\n" in name else name[:9])
    assert name in panel_text(page)
    assert page.evaluate("[document.scripts.length, document.images.length, document.title === 'taken']") == [
        2,
        0,
        False,
    ]
