add_executable(bare_matmul bare_matmul.cpp)
target_link_libraries(bare_matmul PRIVATE podemu::onednn fmt::fmt)

add_executable(bare_all_reduce bare_all_reduce.cpp)
target_link_libraries(bare_all_reduce PRIVATE MPI::MPI_CXX fmt::fmt)
target_compile_definitions(bare_all_reduce PRIVATE OMPI_SKIP_MPICXX)

if(SimGrid_FOUND)
  add_executable(simgrid_all_reduce simgrid_all_reduce.cpp)
  target_link_libraries(simgrid_all_reduce PRIVATE PkgConfig::SimGrid fmt::fmt)
endif()

add_executable(plan_wiring plan_wiring.cpp)
target_link_libraries(plan_wiring PRIVATE podemu::ocs)

add_executable(embedding_step embedding_step.cpp)
target_link_libraries(embedding_step PRIVATE podemu::runtime)
