podemu_layer(runtime BELOW ocs)
target_link_libraries(podemu_runtime PRIVATE cereal::cereal nlohmann_json::nlohmann_json
                      PkgConfig::XxHash highway)
