set(proto ${CMAKE_CURRENT_SOURCE_DIR}/rpc/controller.proto)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/controller.pb.cc ${generated}/controller.grpc.pb.cc
         ${generated}/controller.pb.h ${generated}/controller.grpc.pb.h
  COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR}/rpc --cpp_out ${generated}
          --grpc_out ${generated} --plugin=protoc-gen-grpc=${GRPC_PLUGIN} ${proto}
  DEPENDS ${proto})
add_library(podemu_messages STATIC ${generated}/controller.pb.cc ${generated}/controller.grpc.pb.cc)
target_include_directories(podemu_messages SYSTEM PUBLIC ${generated})
target_link_libraries(podemu_messages PUBLIC rpc)
target_compile_options(podemu_messages PRIVATE -w)

podemu_layer(ocs BELOW ici)
target_link_libraries(podemu_ocs PRIVATE podemu_messages)
