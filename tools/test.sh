#!/usr/bin/env bash
# Installs what is missing, builds Restride, and runs the C and Python tests.
# Arguments go to pytest. With --networks it installs torch and also tests whole networks.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"

export RESTRIDE_BUILD=${RESTRIDE_BUILD:-$root/build}
python=${RESTRIDE_PYTHON:-$root/.venv/bin/python}
requirements=(-r tools/requirements-test.txt -r tools/requirements-hosts.txt)
[[ " $* " != *" --networks "* ]] || requirements+=(-r tools/requirements-networks.txt)

# Ubuntu has Chromium only as a snap, so there the page is tested only if a browser is installed already.
browser=()
! grep -qx 'ID=debian' /etc/os-release || browser=(chromium fonts-dejavu-core)
install_packages "${build_packages[@]}" libcunit1-dev libdlpack-dev git python3-dev python3-venv graphviz "${browser[@]}"

{ [ -n "${RESTRIDE_PYTHON:-}" ] || install_python_packages .venv "${requirements[@]}"; } &
installer=$!
# CI must test the provider for ONNX Runtime. Elsewhere its tests may be skipped, unless the build finds other headers.
if ! tools/fetch_ort_headers.sh "$RESTRIDE_BUILD" && [ -z "${CI:-}" ]; then
    echo "If ONNX Runtime's headers are not installed either, the provider is neither built nor tested." >&2
    export RESTRIDE_WITHOUT_ORT=1
fi
# A new warning of a later compiler must not keep a user from testing.
configure_build "$RESTRIDE_BUILD" -DRESTRIDE_TESTS=ON ${CI:+-DRESTRIDE_WERROR=ON}
build_targets "$RESTRIDE_BUILD"
wait $installer

run_c_tests "$RESTRIDE_BUILD"
"$python" -m pytest -q "$@"
