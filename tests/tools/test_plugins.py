"""Plugins whose kernels compete with the built-in ones."""

import json
import subprocess

import numpy as np
import onnx.parser
import pytest
from sample_models import ROOT

# Its Neg adds MARK, so that the result tells whose kernel ran.
SOURCE = """#include <restride/plugin.h>
#ifndef OFFER_SIZE
#define OFFER_SIZE sizeof offer
#endif
static _Thread_local const char *message = "";
static const char *last_error(void) { return message; }
static restride_status run(const void *state, void *const *operands, size_t item, void *scratch) {
    const float x = ((const float *)operands[0])[item];
    ((float *)operands[1])[item] = MARK - x;
    message = "it met a 13";
    return x == 13 ? RESTRIDE_INVALID_ARGUMENT : RESTRIDE_OK;
}
static restride_status offer(restride_device *device, const restride_node *node, const restride_collector *to) {
    if (node->op_id != RESTRIDE_OP_NEG) return RESTRIDE_OK;
    const restride_operand operands[] = {{node->inputs[0], RESTRIDE_LAYOUT_PLANAR},
                                         {node->outputs[0], RESTRIDE_LAYOUT_PLANAR}};
    struct { restride_offer known; double of_a_later_release; } offer = {
        {OFFER_SIZE, "neg", .cost = COST, .node_count = 1, &node, 1, 1, operands}, 1};
    return to->add(to->host, &offer.known);
}
static restride_status bind(restride_device *device, const restride_offer *offer, const restride_desc *operands,
                            const restride_binder *binder) {
    return binder->add_task(binder->host, &(restride_task){run, NULL, operands[0].shape.dims[1], 0, 1e6});
}
#ifdef EXECUTES
static restride_status create(const restride_device_options *options, restride_device **device,
                              restride_device_traits *traits) {
    traits->name = "serial device", traits->isa = "portable", traits->threads = 1;
    return RESTRIDE_OK;
}
static void destroy(restride_device *device) {}
static restride_status run_all(restride_device *device, const restride_run *run, size_t *failed) {
    for (const restride_scheduled_task *at = run->tasks; at < run->tasks + run->task_count; at++)
        for (size_t item = 0; item < at->task.items; item++)
            at->task.run(at->task.state, run->addresses + at->first_operand, item, run->scratch);
    return RESTRIDE_OK;
}
#else
#define create NULL
#define destroy NULL
#define run_all NULL
#endif
const restride_plugin *restride_plugin_query(uint32_t version) {
    static const restride_plugin plugin = {2, sizeof plugin, NAME, last_error, create, destroy, offer, bind,
                                           .execute = run_all};
    return version == 2 ? &plugin : NULL;
}
"""
PLUGINS = {
    "cheap": ["-DCOST=0", "-DMARK=100"],
    "dear": ["-DCOST=1e9", "-DMARK=200", "-DOFFER_SIZE=offsetof(restride_offer, peak_cost)"],  # the shortest there is
    "serial": ["-DCOST=1e9", "-DMARK=300", "-DEXECUTES"],
    "broken": ["-DCOST=-1", "-DMARK=0"],
}
X = np.arange(64, dtype=np.float32).reshape(1, 64) % 7


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "plugin.c").write_text(SOURCE)
    for name, flags in PLUGINS.items():
        command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", f'-DNAME="{name}"', *flags, "plugin.c"]
        subprocess.run([*command, "-o", f"{name}.so"], cwd=folder, check=True)
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[1, N] x) => (float[1, N] y, float[1, N] z) { y = Neg(x)  z = Softmax(x) }""")
    model.graph.node[0].name = "negate"
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", X)
    np.save(folder / "unlucky.npy", X + 10)
    return folder


@pytest.fixture
def command(build, folder):
    def run(line, status=0):
        done = subprocess.run(
            [build / "restride", *line.split()], cwd=folder, capture_output=True, text=True, check=False
        )
        assert (done.returncode == 0) == (status == 0), done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    ("options", "kernel", "mark"),
    [
        ("--plugin cheap.so", "cheap:neg", 100),
        ("--plugin dear.so", None, 0),
        ("--plugin cheap.so --plugin dear.so", "cheap:neg", 100),
        ("--plugin dear.so --plugin cheap.so --node-kernel negate=dear:neg", "dear:neg", 200),
        ("--plugin serial.so --plugin cheap.so", "cheap:neg", 100),
    ],
)
def test_the_cheapest_or_the_forced_kernel_runs(command, folder, tmp_path, options, kernel, mark):
    command(f"run model.onnx -i x.npy -o {tmp_path} {options}")
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), mark - X)
    np.testing.assert_allclose(np.load(tmp_path / "output_1.npy"), np.exp(X) / np.exp(X).sum(), rtol=1e-5)
    command(f"dump model.onnx --shape x=1x64 -o {tmp_path}/plan.json {options}")
    text = (tmp_path / "plan.json").read_text()
    kernels = [step["kernel"] for step in json.loads(text)["steps"]]
    assert [name for name in kernels if ":" in name] == ([kernel] if kernel else [])
    assert "reference" not in kernels
    assert ("serial device" in text) == ("serial" in options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-i unlucky.npy --plugin cheap.so", 'Neg "negate": it met a 13'),
        ("-i x.npy --plugin broken.so", "an offer of the plugin broken is malformed: its cost"),
        ("-i x.npy --plugin cheap.so --plugin cheap.so", "a plugin called cheap is already loaded"),
        ("-i x.npy --plugin cheap.so --node-kernel negate=neg", "it has cheap:neg"),
    ],
)
def test_failures_name_their_cause(command, tmp_path, options, message):
    assert message in command(f"run model.onnx -o {tmp_path} {options}", status=2)
