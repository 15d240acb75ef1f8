#!/usr/bin/env bash
# Runs the formatters' checks, the linters and the include check. The folder build must hold a build with tests.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"

build=${RESTRIDE_BUILD:-$root/build}
python=${RESTRIDE_PYTHON:-$root/.venv/bin/python}
install_packages clang-format clang-tidy shellcheck python3-venv
[ -n "${RESTRIDE_PYTHON:-}" ] || install_python_packages .venv -r tools/requirements-test.txt -r tools/requirements-lint.txt

failed=()
check() {
    "${@:2}" || failed+=("$1")
}

for_files() {
    git ls-files -z --cached --others --exclude-standard "$1" | xargs -0 "${@:2}"
}

# A file that is compiled for each instruction set is linted with the portable vectors and the emulated units.
tidy() {
    mkdir -p "$build/tidy"
    "$python" - "$build" <<'PYTHON' | xargs -0 -n 8 -P "$(nproc)" clang-tidy --quiet -p "$build/tidy" 2>&1 |
import json, pathlib, re, sys
build = pathlib.Path(sys.argv[1]).resolve()
commands = [
    entry for entry in json.loads((build / "compile_commands.json").read_text())
    if not entry["file"].startswith(f"{build}/")
    and ("-DSIMD_" not in entry["command"] or re.search(r"-DSIMD_PORTABLE(16_AMX|16_BF16)? ", entry["command"]))
]
(build / "tidy" / "compile_commands.json").write_text(json.dumps(commands))
print(*(entry["file"] for entry in commands), sep="\0", end="")
PYTHON
        sed '/^[0-9]* warnings\? generated\.$/d'
}

check clang-format for_files '*.[ch]' clang-format --dry-run --Werror
check includes "$python" tools/check_includes.py
check shellcheck for_files '*.sh' shellcheck -x .ci/run
check "ruff check" "$python" -m ruff check --quiet
check "ruff format" "$python" -m ruff format --check --quiet
check mypy "$python" -m mypy --no-error-summary
check clang-tidy tidy

if [ ${#failed[@]} -gt 0 ]; then
    printf 'Failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
