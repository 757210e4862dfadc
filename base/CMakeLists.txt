podemu_layer(base)
target_link_libraries(podemu_base PUBLIC fmt::fmt Threads::Threads PRIVATE spdlog::spdlog
                      PkgConfig::podemu_xxhash)
set_source_files_properties(host.cpp PROPERTIES COMPILE_DEFINITIONS PODEMU_VERSION="${PROJECT_VERSION}")
