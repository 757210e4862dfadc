podemu_layer(ici BELOW chip)
target_link_libraries(podemu_ici PRIVATE MPI::MPI_C)
target_compile_definitions(podemu_ici PRIVATE OMPI_SKIP_MPICXX)
