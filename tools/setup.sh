# shellcheck shell=bash
# Set-up that the other scripts share. They source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# shellcheck disable=SC2034
build_packages=(gcc libc6-dev make cmake ninja-build pkg-config libxml2-dev libprotobuf-c-dev protobuf-c-compiler libhwloc-dev
    libpcre2-dev libutf8proc-dev libxxhash-dev libjansson-dev libzip-dev libexif-dev libstb-dev)

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so make sure that the like of these is installed: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}"
    # One unreachable source of packages need not stop the others from serving. CI's stages take turns with apt.
    as_root flock "$root/tools" apt-get update -qq || true
    as_root flock "$root/tools" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq \
        --no-install-recommends "${missing[@]}" >/dev/null
}

# configure_build FOLDER [CMAKE OPTION...]
configure_build() {
    local folder=$1 generator=()
    shift
    [ -f "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >/dev/null
}

# build_targets FOLDER [TARGET...]
build_targets() {
    local folder=$1
    shift
    cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}"
}

# install_python_packages VENV [PIP ARGUMENT...] makes the environment if need be.
install_python_packages() {
    local venv=$1
    shift
    [ -x "$venv/bin/pip" ] || python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile "$@"
}

# run_c_tests FOLDER [CTEST OPTION...]
run_c_tests() {
    (cd "$1" && ctest --parallel "$(nproc)" --output-on-failure --no-tests=error --timeout 300 "${@:2}")
}
