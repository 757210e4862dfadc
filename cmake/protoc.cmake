# Generated code works only with its own version of Protobuf, so the generators are taken from
# beside the libraries, whatever else is on the PATH.
find_program(PODEMU_PROTOC protoc HINTS ${podemu_protobuf_PREFIX}/bin REQUIRED
             NO_CMAKE_ENVIRONMENT_PATH)
find_program(PODEMU_GRPC_PLUGIN grpc_cpp_plugin HINTS ${podemu_grpc_PREFIX}/bin REQUIRED
             NO_CMAKE_ENVIRONMENT_PATH)

execute_process(COMMAND ${PODEMU_PROTOC} --version OUTPUT_VARIABLE protoc_version
                OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REGEX MATCH "[0-9.]+$" protoc_version "${protoc_version}")
string(FIND "${podemu_protobuf_VERSION}" "${protoc_version}" protoc_matches)
if(protoc_matches EQUAL -1)
  message(FATAL_ERROR "Two copies of Protobuf clash: ${PODEMU_PROTOC} is ${protoc_version}, and "
          "the library in ${podemu_protobuf_PREFIX} is ${podemu_protobuf_VERSION}. Set "
          "PKG_CONFIG_PATH or -DPODEMU_PROTOC so that they agree.")
endif()
