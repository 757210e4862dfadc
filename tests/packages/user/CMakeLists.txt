# A user's project, which checks that podemu leaves it as it was.
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)

# Names that a project may well have taken.
foreach(name rpc yaml csv sqlite coin highway onednn base runtime test_data core_tests)
  add_library(${name} INTERFACE)
endforeach()
set(CMAKE_DISABLE_FIND_PACKAGE_doctest ON)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(podemu GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(podemu)
else()
  find_package(podemu REQUIRED)
  find_package(podemu REQUIRED) # As when two of its folders ask.
endif()

foreach(variable CMAKE_BUILD_TYPE CMAKE_CXX_STANDARD CMAKE_RUNTIME_OUTPUT_DIRECTORY Protobuf_FOUND)
  if(${variable})
    message(FATAL_ERROR "podemu has set ${variable} to ${${variable}}")
  endif()
endforeach()

add_executable(regression regression.cpp)
target_link_libraries(regression PRIVATE podemu::runtime)
set_target_properties(regression PROPERTIES EXPORT_COMPILE_COMMANDS ON CXX_SCAN_FOR_MODULES OFF)
