# The command line, the benchmark's probe and the examples. They see the public headers only.
file(GLOB cli_sources CONFIGURE_DEPENDS tools/cli/*.c)
add_executable(restride_cli ${cli_sources})
target_link_libraries(restride_cli PRIVATE restride Threads::Threads m)
set_target_properties(restride_cli PROPERTIES OUTPUT_NAME restride BUILD_RPATH_USE_ORIGIN ON)

add_executable(restride_peak tools/bench/peak.c)
target_compile_options(restride_peak PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(restride_peak PRIVATE Threads::Threads)
