# The execution provider for ONNX Runtime. It needs only the headers, and the rest builds without them.
set(RESTRIDE_ORT_HEADERS "" CACHE PATH "The folder that holds onnxruntime_c_api.h, of ONNX Runtime 1.23 or later")

set(ort_folders ${RESTRIDE_ORT_HEADERS})
if(NOT ort_folders)
    find_package(onnxruntime CONFIG QUIET)
    if(TARGET onnxruntime::onnxruntime)
        get_target_property(ort_folders onnxruntime::onnxruntime INTERFACE_INCLUDE_DIRECTORIES)
    endif()
    # Where tools/fetch_ort_headers.sh puts them.
    list(APPEND ort_folders ${PROJECT_BINARY_DIR}/onnxruntime/include)
endif()

set(ort_headers "")
foreach(folder IN LISTS ort_folders)
    foreach(candidate ${folder} ${folder}/core/session)
        if(NOT ort_headers AND EXISTS ${candidate}/onnxruntime_ep_c_api.h)
            set(ort_headers ${candidate})
        endif()
    endforeach()
endforeach()

set(RESTRIDE_ORT_FOUND_HEADERS "${ort_headers}" CACHE INTERNAL "For the tests, which build a program on them")
if(NOT ort_headers)
    if(RESTRIDE_ORT_HEADERS)
        message(FATAL_ERROR "${RESTRIDE_ORT_HEADERS} lacks onnxruntime_ep_c_api.h, of ONNX Runtime 1.23 or later")
    endif()
    message(STATUS "The headers of ONNX Runtime 1.23 or later were not found, so librestride_ort.so is not built")
    return()
endif()

file(GLOB ort_sources CONFIGURE_DEPENDS hosts/onnxruntime/*.c)
add_library(restride_ort MODULE ${ort_sources})
target_include_directories(restride_ort SYSTEM PRIVATE ${ort_headers})
target_link_libraries(restride_ort PRIVATE restride_static restride_system)
export_only(restride_ort "CreateEpFactories; ReleaseEpFactory")

install(TARGETS restride_ort LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT onnxruntime)
