#!/usr/bin/env bash
# Compares Restride with the newest ONNX Runtime and OpenVINO; see --help.
# RESTRIDE_PYTHON names an interpreter that has the packages already, and --build a finished build.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../setup.sh"

needs_torch=3 # the exit status with which main.py asks for the exporters
venv=$root/.venv-bench
python=${RESTRIDE_PYTHON:-$venv/bin/python}

if [ -z "${RESTRIDE_PYTHON:-}" ]; then
    install_packages python3-venv
    install_python_packages "$venv" --upgrade -r "$root/tools/bench/requirements.txt"
fi
if [[ ! " $* " =~ \ (--build[\ =]|--help\ |-h\ ) ]]; then
    targets=(restride restride_peak)
    if [[ " $* " == *" --plain-run "* ]]; then
        build_packages+=(python3-dev)
        targets+=(restride_python)
    fi
    install_packages "${build_packages[@]}"
    configure_build "$root/build"
    build_targets "$root/build" "${targets[@]}" >&2
fi

status=0
"$python" "$root/tools/bench/main.py" "$@" || status=$?
if [ $status -eq $needs_torch ] && [ -z "${RESTRIDE_PYTHON:-}" ]; then
    echo "Installing them, which happens once" >&2
    install_python_packages "$venv" -r "$root/tools/requirements-networks.txt"
    exec "$python" "$root/tools/bench/main.py" "$@"
fi
exit $status
