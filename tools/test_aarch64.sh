#!/usr/bin/env bash
# Cross-builds the CPU plugin's C tests for aarch64 and runs them, with the NEON kernels, under qemu-user.
# It needs a mirror that has arm64 packages, as Debian's do.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
build=$root/build-aarch64
sysroot=$build/sysroot
packages=(libxml2-dev libprotobuf-c-dev libhwloc-dev libpcre2-dev libutf8proc-dev libxxhash-dev libjansson-dev
    libzip-dev libexif-dev libcunit1-dev libdlpack-dev)

# The arm64 libraries are unpacked here by an apt with its own state, so that the host's packages are not touched.
make_sysroot() {
    local state=$build/apt package
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$sysroot"
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$state"
        -o Dir::State::Status="$state/status" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update || true
    "${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}"
    # The cross compiler brings its own C library.
    rm -f "$state"/archives/{libc6,libc6-dev,linux-libc-dev}_*.deb
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$sysroot"; done
    rm -rf "$state"
    echo "${packages[*]}" >"$sysroot/complete"
}

install_packages "${build_packages[@]}" gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
grep -qsxF "${packages[*]}" "$sysroot/complete" || make_sysroot

libraries=$sysroot/usr/lib/aarch64-linux-gnu:$sysroot/lib/aarch64-linux-gnu
export PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig
configure_build "$build" -DRESTRIDE_TESTS=ON -DRESTRIDE_WERROR=ON -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_C_FLAGS="-isystem $sysroot/usr/include -isystem $sysroot/usr/include/aarch64-linux-gnu" \
    -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$libraries" \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-cpu;max,sve=off,sme=off,pauth=off;-L;/usr/aarch64-linux-gnu;-E;LD_LIBRARY_PATH=$libraries"
mapfile -t tests < <(cd "$root/tests" && find plugin_cpu -name '*_test.c' | sed 's/\.c$//; s|/|_|g')
build_targets "$build" "${tests[@]}"
run_c_tests "$build" -R '^plugin_cpu_' "$@"
