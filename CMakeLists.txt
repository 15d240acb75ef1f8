cmake_minimum_required(VERSION 3.18)
project(restride VERSION 0.1.0 LANGUAGES C DESCRIPTION "A graph compiler and CPU inference engine")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()
option(RESTRIDE_TESTS "Build the C tests, which need CUnit" OFF)
option(RESTRIDE_WERROR "Treat warnings as errors" OFF)
option(RESTRIDE_PLAIN_POSIX "On Linux, use the code that macOS takes in place of Linux's own calls" OFF)
set(RESTRIDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
                    -Wno-missing-field-initializers -Wno-format-nonliteral -fno-math-errno -ffp-contract=off)
if(RESTRIDE_WERROR)
    add_compile_options(-Werror)
endif()
if(RESTRIDE_SANITIZE)
    add_compile_options(-fsanitize=${RESTRIDE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${RESTRIDE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
set(dependency_modules libxml-2.0 libprotobuf-c hwloc libpcre2-8 libutf8proc)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET ${dependency_modules})
# Only its header is used.
pkg_check_modules(XXHASH REQUIRED libxxhash>=0.8)

include(cmake/platform.cmake)

# What every source file of the library, and every C test, is built with.
add_library(restride_internal INTERFACE)
target_include_directories(restride_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(restride_internal INTERFACE PkgConfig::DEPENDENCIES restride_system)

# The CPU plugin needs these parts too, when it is a module of its own.
file(GLOB_RECURSE base_sources CONFIGURE_DEPENDS base/*.c ir/tensor/*.c ir/semantics/*.c)
list(FILTER base_sources EXCLUDE REGEX "/base/platform/[a-z]+/[a-z_]+\\.c$")
add_library(restride_base OBJECT ${base_sources})
target_link_libraries(restride_base PRIVATE restride_internal)
target_include_directories(restride_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ir/*.c serialize/*.c frontend/*.c passes/*.c runtime/*.c)
list(REMOVE_ITEM core_sources ${base_sources})
add_library(restride_core OBJECT ${core_sources})
target_link_libraries(restride_core PUBLIC restride_internal)
set_source_files_properties(runtime/library.c PROPERTIES COMPILE_DEFINITIONS RESTRIDE_VERSION="${PROJECT_VERSION}")
set(library_objects $<TARGET_OBJECTS:restride_system> $<TARGET_OBJECTS:restride_base> $<TARGET_OBJECTS:restride_core>)

include(cmake/generated.cmake)
include(cmake/report_page.cmake)
include(cmake/plugin_cpu.cmake)
include(cmake/build_digest.cmake)
include(cmake/libraries.cmake)
include(cmake/tools.cmake)
include(cmake/install.cmake)
include(cmake/onnxruntime.cmake)
include(cmake/python.cmake)

if(RESTRIDE_TESTS)
    enable_testing()
    include(cmake/tests.cmake)
endif()
