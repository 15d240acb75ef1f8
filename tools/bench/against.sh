#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../setup.sh"

usage() {
    cat <<'END'
Usage: against.sh REVISION [WORKLOAD | FILE]... [OPTIONS OF restride compare]

Builds a git revision (old) and the working tree (new) alike, outside the tree, and compares them over the standard
workloads, or over the workloads and model files named. The exit status is that of restride compare.

  RESTRIDE_CACHE    keeps the builds; default: ~/.cache/restride
  RESTRIDE_MODELS   keeps the workloads; default: models in that folder
  RESTRIDE_PYTHON   has the packages that make them: onnx, and tools/requirements-networks.txt for the networks
END
}

fail() {
    echo "against: $*" >&2
    exit 2
}

# build_side SOURCE FOLDER
build_side() {
    { root=$1 configure_build "$2" -DCMAKE_BUILD_TYPE=Release && build_targets "$2" restride_cli; } >"$2.log" 2>&1 ||
        fail "$(tail -n 20 "$2.log")"$'\n'"the build failed; all of its messages are in $2.log"
}

case ${1:--} in
-h | --help) usage && exit ;;
-*) usage >&2 && exit 2 ;;
esac
commit=$(git -C "$root" rev-parse --verify --quiet "$1^{commit}") || fail "$1 is no revision of $root"
shift

cache=${RESTRIDE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/restride}
python=${RESTRIDE_PYTHON:-$root/.venv-bench/bin/python}
[ -n "${RESTRIDE_PYTHON:-}" ] || [ -x "$python" ] || python=python3
mkdir -p "$cache"
scratch=$(mktemp -d "$cache/scratch-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

files=() workloads=()
while [ $# -gt 0 ] && [[ $1 != -* ]]; do
    if [ -f "$1" ]; then files+=("$1"); else workloads+=("$1"); fi
    shift
done
if [ ${#workloads[@]} -gt 0 ] || [ ${#files[@]} -eq 0 ]; then
    "$python" -B "$root/tools/bench/workloads.py" "${RESTRIDE_MODELS:-$cache/models}" "${workloads[@]}" >"$scratch/made" ||
        fail "the workloads could not be made; see --help"
    mapfile -t -O ${#files[@]} files <"$scratch/made"
fi
mkdir "$scratch/models"
for file in "${files[@]}"; do
    # With the files of weights that go by the model's name.
    for part in "$file" "$file.data" "${file}_data" "${file%.xml}.bin"; do
        [ ! -f "$part" ] || ln -s "$(realpath -s "$part")" "$scratch/models/" || fail "two models are called ${part##*/}"
    done
done

old=$cache/${commit:0:12}
new=$cache/tree-$(cksum <<<"$root" | cut -d ' ' -f 1)
if [ ! -d "$old-source" ]; then
    mkdir "$scratch/source"
    git -C "$root" archive "$commit" | tar -x -C "$scratch/source"
    mv "$scratch/source" "$old-source"
fi
echo "Building $(git -C "$root" log -1 --format='%h (%s)' "$commit")" >&2
build_side "$old-source" "$old"
echo "Building the working tree" >&2
build_side "$root" "$new"

"$new/restride" compare "$scratch/models" --old-binary "$old/restride" "$@"
