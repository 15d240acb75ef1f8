#!/usr/bin/env bash
# Runs the C tests that use several threads under ThreadSanitizer.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
build=$root/build-threads
tests=(runtime_stress_test runtime_request_test runtime_host_test runtime_budget_test runtime_concurrent_binding_test
    runtime_sharing_test)

install_packages "${build_packages[@]}" libcunit1-dev libdlpack-dev
# Compiling takes far longer than these tests do, so nothing is optimised.
configure_build "$build" -DRESTRIDE_TESTS=ON -DRESTRIDE_SANITIZE=thread -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_C_FLAGS_DEBUG="-O0 -g1"
build_targets "$build" "${tests[@]}"
TSAN_OPTIONS=halt_on_error=1 run_c_tests "$build" -R "^($(IFS='|' && echo "${tests[*]}"))\$" "$@"
