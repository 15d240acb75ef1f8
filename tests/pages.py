"""The examples in the README and the docs. A page is named by its path in the project."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def all_blocks(page):
    """The language and the text of each fenced block, in order."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [code for found, code in all_blocks(page) if found == language]


def pages_matching(pattern):
    return sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob(pattern))


def example(page, language):
    """All of a page's blocks in that language, as one program."""
    found = blocks(page, language)
    assert found, f"{page} has no example in {language}"
    return "\n".join(found)
