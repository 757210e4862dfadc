podemu_layer(base)
target_link_libraries(podemu_base PUBLIC fmt::fmt Threads::Threads PRIVATE spdlog::spdlog
                      PkgConfig::XxHash)
