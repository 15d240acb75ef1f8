"""Follows the README and each guide as a reader would: from top to bottom, in one shell.

The shell starts in an empty folder with `examples` and `build`, and finds `restride`, `python` and the Python package.

    sh              runs, and every command must succeed
    python          runs as a program of its own
    python, c, ...  is saved and not run, if its first line is a comment that only names a file: /* app.c */
    text            is the standard output of the block before it; "..." stands for any text
    bash, console   are only shown: commands that install something, and output that holds timings
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pages import ROOT, all_blocks, pages_matching

FILE_NAME = re.compile(r"(?:#|/\*) (\w+\.\w+)(?: \*/)?\n")
DECIMAL = r"-?\d+\.\d+(?:e[-+]\d+)?"


def command_for(language, code, path):
    """What a reader does with a block, whose text is in the file `path`."""
    if language == "sh":
        return code
    if named := FILE_NAME.match(code):
        return f"cp '{path}' {named[1]}\n"
    assert language == "python", f"a block of {language or 'no language'} must start with the name of its file:\n{code}"
    return f"python - <'{path}'\n"


def is_as_shown(printed, shown):
    """Numbers with a decimal point may differ a little, as they do between instruction sets."""
    parts = re.split(rf"(\.\.\.|{DECIMAL})", shown.strip())
    pattern = "".join(
        re.escape(part) if index % 2 == 0 else ".*?" if part == "..." else f"({DECIMAL})"
        for index, part in enumerate(parts)
    )
    found = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    numbers = [float(part) for part in parts[1::2] if part != "..."]
    return bool(found) and list(map(float, found.groups())) == pytest.approx(numbers, rel=1e-3)


def run_script(script, folder, build):
    """Gives the exit status. A server that the script leaves behind is ended with it."""
    environment = {
        **os.environ,
        "PATH": os.pathsep.join((str(build), str(Path(sys.executable).parent), os.environ["PATH"])),
        "PYTHONPATH": str(build / "python"),
    }
    command = ["bash", "-euo", "pipefail", "-c", script]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    ) as shell:
        try:
            return shell.wait(timeout=300)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def follow(page, build, scratch):
    folder = scratch / "reader"
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "build").symlink_to(build)
    script, expectations, output = "", [], None
    for index, (language, code) in enumerate(all_blocks(page)):
        if language == "text":
            assert output, f"no block that runs comes before this output:\n{code}"
            expectations.append((output, code))
        output = None
        if language not in ("text", "bash", "console"):
            source, output = scratch / f"{index}.in", scratch / f"{index}.out"
            source.write_text(code, encoding="utf-8")
            script += f"{{\n{command_for(language, code, source)}}} >'{output}'\n"
    report_failure = """trap 'echo "failed: $BASH_COMMAND" >&2' ERR\n"""
    assert run_script(report_failure + script, folder, build) == 0, "a command failed: see the standard error"
    for output, shown in expectations:
        printed = output.read_text(encoding="utf-8")
        assert is_as_shown(printed, shown), f"the page shows:\n{shown}\nbut the block printed:\n{printed}"


@pytest.mark.parametrize("page", ["README.md", *pages_matching("docs/guides/*.md")])
def test_a_page_can_be_followed(page, build, tmp_path):
    follow(page, build, tmp_path)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfalse\ntrue\n```\n", "a command failed"),
        ("```python\nraise SystemExit(3)\n```\n", "a command failed"),
        ("```sh\necho score 0.25\n```\n```text\nscore 0.26\n```\n", "but the block printed"),
        ("```sh\necho one; echo two\n```\n```text\none\n```\n", "but the block printed"),
        ("```c\nint main(void);\n```\n", "the name of its file"),
    ],
)
def test_a_wrong_page_is_noticed(text, complaint, build, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        follow(tmp_path / "page.md", build, tmp_path)
