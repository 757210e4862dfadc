# podemu_precompile(TARGET header...) reads these once for the target, with the slowest of those
# that nearly every file includes.
function(podemu_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <functional> <map>
                            <memory> <mutex> <optional> <ranges> <set> <string> <variant> <vector>
                            <fmt/format.h> ${ARGN})
endfunction()

# podemu_layer(NAME [BELOW layer...] [SOURCES file...]) makes the library podemu::NAME, by default
# of all the sources in this folder.
#
# Its include path holds only its own folder and those of the layers below it, so an include that
# points the wrong way does not compile.
function(podemu_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "BELOW;SOURCES")
  if(NOT layer_SOURCES)
    file(GLOB_RECURSE layer_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(podemu_${name} STATIC ${layer_SOURCES})
  add_library(podemu::${name} ALIAS podemu_${name})

  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  target_include_directories(podemu_${name} PUBLIC $<BUILD_INTERFACE:${root}>)
  target_compile_features(podemu_${name} PUBLIC cxx_std_23)
  list(LENGTH layer_SOURCES files)
  if(files GREATER 4)
    podemu_precompile(podemu_${name})
  endif()
  foreach(below ${layer_BELOW})
    target_link_libraries(podemu_${name} PUBLIC podemu::${below})
  endforeach()
endfunction()
