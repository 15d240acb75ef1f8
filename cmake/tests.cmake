# Each tests/FOLDER/NAME_test.c is a program, and a test called FOLDER_NAME_test, that sees the library's internals.
pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c tests/support/${system_family}/*.c)
add_library(restride_for_tests STATIC ${library_objects} ${support_sources})
target_link_libraries(restride_for_tests PUBLIC restride_internal PkgConfig::CUNIT)

if(WIN32)
    target_compile_options(restride_for_tests PUBLIC "SHELL:-include \"${PROJECT_SOURCE_DIR}/tests/support/windows/rand48.h\"")
    target_link_options(restride_for_tests PUBLIC LINKER:--wrap=__mingw_vsnprintf LINKER:-u,__wrap___mingw_vsnprintf)
elseif(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(restride_for_tests INTERFACE TESTS_ARE_EMULATED)
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests tests/*_test.c)
if(NOT has_linux_calls)
    list(FILTER test_sources EXCLUDE REGEX "_linux_test\\.c$")
endif()
foreach(source IN LISTS test_sources)
    string(REGEX REPLACE "\\.c$" "" name ${source})
    string(REPLACE "/" "_" name ${name})
    add_executable(${name} tests/${source})
    target_link_libraries(${name} PRIVATE restride_for_tests)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

include(cmake/fuzz.cmake)
