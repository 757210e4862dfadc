podemu_layer(runtime BELOW ocs)
target_link_libraries(podemu_runtime PRIVATE PkgConfig::podemu_xxhash
                      "$<BUILD_INTERFACE:cereal::cereal;nlohmann_json::nlohmann_json;podemu::highway>")
