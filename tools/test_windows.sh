#!/usr/bin/env bash
# Cross-builds for Windows with MinGW, and runs the C tests and the command line's tests under Wine.
# With --quick, as in CI, it runs only those that touch the system or the calling convention.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
# shellcheck source=tools/windows_libraries.sh
source "$root/tools/windows_libraries.sh"
cd "$root"
build=$root/build-windows

install_packages "${build_packages[@]}" gcc-mingw-w64-x86-64-win32 wine wine64 libdlpack-dev bzip2 xz-utils python3-venv
[ -f "$build/libraries/complete" ] || make_windows_libraries "$build/libraries"

PKG_CONFIG_LIBDIR=$build/libraries/lib/pkgconfig configure_build "$build" "${windows_options[@]}" \
    -DRESTRIDE_TESTS=ON -DRESTRIDE_WERROR=ON -DCMAKE_CROSSCOMPILING_EMULATOR=wine \
    -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS=-static
