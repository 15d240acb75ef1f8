"""librestride_ort.so in stock ONNX Runtime, whose own CPU provider is the oracle."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx.helper import make_node

from agreement import disagreement, rounded_outputs
from networks import NETWORKS
from operator_graphs import OPERATOR_GRAPHS
from pages import ROOT, example
from provider import PROVIDER, provider_options
from workloads import random_inputs, read_graph

DEMO = ROOT / "examples" / "demo.onnx"
WORKLOADS = [*OPERATOR_GRAPHS, *(pytest.param(name, marks=pytest.mark.networks) for name in NETWORKS)]

# An operator of ONNX Runtime's own, which Restride lacks.
FOREIGN = "com.microsoft.Inverse"
MATRIX = np.array([[2, 1], [0.5, 3]], np.float32)


@pytest.fixture(scope="module", autouse=True)
def library(build):
    path = build / "librestride_ort.so"
    if not path.exists() and os.environ.get("RESTRIDE_WITHOUT_ORT"):
        pytest.skip("RESTRIDE_WITHOUT_ORT is set, and the provider is not built")
    assert path.exists(), f"{path} is missing: see docs/onnxruntime.md, or set RESTRIDE_WITHOUT_ORT=1"
    onnxruntime.register_execution_provider_library("restride_tests", str(path))
    return path


def parse(text):
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1, "ai.onnx.ml": 3]>'
    return onnx.parser.parse_model(header + text)


def source_of(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)


def open_session(model, whole=True, configure=lambda options: None, **choices):
    options = provider_options(onnxruntime, **choices)
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
    configure(options)
    return onnxruntime.InferenceSession(source_of(model), options, enable_fallback=False)


def expected_of(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Its fusions may quantise what the model does not.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source_of(model), options, ["CPUExecutionProvider"]).run(None, feeds)


def assert_same(actual, expected, rounded=frozenset()):
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, list):
            assert_same(ours, theirs)
        elif isinstance(theirs, dict) or theirs.dtype == object:
            assert np.all(ours == theirs)
    numbers = [i for i, each in enumerate(expected) if isinstance(each, np.ndarray) and each.dtype != object]
    assert disagreement([actual[i] for i in numbers], [expected[i] for i in numbers], set(rounded)) is None


@pytest.fixture
def check(tmp_path):
    """check(model, feeds, ...) compares each run with the oracle. It gives what ran: "group", or an operator's name."""

    def profile(options):
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")

    def run(model, *all_feeds, whole=False, rounded=frozenset(), **choices):
        session = open_session(model, whole, profile, **choices)
        for feeds in all_feeds:
            assert_same(session.run(None, feeds), expected_of(model, feeds), rounded)
        events = json.loads(Path(session.end_profiling()).read_text())
        kernels = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
        return ["group" if kernel["provider"] == PROVIDER else kernel["op_name"] for kernel in kernels]

    return run


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_runs_as_one_group(check, workload, name):
    graph = read_graph(workload(name))
    assert check(workload(name), random_inputs(graph), whole=True, rounded=rounded_outputs(graph)) == ["group"]


def executed_steps(report):
    rows = (line.split() for line in report.splitlines() if re.match(r"#\d", line))
    return sorted((op, kernel, layout) for _, op, role, kernel, layout, *_ in rows if role != "view")


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_optimiser_of_onnx_runtime_does_not_change_the_kernels(cli, workload, capfd, name):
    session = open_session(workload(name), True, lambda options: setattr(options, "log_severity_level", 0))
    session.run(None, random_inputs(read_graph(workload(name))))
    steps = executed_steps(capfd.readouterr().err)
    assert steps
    assert steps == executed_steps(cli("dump", workload(name)).stdout)


def test_a_default_that_onnx_runtime_fills_in_is_accepted(check):
    model = parse("""g (float[1,16] x, uint8[2,1,8] w, float[2] scales) => (y) {
        y = com.microsoft.MatMulNBits<K = 16, N = 2, block_size = 16>(x, w, scales) }""")
    feeds = {
        "x": np.ones((1, 16), np.float32),
        "w": np.arange(16, dtype=np.uint8).reshape(2, 1, 8),
        "scales": MATRIX[0],
    }
    assert check(model, feeds, whole=True) == ["group"]


def test_an_unknown_operator_runs_between_two_groups(check, capfd):
    model = parse(f"g (float[2,2] x) => (float[2,2] y) {{ a = Relu(x) b = Sqrt(a) c = {FOREIGN}(b) y = Tanh(c) }}")
    assert check(model, {"x": MATRIX}) == ["group", "Inverse", "group"]
    open_session(model, False, lambda options: setattr(options, "log_severity_level", 1))
    assert re.search(r"Inverse .* is left to ONNX Runtime", capfd.readouterr().err)
    with pytest.raises(Exception, match="fallback"):
        open_session(model)


def test_a_path_around_an_unknown_operator_does_not_join_its_ends(check):
    model = parse(f"""g (float[2,2] x) => (float[2,2] y, float[2,2] side) {{
        a = Sqrt(x) b = {FOREIGN}(a) side = Neg(a) c = Sub(b, a) d = {FOREIGN}(c) e = Sub(side, d) y = Div(e, c) }}""")
    assert check(model, {"x": MATRIX}) == ["group", "Inverse", "group", "Inverse", "group"]


def test_parallel_branches_share_their_groups(check):
    model = parse(f"""g (float[2,2] x, float[2,2] z) => (float[2,2] y) {{
        a = Sqrt(x) b = {FOREIGN}(a) c = Tanh(b) d = Exp(z) e = {FOREIGN}(d) f = Neg(e) y = Sub(f, c) }}""")
    assert check(model, {"x": MATRIX, "z": MATRIX.T.copy()}) == ["group", "Inverse", "Inverse", "group"]


def test_a_quantised_weight_stays_with_its_reader(check):
    model = parse(f"""g (float[2,2] x) => (float[2,2] y) <int8[2,2] q = {{1, -2, 3, 4}}, float scale = {{0.5}}> {{
        w = DequantizeLinear(q, scale) a = {FOREIGN}(x) y = MatMul(a, w) }}""")
    assert check(model, {"x": MATRIX}) == ["Inverse", "group"]


def test_a_rank_that_only_restride_knows_does_not_cut_a_group(check):
    model = parse(f"""g (float[2,2] x, float[n,m,k] like) => (y) {{
        a = {FOREIGN}(x) b = Tanh(a) dims = Shape(like) back = Abs(dims) c = Reshape(b, back) y = Transpose(c) }}""")
    assert check(model, {"x": MATRIX, "like": np.zeros((1, 4, 1), np.float32)}).count("group") <= 2


def test_strings_and_maps_are_left(check):
    model = parse("""g (float[1,2] x) => (string[1,2] text, seq(map(int64, float)) scores) {
        a = Floor(x) b = Cast<to = 6>(a) text = Cast<to = 8>(b)
        scores = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 7]>(a) }""")
    assert sorted(check(model, {"x": MATRIX[:1]})) == ["Cast", "ZipMap", "group"]


def test_a_sequence_is_claimed_only_inside_a_group(check):
    start = "a = Sqrt(x) s = SequenceConstruct(a, x)"
    inside = parse(f"g (float[2,2] x) => (y) {{ {start} y = ConcatFromSequence<axis = 0>(s) }}")
    assert check(inside, {"x": MATRIX}, whole=True) == ["group"]
    output = parse(f"g (float[2,2] x) => (seq(float[2,2]) t) {{ {start} t = SequenceInsert(s, x) }}")
    assert check(output, {"x": MATRIX}) == ["group", "SequenceConstruct", "SequenceInsert"]
    across = parse(f"""g (float[2,2] x) => (y) {{
        {start} b = {FOREIGN}(a) t = SequenceInsert(s, b) c = ConcatFromSequence<axis = 0>(t) y = Neg(c) }}""")
    assert check(across, {"x": MATRIX}).count("group") == 2


def test_a_group_may_end_in_a_sequence_that_nobody_reads(check):
    model = parse(f"g (float[2,2] x) => (y) {{ y = {FOREIGN}(x) unread = SequenceConstruct(y, x) }}")
    assert "Inverse" in check(model, {"x": MATRIX})


def branches(before, then):
    return parse(f"""g (bool flag, float[2,2] x) => (float[2,2] y) <float[2] w = {{3, 4}}> {{
        outer = {before}(x)
        y = If(flag) <then_branch = yes () => (float[2,2] t) {{ a = Mul(outer, w) b = {then}(a) t = Neg(b) }},
                      else_branch = no () => (float[2,2] e) <float[1] own = {{5}}> {{ e = Sub(x, own) }}> }}""")


BOTH_WAYS = [{"flag": np.array(flag), "x": MATRIX} for flag in (True, False)]


def test_an_if_is_claimed_with_its_branches(check):
    assert check(branches("Sqrt", "Tanh"), *BOTH_WAYS, whole=True) == ["group", "group"]


def test_what_a_branch_reads_from_outside_is_an_edge(check):
    assert check(branches(FOREIGN, "Tanh"), *BOTH_WAYS) == ["Inverse", "group"] * 2


def test_a_branch_with_an_unknown_operator_is_split(check):
    assert check(branches("Sqrt", FOREIGN), BOTH_WAYS[0]) == ["group", "group", "Inverse", "group", "If"]
    assert check(branches("Sqrt", FOREIGN), BOTH_WAYS[1]) == ["group", "group", "If"]


def test_loops_and_scans_are_claimed(check):
    model = parse("""g (int64 count, float[2,2] x) => (y, sums) {
        grown, all = Loop(count, "", x) <body = step (int64 i, bool go, float[n,2] old) => (bool on, new, float s) {
            on = Identity(go) new = Concat<axis = 0>(old, x) s = ReduceSum<keepdims = 0>(new) }>
        zero = ReduceMin<keepdims = 0>(x)
        y, sums = Scan<num_scan_inputs = 1, body = add (float sum, float item) => (float next, float seen) {
            next = Add(sum, item) seen = Neg(next) }>(zero, all) }""")
    feeds = [{"count": np.array(count), "x": MATRIX} for count in (3, 1)]
    assert check(model, *feeds, whole=True) == ["group", "group"]


@pytest.mark.parametrize("last", ["Tanh", "NonZero"])
def test_shapes_may_change_between_runs(check, last):
    model = parse(f"g (float[n,3] x, float[3] z) => (y) {{ a = Sub(z, x) b = Relu(a) y = {last}(b) }}")
    random = np.random.default_rng(0)
    feeds = [{"x": random.standard_normal((n, 3), np.float32), "z": np.ones(3, np.float32)} for n in (2, 900, 0, 2)]
    assert check(model, *feeds, whole=True) == ["group"] * 4


def test_stale_shapes_of_inner_values_are_not_believed(check):
    model = parse(f"""g (float[n,2,2] x) => (y) <float[1,2,2] a> {{ a = {FOREIGN}(x) y = Tanh(a) }}""")
    assert check(model, {"x": np.stack([MATRIX] * 3)}) == ["Inverse", "group"]


def test_an_initializer_that_is_an_input_can_be_overridden(check):
    model = parse("g (float[2,2] x, float[2] w) => (y) <float[2] w = {3, 4}> { y = Mul(x, w) }")
    assert check(model, {"x": MATRIX}, {"x": MATRIX, "w": MATRIX[0]}, whole=True) == ["group", "group"]


def test_a_long_chain_with_many_groups(check):
    model = parse("g (float[2,2] v0) => (float[2,2] v3000) {}")
    for i in range(3000):
        domain, _, op = (FOREIGN if i % 100 == 50 else "Abs").rpartition(".")
        model.graph.node.append(make_node(op, [f"v{i}"], [f"v{i + 1}"], domain=domain))
    assert check(model, {"v0": MATRIX}) == ["group", "Inverse"] * 30 + ["group"]


@pytest.mark.parametrize("pool", ["onnxruntime", "restride"])
def test_runs_at_the_same_time_keep_apart(pool):
    model = parse("g (float[n,256] x, float[256,256] w) => (y) { a = MatMul(x, w) y = Relu(a) }")
    session = open_session(model, thread_pool=pool)

    def run(seed):
        random = np.random.default_rng(seed)
        x, w = (random.integers(-4, 5, (rows, 256)).astype(np.float32) for rows in (40 + seed % 7, 256))
        np.testing.assert_array_equal(session.run(None, {"x": x, "w": w})[0], np.maximum(x @ w, 0))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(run, range(100)))


@pytest.mark.parametrize(("session_threads", "threads"), [(1, 4), (3, 3), (6, 2), (2, 7)])
def test_many_steps_run_on_however_many_threads_the_session_has(session_threads, threads):
    steps = " ".join(f"v{i + 1} = MatMul(v{i}, w)" for i in range(8))
    model = parse(f"g (float[192,192] v0, float[192,192] w, int64[1] at) => (y) {{ {steps} y = Gather(v8, at) }}")
    choices = {"thread_pool": "onnxruntime", "threads": threads}
    session = open_session(model, True, lambda each: setattr(each, "intra_op_num_threads", session_threads), **choices)
    shift = np.roll(np.eye(192, dtype=np.float32), 1, axis=1)

    def run(row):
        feeds = {"v0": np.random.default_rng(row).random((192, 192), np.float32), "w": shift, "at": np.array([row])}
        if row < 192:
            np.testing.assert_array_equal(session.run(None, feeds)[0][0], np.roll(feeds["v0"][row], 8))
        else:
            with pytest.raises(Exception, match="Gather"):
                session.run(None, feeds)

    with ThreadPoolExecutor(3) as callers:
        list(callers.map(run, range(0, 200, 4)))


def test_only_a_pool_of_its_own_starts_threads():
    def threads_started(**choices):
        before = set(os.listdir("/proc/self/task"))
        session = open_session(DEMO, True, lambda options: setattr(options, "intra_op_num_threads", 1), **choices)
        session.run(None, random_inputs(read_graph(DEMO)))
        return len(set(os.listdir("/proc/self/task")) - before)

    assert threads_started() == 0
    assert threads_started(threads=3) == 2


def test_options_reach_the_plan(capfd):
    choices = {"isa": "portable", "layout": "blocked8", "split": "copy", "threads": 3}
    session = open_session(DEMO, True, lambda options: setattr(options, "log_severity_level", 0), **choices)
    feeds = random_inputs(read_graph(DEMO))
    assert_same(session.run(None, feeds), expected_of(DEMO, feeds))
    log = capfd.readouterr().err
    assert "(portable, 3 threads)" in log
    assert "blocked8" in log


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"thread": 2}, 'no option "thread"'),
        ({"threads": "2x"}, "must be a number"),
        ({"threads": -1}, "must be a number"),
        ({"layout": "nhwc"}, "one of auto, planar, channels-last"),
        ({"split": "never"}, "one of auto, view, copy"),
        ({"thread_pool": "mine"}, "one of auto, onnxruntime, restride"),
        ({"isa": "mmx"}, "mmx"),
        ({"machine": "abacus"}, "none of auto, zen"),
        *(({"memory_budget": size}, "number of bytes") for size in ("-1", "M", "2X", "1MM", "16777216T", "9" * 20)),
    ],
)
def test_a_bad_option_is_an_error(choices, message):
    with pytest.raises(Exception, match=message):
        open_session(DEMO, False, **choices)


def test_a_failed_run_names_the_node_and_leaves_the_session_usable():
    session = open_session(parse("g (float[2,2] x, int64[1] at) => (y) { [pick] y = Gather(x, at) }"))
    with pytest.raises(Exception, match=r'Restride: .*Gather "pick"'):
        session.run(None, {"x": MATRIX, "at": np.array([5])})
    np.testing.assert_array_equal(session.run(None, {"x": MATRIX, "at": np.array([1])})[0], MATRIX[1:])


def test_the_memory_budget_binds_making_a_session_and_running_it():
    with pytest.raises(Exception, match="memory budget of 1024 bytes"):
        open_session(DEMO, False, memory_budget="1K")
    model = parse("g (float[n,1] x) => (y) { t = Transpose(x) s = Sub(x, t) y = NonZero(s) }")
    session = open_session(model, memory_budget="4M")
    with pytest.raises(Exception, match="memory budget of 4194304 bytes"):
        session.run(None, {"x": np.ones((5000, 1), np.float32)})
    np.testing.assert_array_equal(session.run(None, {"x": np.float32([[1], [2]])})[0], [[0, 1], [1, 0]])


def test_the_library_stands_alone_and_exports_two_functions(library):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "--format=posix", library], text=True)
    assert [line.split()[0] for line in symbols.splitlines()] == ["CreateEpFactories", "ReleaseEpFactory"]
    needed = re.findall(r"NEEDED.*\[(.*)\]", subprocess.check_output(["readelf", "-d", library], text=True))
    assert not [name for name in needed if "restride" in name or "onnxruntime" in name]


def test_dims_of_one_name_may_differ():
    model = parse("""g (float[n] a, float[n] b) => (float[?] y, int64[1] d) {
        y = Concat<axis=0>(a, b) p = Shape(a) q = Shape(b) d = Sub(p, q) }""")
    session = open_session(model)
    for a, b in ((3, 3), (3, 0), (1, 4), (3, 3)):
        feeds = {"a": np.arange(a, dtype=np.float32), "b": -np.ones(b, np.float32)}
        y, d = session.run(None, feeds)
        assert (y.tolist(), d.tolist()) == ([*feeds["a"], *feeds["b"]], [a - b])


def test_an_initializer_is_fed_and_a_scalar_may_have_an_axis():
    model = parse("g (float x, float k) => (float y) <float k = {2}> { y = Mul(x, k) }")
    session = open_session(model)
    three, five = np.array(3, np.float32), np.array(5, np.float32)
    for feeds in ({"x": three}, {"x": three, "k": five}, {"x": three[None]}, {"x": three, "k": five[None]}):
        np.testing.assert_array_equal(session.run(None, feeds)[0], expected_of(model, feeds)[0], strict=True)


def test_the_python_example_runs_again_after_unregistering(library):
    script = example("docs/onnxruntime.md", "python").replace("build/librestride_ort.so", str(library))
    unregister = """
del session, options, devices
ort.unregister_execution_provider_library("restride")
assert all("Restride" not in device.ep_name for device in ort.get_ep_devices())
"""
    printed = subprocess.check_output([sys.executable, "-c", (script + unregister) * 2], cwd=ROOT, text=True)
    shape = expected_of(DEMO, random_inputs(read_graph(DEMO)))[0].shape
    assert printed == f"{PROVIDER} {shape}\n" * 2


def test_the_c_example_runs(build, library, tmp_path):
    headers = re.search(r"^RESTRIDE_ORT_FOUND_HEADERS:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    runtime = next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*"))
    (tmp_path / "libonnxruntime.so.1").symlink_to(runtime)
    (tmp_path / "example.c").write_text(example("docs/onnxruntime.md", "c"))
    flags = ["-Wall", "-Werror", "-isystem", headers[1], f"-Wl,-rpath,{tmp_path}"]
    subprocess.run(["cc", *flags, "example.c", runtime, "-o", "example"], cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "example", library, DEMO], capture_output=True, text=True, check=True)
    assert re.search(r"claimed (\d+) of \1 nodes; groups: 1", done.stderr)


def test_the_benchmark_prints_a_row(build, workload):
    models = workload("split96").parent
    command = [sys.executable, ROOT / "tools/bench/provider.py", "split96", "--build", build, "--models", models]
    printed = subprocess.check_output([*command, "--rounds", "1", "--seconds", "0"], text=True)
    assert re.fullmatch(r"\| split96 \| [\d.]+ \| [+-][\d.]+% \| [+-][\d.]+% \|", printed.splitlines()[-1])


def test_a_group_is_kept_in_the_cache_and_found_again(tmp_path):
    feeds = random_inputs(read_graph(DEMO))
    entries = []
    for _ in range(2):
        assert_same(open_session(DEMO, cache_dir=str(tmp_path / "cache")).run(None, feeds), expected_of(DEMO, feeds))
        entries.append([(file, file.stat().st_ino) for file in tmp_path.glob("cache/*.model")])
    assert len(entries[0]) == 1
    assert entries[1] == entries[0]


def test_precision_rounds_all_but_the_nodes_that_are_named():
    graph = read_graph(DEMO)
    feeds, names = random_inputs(graph), ", ".join(node.name for node in graph.node)
    exact = open_session(DEMO).run(None, feeds)[0]
    lowered, exempt = (
        open_session(DEMO, precision="bf16", float32_nodes=kept).run(None, feeds)[0] for kept in ("", names)
    )
    assert 0 < np.abs(lowered - exact).max() < 0.05 * np.abs(exact).max()
    np.testing.assert_array_equal(exempt, exact)
