podemu_layer(cli BELOW ocs SOURCES command_line.cpp completion.cpp)
target_link_libraries(podemu_cli PUBLIC CLI11::CLI11)
# CLI11 is slow to optimise, and runs once. The linker may take these files' copies of shared
# templates for the whole program, so they cannot go unoptimised.
target_compile_options(podemu_cli PUBLIC -O1)

add_executable(podemu podemu.cpp job_command.cpp topo_command.cpp fabric_flags.cpp
               workload_flags.cpp collective_flags.cpp dlrm_flags.cpp
               serve_command.cpp doctor_command.cpp)
target_link_libraries(podemu PRIVATE podemu::cli podemu::runtime nlohmann_json::nlohmann_json)

add_executable(podctl podctl.cpp status_views.cpp drill_command.cpp)
target_link_libraries(podctl PRIVATE podemu::cli nlohmann_json::nlohmann_json)

foreach(program podemu podctl)
  podemu_precompile(${program} <CLI/CLI.hpp>)
  # The hosts that run them may have an older C++ library than the compiler's.
  target_link_options(${program} PRIVATE -static-libstdc++)
endforeach()
