"""The examples in the README and the docs. A page is named by its path in the project."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return [
        code for found, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE) if found == language
    ]


def example(page, language):
    """All of a page's blocks in that language, as one program."""
    found = blocks(page, language)
    assert found, f"{page} has no example in {language}"
    return "\n".join(found)
