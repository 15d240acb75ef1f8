# What the fuzzer does with an input. The ordinary tests replay inputs through the same code.
option(RESTRIDE_FUZZ "Build restride_fuzzer with clang's libFuzzer" OFF)

file(GLOB profile_sources CONFIGURE_DEPENDS tools/cli/profiles/*.c)
add_library(restride_fuzz_readers STATIC tests/fuzz/readers.c tests/fuzz/models.c tests/fuzz/cache_entries.c
            ${profile_sources} tools/cli/support.c tools/cli/json_reader.c tools/cli/json_writer.c)
target_link_libraries(restride_fuzz_readers PUBLIC restride_internal PkgConfig::JANSSON)
target_link_libraries(fuzz_replay_test PRIVATE restride_fuzz_readers restride_for_tests)

if(WIN32)
    return()
endif()

# Compiled in every other build with tests, so that it gets the project's warnings and linters.
add_library(restride_fuzz_entry OBJECT tests/fuzz/entry.c tests/fuzz/mutate_text.c tests/fuzz/mutate_wire.c)
target_link_libraries(restride_fuzz_entry PRIVATE restride_internal)

if(NOT RESTRIDE_FUZZ)
    return()
endif()

set(guiding_targets restride_base restride_core restride_plugin_cpu restride_fuzz_readers)
foreach(target IN LISTS guiding_targets)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined,fuzzer-no-link -fno-omit-frame-pointer)
endforeach()
# The SIMD kernels guide the search too, towards each tile and tail. With UBSan they would take far too long to compile.
set(simd_targets ${isas} ${extensions})
list(TRANSFORM simd_targets PREPEND restride_)
foreach(target IN LISTS simd_targets)
    target_compile_options(${target} PRIVATE -fsanitize=address,fuzzer-no-link)
endforeach()
# Tracing the comparisons of loops over elements would take most of the time.
foreach(target restride_base restride_core restride_plugin_cpu ${simd_targets})
    target_compile_options(${target} PRIVATE -fno-sanitize-coverage=trace-cmp)
endforeach()

add_executable(restride_fuzzer tests/support/unix/system.c tests/support/suite.c)
target_link_libraries(restride_fuzzer PRIVATE restride_fuzz_entry ${guiding_targets} ${simd_targets} restride_generated
                      restride_build_digest PkgConfig::CUNIT)
target_link_options(restride_fuzzer PRIVATE -fsanitize=address,undefined,fuzzer)
