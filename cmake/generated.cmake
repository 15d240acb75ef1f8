# Sources that the build generates. The generators are the build machine's, also when cross-compiling.
find_program(PROTOC NAMES protoc NO_CMAKE_FIND_ROOT_PATH)
find_program(PROTOC_GEN_C NAMES protoc-gen-c NO_CMAKE_FIND_ROOT_PATH)
find_program(PROTOC_C NAMES protoc-c NO_CMAKE_FIND_ROOT_PATH)
if(PROTOC AND PROTOC_GEN_C)
    set(protoc_command ${PROTOC} --plugin=protoc-gen-c=${PROTOC_GEN_C})
elseif(PROTOC_C)
    set(protoc_command ${PROTOC_C})
else()
    message(FATAL_ERROR "protobuf-c's generator is missing; on Debian and Ubuntu, install protobuf-c-compiler")
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
set(onnx_schema serialize/onnx/onnx)
add_custom_command(
    OUTPUT ${generated}/${onnx_schema}.pb-c.c ${generated}/${onnx_schema}.pb-c.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND ${protoc_command} --proto_path=. --c_out=${generated} ${onnx_schema}.proto
    DEPENDS ${onnx_schema}.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)

add_library(restride_generated OBJECT ${generated}/${onnx_schema}.pb-c.c)
target_link_libraries(restride_generated PRIVATE restride_internal)
# The generated code asserts, and the library must never abort.
target_compile_definitions(restride_generated PRIVATE NDEBUG)
add_dependencies(restride_core restride_generated)
list(APPEND library_objects $<TARGET_OBJECTS:restride_generated>)
