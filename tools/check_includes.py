"""Checks that each folder includes only the folders that it may: check_includes.py [ROOT]."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/restride"

# The part of the platform layer that needs nothing of the library.
SYSTEM_LAYER = [f"base/platform/{name}.h" for name in ("descriptors", "heap", "paths", "process", "program", "threads")]

# Besides its own files and the public headers. A file follows the longest folder that holds it.
MAY_INCLUDE = {
    PUBLIC: [],
    "base": [],
    "ir/tensor": ["base"],
    "ir/semantics": ["base", "ir/tensor"],
    "ir": ["base"],
    "serialize": ["base", "ir"],
    "frontend": ["base", "ir", "serialize"],
    "passes": ["base", "ir"],
    "plugin_cpu": ["base", "ir/tensor", "ir/semantics"],
    "runtime": ["base", "ir", "serialize", "frontend", "passes", "plugin_cpu"],
    "hosts": SYSTEM_LAYER,
    "tools": SYSTEM_LAYER,
    "examples": [],
}

# The frontends share the formats' schemas and tables with the writers, but may not use these.
WRITERS = ("serialize/report", "serialize/graph_text.h")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')

# Of the library, only the platform layer talks to the system.
SYSTEM_INCLUDE = re.compile(
    r"\s*#\s*include\s*<((?:sys/\w+|linux/\w+|dirent|dlfcn|fcntl|malloc|sched|signal|unistd)\.h)>"
)
SYSTEM_CONDITION = re.compile(r"\s*#\s*(?:el)?if.*\b(_WIN\d\d|__APPLE__|__MACH__|__linux__|__unix__|__MINGW\w+)\b")
MAY_CALL_THE_SYSTEM = ("base/platform/", "hosts/", "tools/", "examples/")


def included_files(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """With their line numbers. The system's headers and generated ones are not in the tree, and are left out."""
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        if found := INCLUDE.match(line):
            candidates = [(folder / found[1]).resolve() for folder in (source.parent, root, root / "include")]
            target = next((path for path in candidates if path.is_file() and path.is_relative_to(root)), None)
            if target:
                yield number, target.relative_to(root)


def violations(root: Path) -> Iterator[str]:
    for source in sorted({path for folder in MAY_INCLUDE for path in (root / folder).rglob("*.[ch]")}):
        name = source.relative_to(root)
        home = max(filter(name.is_relative_to, MAY_INCLUDE), key=len)
        allowed = sorted({home, PUBLIC, *MAY_INCLUDE[home]})
        for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
            if (found := SYSTEM_INCLUDE.match(line)) and not str(name).startswith(MAY_CALL_THE_SYSTEM):
                yield f"{name}:{number}: includes {found[1]}, which is for base/platform"
            if (found := SYSTEM_CONDITION.match(line)) and not name.is_relative_to("base/platform"):
                yield f"{name}:{number}: asks for {found[1]}, which is for base/platform"
        for number, target in included_files(root, source):
            if not any(map(target.is_relative_to, allowed)):
                yield f"{name}:{number}: includes {target}, but {home} may include only {', '.join(allowed)}"
            elif home == "frontend" and str(target).startswith(WRITERS):
                yield f"{name}:{number}: includes {target}, but frontend may not include a writer"


if __name__ == "__main__":
    project = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    sys.exit("\n".join(violations(project.resolve())) or None)
