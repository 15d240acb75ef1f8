#!/usr/bin/env bash
# fetch_ort_headers.sh BUILD puts ONNX Runtime's C headers where the build in that folder finds them. They come from
# conda-forge, through micromamba, mamba or conda. The status is 1 if they cannot be had.
set -euo pipefail

version=1.24.2
folder=${1:?usage: fetch_ort_headers.sh BUILD}/onnxruntime
[ "$(cat "$folder/version" 2>/dev/null)" != $version ] || exit 0

if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "Fetching ONNX Runtime's headers needs micromamba, mamba or conda; see docs/onnxruntime.md" >&2
    exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The headers are the same for every processor, and this one has the most releases.
CONDA_SUBDIR=linux-64 "$installer" create --quiet --yes --prefix "$work/package" --override-channels \
    --channel conda-forge --no-deps "onnxruntime-cpp=$version=*cpu" >/dev/null || exit 1
mkdir -p "$folder/include"
cp "$work"/package/include/onnxruntime/core/session/onnxruntime_{c_api,ep_c_api}.h "$folder/include"
echo $version >"$folder/version"
