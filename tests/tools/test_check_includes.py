import subprocess
import sys

import pytest
from sample_models import ROOT

HEADERS = ["ir/graph.h", "base/arena.h", "include/restride/types.h", "serialize/report.h", "serialize/onnx/names.h"]


@pytest.mark.parametrize(
    ("source", "included", "allowed"),
    [
        ("plugin_cpu/a.c", '"base/arena.h"', True),
        ("plugin_cpu/a.c", '"ir/graph.h"', False),
        ("plugin_cpu/a.c", '"base/../ir/graph.h"', False),
        ("base/a.h", "<ir/graph.h>", False),
        ("ir/semantics/a.h", "<ir/graph.h>", False),
        ("base/platform/a.c", "<unistd.h>", True),
        ("plugin_cpu/a.c", "<sys/mman.h>", False),
        ("tools/cli/a.c", '"restride/types.h"', True),
        ("tools/cli/a.c", '"../../base/arena.h"', False),
        ("frontend/a.c", '"serialize/onnx/names.h"', True),
        ("frontend/a.c", '"serialize/report.h"', False),
    ],
)
def test_a_folder_includes_only_what_it_may(tmp_path, source, included, allowed):
    for name, text in {**dict.fromkeys(HEADERS, ""), source: f"#include <stdio.h>\n#include {included}\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, ROOT / "tools/check_includes.py", tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith(f"{source}:2:")) == ((0, False) if allowed else (1, True))
