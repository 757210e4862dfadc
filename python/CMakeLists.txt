# Puts the two programs into the wheel. pyproject.toml runs this.
cmake_minimum_required(VERSION 4.4)
project(podemu_wheel LANGUAGES NONE)

set(PODEMU_PROGRAMS "" CACHE PATH "A folder that has podemu and podctl already")
if(NOT PODEMU_PROGRAMS)
  include(ExternalProject)
  ExternalProject_Add(
    programs
    SOURCE_DIR ${PROJECT_SOURCE_DIR}/..
    BINARY_DIR ${PROJECT_BINARY_DIR}/programs
    BUILD_COMMAND ${CMAKE_COMMAND} --build <BINARY_DIR> --target podemu podctl
    INSTALL_COMMAND ""
    USES_TERMINAL_CONFIGURE ON
    USES_TERMINAL_BUILD ON)
  set(PODEMU_PROGRAMS ${PROJECT_BINARY_DIR}/programs/bin)
endif()
install(PROGRAMS ${PODEMU_PROGRAMS}/podemu ${PODEMU_PROGRAMS}/podctl DESTINATION
        ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
