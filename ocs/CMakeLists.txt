set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(name controller jobs chips)
  list(APPEND protos ${CMAKE_CURRENT_SOURCE_DIR}/rpc/${name}.proto)
  foreach(ending pb.cc pb.h grpc.pb.cc grpc.pb.h)
    list(APPEND messages ${generated}/${name}.${ending})
  endforeach()
endforeach()
add_custom_command(
  OUTPUT ${messages}
  COMMAND ${PODEMU_PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR}/rpc --cpp_out ${generated}
          --grpc_out ${generated} --plugin=protoc-gen-grpc=${PODEMU_GRPC_PLUGIN} ${protos}
  DEPENDS ${protos})
add_library(podemu_messages STATIC ${messages})
target_include_directories(podemu_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(podemu_messages PUBLIC podemu::rpc)
target_compile_options(podemu_messages PRIVATE -w -O1)

podemu_layer(ocs BELOW ici)
target_link_libraries(podemu_ocs PUBLIC podemu_messages
                      PRIVATE podemu::sqlite podemu::yaml PkgConfig::podemu_xxhash OpenSSL::Crypto
                              $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# Debian's Abseil includes <ciso646>, which the standard has dropped.
target_compile_options(podemu_ocs PRIVATE -Wno-cpp)
