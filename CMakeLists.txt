cmake_minimum_required(VERSION 4.4)
project(podemu VERSION 0.5.0 DESCRIPTION "Emulator of a TPU v4 pod" LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "podemu needs GCC 16 or later, and this is ${CMAKE_CXX_COMPILER_ID} "
          "${CMAKE_CXX_COMPILER_VERSION}. Name one in CXX, or see docs/installing.md.")
endif()

option(PODEMU_TESTS "Build the tests and benchmarks" OFF)
option(PODEMU_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  # An installed program must load the MPI that it was built with, wherever that lives.
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
  # Otherwise CMake pads the search path with an empty entry, which means the current folder.
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  # The hot loops are hand-vectorised, so -O3 would only lengthen the build.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
else()
  # Unoptimised kernels are too slow to use, so a project must ask for them by its build type.
  add_compile_options($<$<CONFIG:>:-O2>)
endif()

# Arm would otherwise fuse products and sums, and so round both values and times differently.
add_compile_options(-ffp-contract=off)
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                    $<$<BOOL:${PODEMU_WARNINGS_AS_ERRORS}>:-Werror>)

# Not every toolchain does this unasked, and each library costs every chip process time to load.
add_link_options(LINKER:--as-needed)

include(cmake/libraries.cmake)
include(cmake/headers.cmake)
include(cmake/protoc.cmake)
include(cmake/layer.cmake)

add_subdirectory(base)
add_subdirectory(chip)
add_subdirectory(ici)
add_subdirectory(ocs)
add_subdirectory(runtime)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(cli)
  add_subdirectory(examples)
  include(cmake/install.cmake)
  include(cmake/deb.cmake)
else()
  add_subdirectory(cli EXCLUDE_FROM_ALL)
endif()

if(PODEMU_TESTS)
  enable_testing()
  # Only the comparisons with SimGrid fail without it.
  pkg_check_modules(SimGrid IMPORTED_TARGET simgrid)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
