# The command line, the benchmark's probe and the examples. Of the library they see the public headers only.
pkg_check_modules(LIBXML2 REQUIRED IMPORTED_TARGET libxml-2.0)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip>=1.0)
pkg_check_modules(LIBEXIF REQUIRED IMPORTED_TARGET libexif)
include(cmake/stb_image.cmake)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS tools/cli/*.c)
add_executable(restride_cli ${cli_sources})
target_link_libraries(restride_cli PRIVATE restride PkgConfig::LIBXML2 PkgConfig::JANSSON PkgConfig::LIBZIP
                      PkgConfig::LIBEXIF restride_stb_image restride_system)
set_target_properties(restride_cli PROPERTIES OUTPUT_NAME restride)

# The command carries the script with which `convert --verify` asks OpenVINO.
file(READ tools/cli/openvino_run.py openvino_script HEX)
string(REGEX REPLACE "(..)" "0x\\1," openvino_script "${openvino_script}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cli/openvino_run.inc CONTENT "${openvino_script}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tools/cli/openvino_run.py)
target_include_directories(restride_cli PRIVATE ${PROJECT_BINARY_DIR}/generated/cli)

add_executable(restride_peak tools/bench/peak.c)
target_compile_options(restride_peak PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(restride_peak PRIVATE restride_system)

add_executable(run_model examples/run_model.c)
target_link_libraries(run_model PRIVATE restride)

add_library(spatial_softmax MODULE examples/custom_op/spatial_softmax.c)
target_link_libraries(spatial_softmax PRIVATE restride::headers m)

# Built here too, so that it gets the project's warnings and linters.
add_library(tiny_plugin MODULE examples/plugin/tiny_plugin.c)
target_link_libraries(tiny_plugin PRIVATE restride::headers)
set_target_properties(run_model spatial_softmax tiny_plugin PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples
                      LIBRARY_OUTPUT_DIRECTORY examples)
