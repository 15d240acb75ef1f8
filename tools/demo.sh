#!/usr/bin/env bash
# Installs what is missing, builds Restride, and runs and explains a small model.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$root"

install_packages "${build_packages[@]}"
configure_build build
build_targets build restride_cli

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show build/restride run examples/demo.onnx
show build/restride dump examples/demo.onnx
show build/restride explain examples/demo.onnx
show build/restride bench examples/demo.onnx --seconds 0.5
show build/restride dump examples/demo.onnx --profile -o build/demo.html
printf '\nOpen %s in a browser to see the graph.\n' "$root/build/demo.html"
