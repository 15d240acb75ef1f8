#!/usr/bin/env bash
# Fuzzes the readers with libFuzzer, AddressSanitizer and UndefinedBehaviorSanitizer: fuzz.sh [SECONDS] [READER...]
# Each reader (onnx, xml, text, tensor, profile, cache; all by default) gets SECONDS (60) on one core, or stops at a finding.
# Findings go to build-fuzz/findings; once one is fixed, move it to tests/fuzz/inputs, which the C tests replay.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"

seconds=60
[[ ! ${1:-} =~ ^[1-9][0-9]*$ ]] || { seconds=$1 && shift; }
all_readers=(onnx xml text tensor profile cache)
readers=("${@:-${all_readers[@]}}")
for reader in "${readers[@]}"; do
    [[ " ${all_readers[*]} " == *" $reader "* ]] || { echo "Usage: $0 [SECONDS] [${all_readers[*]}]" >&2 && exit 2; }
done
build=$root/build-fuzz

# The seeds are the files that the tests write and some random graphs, so the first run needs an ordinary build and pytest.
make_seeds() {
    export RESTRIDE_BUILD=${RESTRIDE_BUILD:-$root/build}
    local python=${RESTRIDE_PYTHON:-$root/.venv/bin/python}
    [ -n "${RESTRIDE_PYTHON:-}" ] || install_python_packages .venv -r tools/requirements-test.txt
    configure_build "$RESTRIDE_BUILD"
    build_targets "$RESTRIDE_BUILD" restride_cli random_graphs_test
    "$python" -m pytest -q --basetemp "$build/test-files" tests/peers tests/tools/test_diff.py \
        --ignore tests/peers/test_random_graphs.py || echo "Tests failed, so there may be fewer seeds." >&2
    # Their tensors are large enough for the whole tiles of the SIMD kernels.
    mkdir -p "$build/test-files/random"
    "$RESTRIDE_BUILD/tests/random_graphs_test" 1 600 "$build/test-files/random"
    "$python" tests/fuzz/seeds.py "$build/new-seeds" "$RESTRIDE_BUILD/librestride.so" tests/cases "$build/test-files" \
        "$RESTRIDE_BUILD"/onnx-*
    rm -rf "$build/test-files"
    mv "$build/new-seeds" "$build/seeds"
}

install_packages "${build_packages[@]}" libcunit1-dev libdlpack-dev python3-venv clang libclang-rt-dev llvm
configure_build "$build" -DRESTRIDE_TESTS=ON -DRESTRIDE_FUZZ=ON -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_C_FLAGS_DEBUG="-O1 -gline-tables-only"
build_targets "$build" restride_fuzzer
[ -d "$build/seeds" ] || make_seeds

export ASAN_OPTIONS=quarantine_size_mb=32:malloc_context_size=8
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
[ ! -w /dev/shm ] || export TMPDIR=/dev/shm

failed=()
for reader in "${readers[@]}"; do
    mkdir -p "$build/corpus/$reader" "$build/findings"
    log=$build/$reader.log
    RESTRIDE_FUZZ_READER=$reader "$build/restride_fuzzer" -max_total_time="$seconds" -timeout=30 -max_len=16384 \
        -len_control=0 -entropic=0 -close_fd_mask=2 -dict="$build/seeds/$reader.dict" -artifact_prefix="$build/findings/$reader-" \
        "$build/corpus/$reader" "$build/seeds/$reader" >"$log" 2>&1 || failed+=("$reader (see $log)")
    echo "$reader: $(grep -aE '^Done|Test unit written' "$log" | tail -n 1)"
done

if [ ${#failed[@]} -gt 0 ]; then
    printf 'Found a fault: %s\n' "${failed[@]}" >&2
    exit 1
fi
