#!/usr/bin/env bash
# Runs the C tests under AddressSanitizer, with its leak check, and UndefinedBehaviorSanitizer.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
build=$root/build-sanitizers

install_packages "${build_packages[@]}" libcunit1-dev libdlpack-dev
configure_build "$build" -DRESTRIDE_TESTS=ON -DRESTRIDE_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_C_FLAGS_DEBUG="-O1 -g1"
build_targets "$build"
ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 run_c_tests "$build" "$@"
