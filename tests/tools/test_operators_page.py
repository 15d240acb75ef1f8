"""docs/operators.md is what its generator makes of today's engine."""

import subprocess
import sys

from sample_models import ROOT


def test_the_page_is_not_stale(build, tmp_path):
    generator = ROOT / "tools" / "operators" / "generate.py"
    subprocess.run([sys.executable, generator, build, "--output", tmp_path / "operators.md"], check=True)
    fresh = (tmp_path / "operators.md").read_text(encoding="utf-8").splitlines()
    kept = (ROOT / "docs" / "operators.md").read_text(encoding="utf-8").splitlines()
    assert kept == fresh, f"run: python tools/operators/generate.py {build}"
