"""Writes docs/operators.md from what the built library does with small models of each operator."""

import argparse
import os
import re
import sys
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from engine import Engine
from more_probes import MICROSOFT, more_probes
from node_suite import node_suite
from onnx import helper
from probes import Probe, allowed_types, suite_probes, type_name, varied_parameter

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "operators.md"
MOST_FORMS = 10
FORMATS = (".xml", ".onnx")
COMPLEX = ("complex64", "complex128")

# From the cheapest to the dearest. A node is known by the dearest of its steps.
WAYS = ("folded", "view", "kernel", "reference", "interpreter")

INTRODUCTION = """# Operators

This page lists every operator, with the types that it takes and how it runs. To check your own model, whose attributes or
shapes may behave differently, run [`restride info MODEL`](cli.md#info).

| Column | Meaning |
|---|---|
| Opsets | `7+` means every version from opset 7 on. A version that none of the test models fits is left out. |
| Runs as | How it runs for each element type of its first input that allows several. `a/b` means that it depends on the attributes or shapes. |
| IR, ONNX | Whether `convert` writes it as OpenVINO IR and as ONNX, and Restride runs the result. `some` means for some attributes or types. |

| Runs as | Meaning |
|---|---|
| kernel | It runs on an optimised kernel. |
| view | It only changes strides, or is a plain copy. |
| folded | Its result is known before the run. |
| reference | At least one step falls back to the slow [reference implementation](glossary.md#reference-implementation). |
| interpreter | It runs in the interpreter, between [stages](glossary.md#stage). |
| refused | ONNX allows the type, but Restride does not. |

`f`, `bf`, `i` and `u` stand for float, bfloat, int and uint, followed by the number of bits. `f8`, `f6` and `f4` cover all
their variants, and `ints` is `i8` to `i64` and `u8` to `u64`. `all` and `others` refer to the types that ONNX allows for the
operator. Complex numbers are refused everywhere, and operators on strings cannot be written as OpenVINO IR.

`python tools/operators/generate.py BUILD` writes this page, and a test fails when it is out of date. The script runs and
converts models of one node in each type and opset, with constants for the inputs after the first. For each operator it uses
up to {forms} of onnx {version}'s node tests, and some models of its own. CastMap and DictVectorizer run, but the script
cannot make the maps that they take.
"""  # noqa: E501


def short_name(number: int) -> str:
    name = {"float": "float32", "double": "float64"}.get(type_name(number), type_name(number))
    return re.sub(r"^(bf|f|u|i)(?:loat|int|nt)", r"\1", name)


def list_types(numbers: Iterable[int], allowed: Iterable[int]) -> str:
    names, possible = {short_name(number) for number in numbers}, {short_name(number) for number in allowed}
    families = {prefix: {name for name in possible if name.startswith(f"{prefix}e")} for prefix in ("f8", "f6", "f4")}
    families["ints"] = {f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)}
    for family, members in families.items():
        if members and members <= names:
            names = names - members | {family}
    return " ".join(sorted(names, key=lambda name: (name[0], len(name), name)))


def way_of(steps: list[dict[str, Any]], has_inputs: bool) -> str:
    ways = [
        step["kernel"] if step["kernel"] in WAYS else "kernel" if step["role"] == "compute" else "view"
        for step in steps
        if step["op"] != "Reorder" or (has_inputs and not step["inputs"][0].get("constant"))
    ]
    return max(ways, key=WAYS.index, default="folded")


def run(engine: Engine, probe: Probe) -> str | None:
    model, inputs = probe.model()
    engine.take(model)
    steps = engine.steps(inputs)
    return None if steps is None else way_of(steps, bool(inputs))


def forms_of(probes: list[Probe]) -> list[Probe]:
    """An even sample of the suite's, and all of our own."""
    own, suite = ([probe for probe in probes if probe.is_own == wanted] for wanted in (True, False))
    count = min(len(suite), MOST_FORMS)
    return [suite[index * len(suite) // count] for index in range(count)] + own


def describe_ways(ways: dict[int | None, set[str]], allowed: list[int]) -> str:
    """A key of None is for an operator whose types are those of its bodies."""
    groups = defaultdict(list)
    for number, found in ways.items():
        # Beside a kernel, a form that happens to need no work adds nothing.
        telling = found - {"folded", "view"} if "kernel" in found else found - {"folded"} or found
        groups["/".join(sorted(telling, key=WAYS.index)) or "refused"].append(number)
    if None in ways:
        return next(iter(groups))
    if len(groups) == 1:
        return f"{next(iter(groups))}: {list_types(allowed, allowed) if len(allowed) <= 4 else 'all'}"
    texts = {way: list_types(filter(None, numbers), allowed) for way, numbers in groups.items()}
    longest = max(texts, key=lambda way: len(texts[way].split()))
    if len(texts[longest].split()) > 4:
        texts[longest] = "others"
    order = sorted(texts, key=lambda way: (texts[way] == "others", (*WAYS, "refused").index(way.split("/")[0]), way))
    return "; ".join(f"{way}: {texts[way]}" for way in order)


def describe_opsets(engine: Engine, schemas: list[Any], probes: list[Probe]) -> str:
    if len(schemas) == 1:
        return f"{schemas[0].since_version}+"
    working = []
    for schema in schemas:
        older = (probe.in_opset(schemas[-1], schema) for probe in probes)
        working.append(any(probe and run(engine, probe) for probe in older))
    tail = len(working)
    while tail and working[tail - 1]:
        tail -= 1
    versions = [str(schema.since_version) for schema, works in zip(schemas[:tail], working, strict=False) if works]
    return ", ".join(versions + [f"{schema.since_version}+" for schema in schemas[tail : tail + 1]])


def row_of(engine: Engine, schemas: list[Any], probes: list[Probe]) -> str | None:
    """None if no probe runs."""
    schema = schemas[-1]
    working = [probe for probe in probes if run(engine, probe)]
    if not working:
        return None
    forms = forms_of(working)
    allowed = [each for each in allowed_types(schema, varied_parameter(schema)) if type_name(each) not in COMPLEX]
    trials: dict[int | None, list[Probe | None]] = {None: list(forms)}
    if not forms[0].has_bodies():
        # Every type gets the same forms, so that a difference between two types is one of type.
        trials = {number: [form.in_type(schema, number) for form in forms] for number in allowed}
    ways: dict[int | None, set[str]] = {number: set() for number in trials}
    converted: dict[str, set[bool]] = {extension: set() for extension in FORMATS}
    for number, candidates in trials.items():
        for probe in filter(None, candidates):
            way = run(engine, probe)
            # Converting is slower, so each form is converted in its own type and each type in one form.
            is_own_type = number in (None, forms[0].own_type(schema))
            if way and (is_own_type or (not ways[number] and number != onnx.TensorProto.STRING)):
                for extension in FORMATS:
                    converted[extension].add(engine.converts(extension, probe.model()[1]))
            ways[number] |= {way} if way else set()
    answers = ["some" if len(found) > 1 else "yes" if True in found else "no" for found in converted.values()]
    cells = [schema.name, describe_opsets(engine, schemas, working), describe_ways(ways, allowed), *answers]
    return f"| {' | '.join(cells)} |"


def is_known(engine: Engine, domain: str, name: str) -> bool:
    graph = helper.make_graph([helper.make_node(name, [], ["y"], "n", domain=domain)], "g", [], [])
    graph.output.add(name="y")
    opsets = [helper.make_opsetid(*item) for item in {domain: 1, "": onnx.defs.onnx_opset_version()}.items()]
    engine.take(helper.make_model(graph, opset_imports=opsets).SerializeToString())
    return f'{name} ("n")' not in engine.describe()


def all_schemas() -> dict[str, dict[str, list[Any]]]:
    """By domain and name, from the oldest version to the newest."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

    schemas: list[Any] = list(onnx.defs.get_all_schemas_with_history())
    schemas += [schema for schema in get_all_operator_schema() if schema.domain == MICROSOFT]
    found: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for schema in sorted(schemas, key=lambda schema: (schema.domain, schema.name, schema.since_version)):
        versions = found[schema.domain][schema.name]
        if not (schema.deprecated and versions):
            versions.append(schema)
    return found


def paragraph(opening: str, names: list[str]) -> list[str]:
    return [textwrap.fill(f"{opening}{', '.join(names)}.", 120), ""] if names else []


def section(engine: Engine, domain: str, schemas: dict[str, list[Any]], probes: list[Probe]) -> list[str]:
    rows, refused, unprobed = [], [], []
    for name, versions in schemas.items():
        own = [probe for probe in probes if (probe.node.domain, probe.node.op_type) == (domain, name)]
        if not is_known(engine, domain, name):
            refused.append(name)
        elif row := row_of(engine, versions, own):
            rows.append(row)
        else:
            unprobed.append(name)
    lines = [f"## {f'`{domain}`' if domain else 'The default domain'}", ""]
    if rows:
        lines += ["| Operator | Opsets | Runs as | IR | ONNX |", "|---|---|---|---|---|", *rows, ""]
    return lines + paragraph("Read, but none of the models runs: ", unprobed) + paragraph("Refused: ", refused)


def openvino_layers() -> list[str]:
    """The names in the frontend's tables."""
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "frontend" / "openvino").glob("*.c"))
    tables = re.findall(r"^const struct ov_op \w+\[\] = \{(.*?)\};", sources, re.MULTILINE | re.DOTALL)
    return sorted(set(re.findall(r'\{"(\w+)"', "".join(tables))), key=lambda name: (name.lower(), name))


def page(build: Path) -> str:
    probes = suite_probes(node_suite(build)) + more_probes()
    lines = [INTRODUCTION.format(forms=MOST_FORMS, version=onnx.__version__)]
    # Looking for hwloc's plugins, and waiting for a disk, would take most of the time.
    os.environ["HWLOC_PLUGINS_PATH"] = ""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        engine = Engine(build, Path(scratch))
        for domain, schemas in all_schemas().items():
            lines += section(engine, domain, schemas, probes)
    lines += ["## OpenVINO's layers", "", *paragraph("These are [read](openvino-ir.md): ", openvino_layers())]
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has librestride.so")
    parser.add_argument("--output", type=Path, default=PAGE, help="default: docs/operators.md")
    arguments = parser.parse_args()
    if not (arguments.build / "librestride.so").exists():
        parser.error(f"{arguments.build} has no librestride.so: build the project first")
    arguments.output.write_text(page(arguments.build.resolve()), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
