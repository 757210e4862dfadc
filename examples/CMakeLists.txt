# A copy of this folder builds on its own, against an installed podemu.
cmake_minimum_required(VERSION 4.4)
project(podemu_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(podemu REQUIRED)
endif()

foreach(example regression ring_all_gather ratings)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE podemu::runtime)
endforeach()
