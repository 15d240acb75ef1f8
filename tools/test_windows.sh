#!/usr/bin/env bash
# Cross-builds for Windows with MinGW, and runs the C tests and the command line's tests under Wine.
# With --quick, as in CI, it runs only a part. Run tools/test.sh first: this uses its Python, and compares with its build.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
# shellcheck source=tools/windows_libraries.sh
source "$root/tools/windows_libraries.sh"
cd "$root"
build=$root/build-windows

# Without the preloader, about one start in 8,000 fails, since Linux's randomised heap takes an address that Windows fixes.
install_packages "${build_packages[@]}" gcc-mingw-w64-x86-64-win32 wine wine64 wine64-preloader clang clang-tidy lld \
    llvm libdlpack-dev bzip2 xz-utils
[ -f "$build/libraries/complete" ] || make_windows_libraries "$build/libraries"
tools/fetch_ort_headers.sh "$build" || true

PKG_CONFIG_LIBDIR=$build/libraries/lib/pkgconfig configure_build "$build" "${windows_options[@]}" \
    -DRESTRIDE_TESTS=ON -DRESTRIDE_WERROR=ON -DCMAKE_CROSSCOMPILING_EMULATOR=wine \
    -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS=-static
build_targets "$build"
# tools/lint.sh sees only what Linux builds.
clang-tidy --quiet -p "$build" --extra-arg=--target=x86_64-w64-mingw32 --extra-arg=-w base/platform/windows/*.c \
    tests/support/windows/*.c 2>/dev/null

# Wine's services stay up between programs, and must not hold the output of the first.
export WINEPREFIX=$build/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=" LC_ALL=C.UTF-8
mkdir -p "$WINEPREFIX"
wineserver --kill || true
wineserver --persistent >/dev/null 2>&1
trap 'wineserver --kill' EXIT
wineboot --init >/dev/null 2>&1

# The tests of the command line take this for the command.
cat >"$build/restride" <<'SCRIPT'
#!/bin/sh
exec wine "$0.exe" "$@"
SCRIPT
chmod +x "$build/restride"

c_tests=()
command_tests=(tests/tools/windows_command.py tests/tools/test_test_command.py)
if [ "${1:-}" = --quick ]; then
    c_tests=(-R '^(ir|frontend|serialize|runtime)_|_(threads|placement|conv|byte_layers|attention)_test')
else
    command_tests+=(tests/tools/test_{cli,compare,diff,bench_command,tune,reports,staged_models,machine}.py
        tests/tools/test_{cache,model_files,bounded_commands,memory_budget}.py)
fi
run_c_tests "$build" "${c_tests[@]}"
export RESTRIDE_LINUX_BUILD=${RESTRIDE_BUILD:-$root/build}
RESTRIDE_BUILD=$build "${RESTRIDE_PYTHON:-.venv/bin/python}" \
    -m pytest -q -m "not unix" "${command_tests[@]}"
