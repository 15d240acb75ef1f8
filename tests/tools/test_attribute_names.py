"""Every attribute that the source reads by name is in some operator's schema, with the kind that it is read as.

The C tests go on to fail if one is read from an operator that lacks it.
"""

import re

from sample_models import ROOT

FOLDERS = ["ir", "frontend", "passes", "plugin_cpu", "runtime", "serialize"]
SCHEMA = re.compile(r'\b([A-Z]+)_SCHEMA\(\s*"(\w+)"(?:,\s*RESTRIDE_ATTR_(\w+))?')
FALLBACK = re.compile(r'\.name = "(\w+)",\s*\.kind = RESTRIDE_ATTR_(\w+)')
READ = re.compile(r"\battr_(named|find|list_or_empty|int|int_or|axis|float|float_or)\(([^()]*)\)")
KINDS = {"int": {"INT", "CHOICE"}, "axis": {"INT"}, "float": {"FLOAT"}, "list": {"INTS", "FLOATS"}}


def declared_kinds():
    kinds = {}
    for path in (ROOT / "ir/ops").iterdir():
        text = path.read_text(encoding="utf-8")
        for name, kind in [(name, given or macro) for macro, name, given in SCHEMA.findall(text)] + FALLBACK.findall(
            text
        ):
            kinds.setdefault(name, set()).add("CHOICE" if kind == "TEXT" else kind)
    return kinds


def misread_names(text, kinds):
    for reader, arguments in READ.findall(text):
        for name in re.findall(r'"(.*?)"', arguments):
            if name not in kinds or not kinds[name] & KINDS.get(reader.partition("_")[0], kinds[name]):
                yield name


def test_every_attribute_that_is_read_is_declared():
    kinds = declared_kinds()
    sources = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.[ch]")]
    found = {str(path): list(misread_names(path.read_text(encoding="utf-8"), kinds)) for path in sources}
    assert {path: names for path, names in found.items() if names} == {}


def test_a_wrong_name_or_kind_is_found():
    text = (
        'attr_int(a, "axis") + attr_int_or(a, "keepdim", 0) + attr_int(a, "epsilon") + attr_find(a, b ? "pads" : "pad")'
    )
    assert list(misread_names(text, declared_kinds())) == ["keepdim", "epsilon", "pad"]
