name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [".github/workflows/wheels.yml", "pyproject.toml", "cmake/**", "base/platform/**"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    name: ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install the compiler and the libraries from MSYS2
        if: runner.os == 'Windows'
        id: msys2
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: gcc:p pkgconf:p libxml2:p protobuf-c:p hwloc:p pcre2:p libutf8proc:p xxhash:p jansson:p libzip:p libexif:p stb:p

      - name: Name them to the build
        if: runner.os == 'Windows'
        shell: bash
        env:
          MSYS2: ${{ steps.msys2.outputs.msys2-location }}
        run: printf '%s\\ucrt64\\bin\n' "$MSYS2" >> "$GITHUB_PATH"

      - uses: pypa/cibuildwheel@v4.4.0

      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: wheelhouse/*.whl
          if-no-files-found: error
