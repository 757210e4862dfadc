podemu_layer(ici BELOW chip)
target_link_libraries(podemu_ici PRIVATE MPI::MPI_CXX podemu::coin podemu::csv
                      PkgConfig::podemu_xxhash $<BUILD_INTERFACE:cereal::cereal>)
target_compile_definitions(podemu_ici PRIVATE OMPI_SKIP_MPICXX)

# A cached table is used only by a router built from the same source and solver.
file(GLOB router_sources CONFIGURE_DEPENDS *.h *.cpp routing/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${router_sources})
set(router_hash ${podemu_cbc_VERSION})
foreach(source ${router_sources})
  file(SHA256 ${source} source_hash)
  string(SHA256 router_hash ${router_hash}${source_hash})
endforeach()
set_source_files_properties(routing/route_cache.cpp PROPERTIES
                            COMPILE_DEFINITIONS PODEMU_ROUTER_HASH="${router_hash}")
