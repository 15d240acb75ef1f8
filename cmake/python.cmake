# The Python package. A plain build leaves it in the folder python, for PYTHONPATH. pip installs the component "python".
if(SKBUILD)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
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
target_link_libraries(restride_python PRIVATE restride Python::Module Threads::Threads)
set_target_properties(restride_python PROPERTIES PREFIX "" OUTPUT_NAME _engine SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${python_folder}/restride)

set(packaged_targets restride_cli)
if(TARGET restride_ort)
    list(APPEND packaged_targets restride_ort)
endif()
add_dependencies(restride_python ${packaged_targets})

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
