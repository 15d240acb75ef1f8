# A project of its own, built against an installed Restride:
#   cmake -S examples/plugin -B plugin-build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build plugin-build
cmake_minimum_required(VERSION 3.18)
project(tiny_plugin LANGUAGES C)

find_package(restride 0.1 REQUIRED)

# A plugin needs the headers, but does not link with the library.
add_library(tiny_plugin MODULE tiny_plugin.c)
target_link_libraries(tiny_plugin PRIVATE restride::headers)
set_target_properties(tiny_plugin PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
