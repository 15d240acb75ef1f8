# The shared and the static library. Both show a host nothing but restride_*, and both can go into a shared object.
add_library(restride SHARED ${library_objects})
target_link_libraries(restride PRIVATE restride_internal)
set_target_properties(restride PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
export_only(restride "restride_*")

# Hidden symbols of an archive still clash with a host's own. So it holds one object, in which they are local. The
# linker of macOS makes them so by itself, and Clang's for Windows cannot join objects.
set(joined_object ${PROJECT_BINARY_DIR}/generated/restride.o)
separate_arguments(join_flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
set(localizing COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=restride_* ${joined_object})
if(APPLE)
    list(APPEND join_flags -arch ${processor})
    set(localizing)
elseif(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    list(APPEND join_flags -flinker-output=nolto-rel)
elseif(CMAKE_C_COMPILER_TARGET)
    list(APPEND join_flags --target=${CMAKE_C_COMPILER_TARGET})
endif()
if(WIN32)
    add_library(restride_static STATIC ${library_objects})
else()
    add_custom_command(
        OUTPUT ${joined_object}
        COMMAND ${CMAKE_C_COMPILER} ${join_flags} -r -nostdlib -o ${joined_object}
            "$<FILTER:${library_objects},EXCLUDE,cmake_pch>"
        ${localizing}
        DEPENDS ${library_objects}
        COMMENT "Joining the objects of the static library"
        COMMAND_EXPAND_LISTS VERBATIM)
    add_library(restride_static STATIC ${joined_object})
endif()
string(REGEX REPLACE "\\$<TARGET_OBJECTS:([a-z0-9_]+)>" "\\1" object_targets "${library_objects}")
add_dependencies(restride_static ${object_targets})
set_target_properties(restride_static PROPERTIES OUTPUT_NAME restride LINKER_LANGUAGE C)
target_link_libraries(restride_static PRIVATE $<BUILD_INTERFACE:PkgConfig::DEPENDENCIES>
                      $<INSTALL_INTERFACE:PkgConfig::restride_dependencies> ${system_libraries})

# For plugins and extensions, which do not link with the library.
add_library(restride_headers INTERFACE)
set_target_properties(restride_headers PROPERTIES EXPORT_NAME headers)

foreach(library restride restride_static restride_headers)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
add_library(restride::restride ALIAS restride)
add_library(restride::restride_static ALIAS restride_static)
add_library(restride::headers ALIAS restride_headers)
