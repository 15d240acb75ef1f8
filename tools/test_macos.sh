#!/usr/bin/env bash
# On Linux: compiles every source file for macOS on Arm, and runs the C tests with the code that macOS takes in place of
# Linux's own calls. Nothing is linked for macOS, or run on it. The folder build must hold a build with tests.
# The argument x86_64 compiles for that processor instead.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"
native=${RESTRIDE_BUILD:-$root/build}
architecture=${1:-arm64}
build=$root/build-macos

# Zig's package has a recent Clang and the system's headers. The libraries' headers are this machine's.
make_compiler() {
    local zig headers=$build/include
    install_python_packages "$build/venv" ziglang==0.17.1
    zig=$(echo "$build"/venv/lib/python*/site-packages/ziglang)
    mkdir -p "$headers"
    cp -r /usr/include/{CUnit,dlpack,libexif,protobuf-c,unicode,libxml2/libxml} \
        /usr/include/{pcre2,utf8proc,xxhash,zip,zipconf}.h /usr/include/{hwloc,jansson}* /usr/include/*/hwloc "$headers"
    cp -r "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')" "$headers/python"
    find /usr/include/*-linux-gnu -name pyconfig.h -exec cp {} "$headers/python" \;
    cat >"$build/clang" <<SCRIPT
#!/bin/sh
exec "$zig/zig" clang -nostdinc -isystem "$zig/lib/include" -isystem "$zig/lib/libc/include/any-darwin-any" \\
    -isystem "$headers" "\$@"
SCRIPT
    chmod +x "$build/clang"
}

compile_for_macos() {
    local folder=$build/$architecture objects
    configure_build "$folder" -DRESTRIDE_TESTS=ON -DRESTRIDE_WERROR=ON -DCMAKE_SYSTEM_NAME=Darwin \
        -DCMAKE_SYSTEM_PROCESSOR="$architecture" -DCMAKE_C_COMPILER="$build/clang" \
        -DCMAKE_C_FLAGS="--target=$architecture-apple-macos12" -DCMAKE_C_FLAGS_RELEASE=-O0 \
        -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DCMAKE_INSTALL_NAME_TOOL=true -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
        -DRESTRIDE_ORT_HEADERS="$native/onnxruntime/include" -DRESTRIDE_TARGET_PYTHON="$build/include/python"
    mapfile -t objects < <(ninja -C "$folder" -t targets all | sed -n '/generated/d; s/\(\.c\.o\): C_COMPILER.*/\1/p')
    build_targets "$folder" restride_generated
    # Ninja itself would first link what some of these objects wait for.
    (cd "$folder" && ninja -t commands -s "${objects[@]}" | xargs -d '\n' -n 1 -P "$(nproc)" sh -c)
    # tools/lint.sh sees only what Linux builds. An older clang-tidy takes any environment that it does not know for ours.
    clang-tidy --quiet -p "$folder" --extra-arg=-w '--extra-arg=-D__is_target_environment(name)=0' \
        --extra-arg=-isystem"$(echo "$build"/venv/lib/*/*/ziglang/lib/libc/include/any-darwin-any)" \
        base/platform/{macos,posix}/*.c 2>/dev/null
    echo "${#objects[@]} files compile for macOS on $architecture"
}

# Only the platform layer differs, so the native build is switched over and back, which takes little but linking.
test_plain_posix() (
    trap 'configure_build "$native" -DRESTRIDE_PLAIN_POSIX=OFF && build_targets "$native" >/dev/null' EXIT
    configure_build "$native" -DRESTRIDE_PLAIN_POSIX=ON
    build_targets "$native"
    run_c_tests "$native"
    RESTRIDE_BUILD=$native "${RESTRIDE_PYTHON:-.venv/bin/python}" -m pytest -q \
        tests/tools/test_{model_files,written_links}.py
)

install_packages "${build_packages[@]}" libcunit1-dev libdlpack-dev libicu-dev clang-tidy python3-dev python3-venv
tools/fetch_ort_headers.sh "$native"
[ "$build/clang" -nt tools/test_macos.sh ] || make_compiler
compile_for_macos
test_plain_posix
