# The Python package. A plain build leaves it in the folder python, for PYTHONPATH. pip installs the component "python".
set(RESTRIDE_TARGET_PYTHON "" CACHE PATH "When cross-compiling, the folder that holds the target's Python.h")
if(SKBUILD)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(RESTRIDE_TARGET_PYTHON)
    set(Python_FOUND TRUE)
    set(Python_INCLUDE_DIRS ${RESTRIDE_TARGET_PYTHON})
elseif(NOT CMAKE_CROSSCOMPILING AND NOT RESTRIDE_SANITIZE)
    find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
    message(STATUS "The Python package is not built: it needs Python 3.10 or later with its headers, and no sanitizer")
    return()
endif()

set(python_sources ${PROJECT_SOURCE_DIR}/hosts/python)
set(python_folder ${PROJECT_BINARY_DIR}/python)

# On the limited API, one binary serves every later Python.
file(GLOB engine_sources CONFIGURE_DEPENDS ${python_sources}/engine/*.c)
add_library(restride_python MODULE ${engine_sources})
target_compile_definitions(restride_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(restride_python PRIVATE restride restride_system)
target_include_directories(restride_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
set_target_properties(restride_python PROPERTIES PREFIX "" OUTPUT_NAME _engine SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${python_folder}/restride)

if(WIN32)
    # This is the library of the limited API. Each version's own would tie the module to that version.
    find_library(PYTHON3_LIBRARY NAMES python3 HINTS ${Python_LIBRARY_DIRS} ${Python_INCLUDE_DIRS}/../libs REQUIRED)
    target_link_libraries(restride_python PRIVATE ${PYTHON3_LIBRARY})
    target_compile_definitions(restride_python PRIVATE MS_WIN64)
    set_target_properties(restride_python PROPERTIES SUFFIX .pyd)
elseif(APPLE)
    target_link_options(restride_python PRIVATE LINKER:-undefined,dynamic_lookup)
endif()

set(packaged_targets restride_cli)
if(TARGET restride_ort)
    list(APPEND packaged_targets restride_ort)
endif()
add_dependencies(restride_python ${packaged_targets})

if(WIN32 OR (APPLE AND SKBUILD))
    # All in one folder, where each finds the library beside itself. On macOS, delocate adds Homebrew's libraries.
    set(search)
    if(WIN32 AND NOT CMAKE_CROSSCOMPILING)
        get_filename_component(compiler_folder ${CMAKE_C_COMPILER} DIRECTORY)
        set(search RUNTIME_DEPENDENCIES DIRECTORIES ${compiler_folder} PRE_EXCLUDE_REGEXES "^api-ms-" "^ext-ms-" "^python3"
            POST_EXCLUDE_REGEXES "[Ss]ystem32")
    elseif(APPLE)
        set_target_properties(restride_python PROPERTIES INSTALL_RPATH ${own_folder})
        set_property(TARGET restride PROPERTY VERSION)
        set_property(TARGET restride PROPERTY SOVERSION)
    endif()
    install(TARGETS restride restride_python ${packaged_targets} ${search}
            RUNTIME DESTINATION restride COMPONENT python EXCLUDE_FROM_ALL
            LIBRARY DESTINATION restride COMPONENT python EXCLUDE_FROM_ALL
            ARCHIVE COMPONENT development)
    install(FILES ${python_sources}/_restride_command.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
    return()
endif()

if(NOT SKBUILD)
    # Links, so that a change to a Python file needs no build.
    file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${python_sources} ${python_sources}/restride/*.py
         ${python_sources}/restride/*.pyi ${python_sources}/restride/py.typed)
    file(MAKE_DIRECTORY ${python_folder}/restride/capi ${python_folder}/restride/transformers)
    foreach(file IN LISTS python_files ITEMS _restride_command.py)
        file(CREATE_LINK ${python_sources}/${file} ${python_folder}/${file} SYMBOLIC)
    endforeach()
    foreach(file restride librestride_ort.so)
        file(CREATE_LINK ../../${file} ${python_folder}/restride/${file} SYMBOLIC)
    endforeach()
    return()
endif()

set(bundle_arguments "\"$<TARGET_FILE:restride_python>\"")
foreach(target IN LISTS packaged_targets)
    string(APPEND bundle_arguments " \"$<TARGET_FILE:${target}>\"")
endforeach()

find_path(ICU_HEADERS unicode/ucnv.h)
if(ICU_HEADERS)
    add_library(restride_no_icu SHARED ${python_sources}/wheel/no_icu.c)
    target_include_directories(restride_no_icu SYSTEM PRIVATE ${ICU_HEADERS})
    add_dependencies(restride_python restride_no_icu)
    string(APPEND bundle_arguments " --no-icu \"$<TARGET_FILE:restride_no_icu>\"")
endif()

install(FILES ${python_sources}/_restride_command.py DESTINATION . COMPONENT python)
install(CODE "
    execute_process(COMMAND \"${Python_EXECUTABLE}\" \"${python_sources}/wheel/bundle.py\"
                            \"\${CMAKE_INSTALL_PREFIX}/restride\" ${bundle_arguments} RESULT_VARIABLE failure)
    if(failure)
        message(FATAL_ERROR \"The shared libraries could not be put into the wheel\")
    endif()" COMPONENT python)
