# shellcheck shell=bash
# Cross-builds the libraries that Restride needs for Windows, from Debian's source packages. test_windows.sh sources it.

windows_compiler=x86_64-w64-mingw32-gcc-win32
windows_options=(-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 -DCMAKE_C_COMPILER="$windows_compiler"
    -DCMAKE_RC_COMPILER=x86_64-w64-mingw32-windres)

# download_sources FOLDER PACKAGE... unpacks each into FOLDER/PACKAGE, through an apt with its own state.
download_sources() {
    local state=$1/apt folder=$1 package archive
    shift
    mkdir -p "$state/lists/partial" "$state/sources"
    apt-get indextargets --no-release-info --format "deb-src \$(REPO_URI) \$(RELEASE) main" "Component: main" |
        grep -E "/(debian|ubuntu)/ " | sort -u >"$state/sources/main.list"
    local apt=(apt-get -qq -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" -o Dir::Etc::SourceList=/dev/null
        -o Dir::Etc::SourceParts="$state/sources" -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update || true
    (cd "$state" && "${apt[@]}" source --tar-only "$@" >/dev/null)
    for package in "$@"; do
        mkdir -p "$folder/$package"
        for archive in "$state/$package"_*.orig.tar.{gz,bz2,xz}; do
            [ ! -f "$archive" ] || tar -xf "$archive" -C "$folder/$package" --strip-components 1
        done
    done
}

# install_with_cmake PREFIX SOURCE [CMAKE OPTION...]
install_with_cmake() {
    cmake -S "$2" -B "$2/cross" -G Ninja "${windows_options[@]}" -DCMAKE_INSTALL_PREFIX="$1" -DBUILD_SHARED_LIBS=OFF \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE="-O1 -w" "${@:3}" -Wno-dev >/dev/null
    cmake --build "$2/cross" --target install >/dev/null
}

# install_by_hand PREFIX LIBRARY HEADERS SOURCE... is for a few files that need no configuring.
install_by_hand() (
    cd "$(mktemp -d -p "$1/sources")" || exit
    $windows_compiler -O2 -w -I "$3" -c "${@:4}"
    x86_64-w64-mingw32-ar rcs "$1/lib/lib$2.a" ./*.o
)

# describe PREFIX MODULE VERSION CFLAGS LIBS tells pkg-config how to link it statically.
describe() {
    printf 'Name: %s\nDescription: %s\nVersion: %s\nCflags: -I%s %s\nLibs: -L%s %s\n' \
        "$2" "$2" "$3" "$1/include" "$4" "$1/lib" "$5" >"$1/lib/pkgconfig/$2.pc"
}

# make_windows_libraries PREFIX
make_windows_libraries() {
    local prefix=$1 from=$1/sources
    rm -rf "$prefix"
    mkdir -p "$prefix"/{lib/pkgconfig,include/{CUnit,libexif,protobuf-c}}
    download_sources "$from" libxml2 protobuf-c hwloc pcre2 utf8proc jansson cunit zlib libzip libexif

    install_with_cmake "$prefix" "$from/libxml2" \
        -DLIBXML2_WITH_{ICONV,LZMA,ZLIB,PYTHON,PROGRAMS,TESTS,FTP,HTTP,HTML,MODULES,SCHEMAS,SCHEMATRON,DOCB}=OFF
    (
        cd "$from/hwloc" || exit
        ./configure --quiet --host=x86_64-w64-mingw32 --prefix="$prefix" --enable-static CC=$windows_compiler \
            CFLAGS="-O1 -w" --disable-{shared,io,libxml2,cairo,cpuid,dependency-tracking}
        make -j "$(nproc)" -C hwloc install && make -C include install
    ) >/dev/null
    install_with_cmake "$prefix" "$from/pcre2" -DPCRE2_BUILD_{TESTS,PCRE2GREP}=OFF
    install_with_cmake "$prefix" "$from/jansson" -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF -DJANSSON_WITHOUT_TESTS=ON
    install_by_hand "$prefix" utf8proc . -DUTF8PROC_STATIC "$from/utf8proc/utf8proc.c"
    install_by_hand "$prefix" protobuf-c . "$from/protobuf-c/protobuf-c/protobuf-c.c"
    install_by_hand "$prefix" z . "$from"/zlib/{adler32,crc32,deflate,inffast,inflate,inftrees,trees,zutil}.c
    cp "$from"/zlib/{zlib,zconf}.h "$prefix/include"
    install_with_cmake "$prefix" "$from/libzip" -DZLIB_INCLUDE_DIR="$prefix/include" -DZLIB_LIBRARY="$prefix/lib/libz.a" \
        -DENABLE_{BZIP2,LZMA,ZSTD,COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO}=OFF \
        -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC,OSSFUZZ}=OFF --no-warn-unused-cli --log-level=ERROR
    echo '#define GETTEXT_PACKAGE "libexif"' >"$from/libexif/config.h"
    echo '#include <stdint.h>' >"$from/libexif/libexif/_stdint.h"
    install_by_hand "$prefix" exif "$from/libexif" "$from"/libexif/libexif/{,*/}*.c
    cp "$from"/libexif/libexif/*.h "$prefix/include/libexif"
    cp "$from/utf8proc/utf8proc.h" /usr/include/{xxhash,stb/stb_image}.h "$prefix/include"
    cp "$from/protobuf-c/protobuf-c/protobuf-c.h" "$prefix/include/protobuf-c"
    cp -r /usr/include/dlpack "$prefix/include"
    cp "$from"/cunit/CUnit/Headers/*.h "$prefix/include/CUnit"
    sed 's/@[A-Z]*@/0/g' "$from/cunit/CUnit/Headers/CUnit.h.in" >"$prefix/include/CUnit/CUnit.h"
    install_by_hand "$prefix" cunit "$prefix/include/CUnit" "$from"/cunit/CUnit/Sources/{Basic,Framework}/*.c

    describe "$prefix" libxml-2.0 2 "-I$prefix/include/libxml2 -DLIBXML_STATIC" "-lxml2 -lws2_32"
    describe "$prefix" hwloc 2 "" -lhwloc
    describe "$prefix" libpcre2-8 10 -DPCRE2_STATIC -lpcre2-8
    describe "$prefix" libutf8proc 2 -DUTF8PROC_STATIC -lutf8proc
    describe "$prefix" libprotobuf-c 1 "" -lprotobuf-c
    describe "$prefix" libxxhash "$(pkg-config --modversion libxxhash)" "" ""
    describe "$prefix" libzip 1.0 -DZIP_STATIC "-lzip -lz -ladvapi32"
    describe "$prefix" libexif 0.6 "" -lexif
    describe "$prefix" cunit 2 "" -lcunit
    rm -rf "$from"
    touch "$prefix/complete"
}
