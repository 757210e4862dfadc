cmake_minimum_required(VERSION 3.24)
project(podemu VERSION 0.4.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The hot loops are hand-vectorised, so -O3 would only lengthen the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(PODEMU_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                    $<$<BOOL:${PODEMU_WARNINGS_AS_ERRORS}>:-Werror>)

include(cmake/dependencies.cmake)
include(cmake/layer.cmake)

add_subdirectory(base)
add_subdirectory(chip)
add_subdirectory(ici)
add_subdirectory(ocs)
add_subdirectory(runtime)
add_subdirectory(cli)

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  pkg_check_modules(SimGrid REQUIRED IMPORTED_TARGET simgrid)
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
