find_package(doctest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
add_executable(core_tests ${sources} simulator/simulated_job.cpp)
target_link_libraries(core_tests PRIVATE podemu::runtime doctest::doctest)
target_compile_definitions(core_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(core_tests PRIVATE -O1)
podemu_precompile(core_tests <random>)

file(GLOB sources CONFIGURE_DEPENDS simulator/*.cpp)
add_executable(fault_simulator ${sources})
target_link_libraries(fault_simulator PRIVATE podemu::runtime)
target_compile_options(fault_simulator PRIVATE -O1)

if(SimGrid_FOUND)
  add_executable(simgrid_replay simgrid_replay.cpp)
  target_link_libraries(simgrid_replay PRIVATE podemu::runtime PkgConfig::SimGrid)
endif()

add_test(NAME core COMMAND core_tests)
add_test(NAME fault_simulator COMMAND fault_simulator 0 150)
set_tests_properties(core fault_simulator PROPERTIES ENVIRONMENT PODEMU_HOME=${CMAKE_CURRENT_BINARY_DIR}/home)
foreach(cap AVX512_CORE AVX2 SSE41)
  add_test(NAME numerics_${cap} COMMAND core_tests --test-suite=numerics)
  set_tests_properties(numerics_${cap} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${cap})
endforeach()

add_test(NAME pod_on_three_processes
         COMMAND ${MPIEXEC_EXECUTABLE} --oversubscribe --allow-run-as-root --bind-to none -n 3
                 $<TARGET_FILE:core_tests> "--test-case=a pod serves commands on handles")

foreach(trial install deb)
  add_test(NAME packages_${trial} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packages/${trial}.sh)
  set_tests_properties(packages_${trial} PROPERTIES ENVIRONMENT BUILD=${PROJECT_BINARY_DIR})
endforeach()

# Debian's pytest belongs to Debian's Python, which need not be the first on the PATH.
find_program(PYTEST NAMES pytest-3 pytest)
add_test(NAME system COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/system)
set_tests_properties(system PROPERTIES ENVIRONMENT PODEMU_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
