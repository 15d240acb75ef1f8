# What tells this build of the library from any other, so that none reads another's cache. The file is also the script
# that writes the source.
if(CMAKE_SCRIPT_MODE_FILE)
    file(STRINGS ${LIST} objects ENCODING UTF-8)
    foreach(object IN LISTS objects)
        file(SHA256 ${object} digest)
        list(APPEND digests ${digest})
    endforeach()
    string(SHA256 digest "${digests}")
    string(REGEX REPLACE "^(................)(................).*" "0x\\1U, 0x\\2U" halves ${digest})
    file(WRITE ${OUTPUT} "#include \"runtime/sharing/build_digest.h\"\nconst struct digest build_digest = {${halves}};\n")
    return()
endif()

set(object_list ${PROJECT_BINARY_DIR}/generated/objects.txt)
set(digest_source ${PROJECT_BINARY_DIR}/generated/build_digest.c)
file(GENERATE OUTPUT ${object_list} CONTENT "$<JOIN:$<FILTER:${library_objects},EXCLUDE,cmake_pch>,\n>\n")
string(REGEX REPLACE "\\$<TARGET_OBJECTS:([a-z0-9_]+)>" "\\1" object_targets "${library_objects}")
add_custom_command(
    OUTPUT ${digest_source}
    COMMAND ${CMAKE_COMMAND} -DLIST=${object_list} -DOUTPUT=${digest_source} -P ${CMAKE_CURRENT_LIST_FILE}
    DEPENDS ${library_objects} ${object_targets}
    COMMENT "Taking the digest of the library's objects"
    VERBATIM)
add_library(restride_build_digest OBJECT ${digest_source})
target_link_libraries(restride_build_digest PRIVATE restride_internal)
list(APPEND library_objects $<TARGET_OBJECTS:restride_build_digest>)
