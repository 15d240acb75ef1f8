# What `cmake --install` gives, in components. Nothing in it names the prefix, so the prefix can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/restride)

install(TARGETS restride restride_headers EXPORT restride-shared
        RUNTIME COMPONENT runtime
        ARCHIVE COMPONENT development
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT restride-shared NAMESPACE restride:: DESTINATION ${package_folder} COMPONENT development)
install(DIRECTORY include/restride TYPE INCLUDE COMPONENT development)

if(WIN32)
    # The import library under the name that MSVC looks for. LLVM's tool writes the same format as MSVC's own.
    find_program(IMPORT_TOOL NAMES llvm-dlltool ${CMAKE_DLLTOOL} dlltool REQUIRED)
    add_custom_command(TARGET restride POST_BUILD BYPRODUCTS restride.lib
                       COMMAND ${IMPORT_TOOL} -m i386:x86-64 -d generated/restride.def -l restride.lib VERBATIM)
    install(FILES ${PROJECT_BINARY_DIR}/restride.lib TYPE LIB COMPONENT development)
endif()

install(TARGETS restride_static EXPORT restride-static
        ARCHIVE COMPONENT static
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT restride-static NAMESPACE restride:: DESTINATION ${package_folder} COMPONENT static)

install(TARGETS restride_cpu LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/restride COMPONENT plugin)

# One search path serves the build folder and the prefix. CMake would pad a path that it must rewrite with empty
# entries, and those stand for the current folder.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET restride_cli APPEND PROPERTY INSTALL_RPATH ${own_folder} ${own_folder}/${bin_to_lib})
set_target_properties(restride_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS restride_cli RUNTIME COMPONENT command)

set(package ${PROJECT_BINARY_DIR}/package)
list(JOIN dependency_modules " " dependency_names)
configure_file(cmake/restride-config.cmake.in ${package}/restride-config.cmake @ONLY)
write_basic_package_version_file(${package}/restride-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${package}/restride-config.cmake ${package}/restride-config-version.cmake
        DESTINATION ${package_folder} COMPONENT development)

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/restride.pc.in ${package}/restride.pc @ONLY)
install(FILES ${package}/restride.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
# With --static, linkers still prefer the shared library, and want the development files of every indirect dependency.
set(archive_flag -l:librestride.a)
if(APPLE)
    set(archive_flag [[${libdir}/librestride.a]])
endif()
configure_file(cmake/restride-static.pc.in ${package}/restride-static.pc @ONLY)
install(FILES ${package}/restride-static.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT static)
