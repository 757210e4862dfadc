find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

find_package(PkgConfig REQUIRED)

pkg_check_modules(XxHash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(Protobuf REQUIRED protobuf)
pkg_check_modules(Grpc REQUIRED grpc++)

# As some fifty shared libraries, gRPC would take 6 ms to load: in each chip process, and in each
# prediction, of which that is a quarter. TLS and the resolver stay shared, to get the system's fixes.
set(rpc_parts ${Grpc_STATIC_LIBRARIES} grpc++_reflection protobuf)
list(REMOVE_DUPLICATES rpc_parts)
foreach(part ${rpc_parts})
  if(part MATCHES "^(absl|grpc|gpr|upb|address_sorting|re2|protobuf)")
    find_library(RPC_${part} NAMES lib${part}.a ${part}
                 HINTS ${Grpc_LIBRARY_DIRS} ${Protobuf_LIBRARY_DIRS} REQUIRED)
    list(APPEND rpc_archives ${RPC_${part}})
  else()
    list(APPEND rpc_shared ${part})
  endif()
endforeach()
list(JOIN rpc_archives , rpc_archives)
add_library(rpc INTERFACE)
target_include_directories(rpc SYSTEM INTERFACE ${Grpc_INCLUDE_DIRS} ${Protobuf_INCLUDE_DIRS})
target_link_libraries(rpc INTERFACE "$<LINK_GROUP:RESCAN,${rpc_archives}>" ${rpc_shared})

# Only its headers. The library would choose a target, which the job's hosts agree on anyway, and it
# spends 3 ms on a timer whenever it is loaded.
pkg_check_modules(Highway REQUIRED libhwy)
add_library(highway INTERFACE)
target_include_directories(highway SYSTEM INTERFACE ${Highway_INCLUDE_DIRS})

# oneDNN's own CMake package asks for OpenCL, which we do not use.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(ONEDNN_LIBRARY dnnl REQUIRED)
add_library(onednn INTERFACE)
target_include_directories(onednn SYSTEM INTERFACE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(onednn INTERFACE ${ONEDNN_LIBRARY} ${OpenMP_CXX_LIBRARIES})

# Generated code works only with its own version of Protobuf, so the generators are taken from
# beside the libraries, whatever else is on the PATH.
find_program(PROTOC protoc HINTS ${Protobuf_PREFIX}/bin REQUIRED NO_CMAKE_ENVIRONMENT_PATH)
find_program(GRPC_PLUGIN grpc_cpp_plugin HINTS ${Grpc_PREFIX}/bin REQUIRED NO_CMAKE_ENVIRONMENT_PATH)
execute_process(COMMAND ${PROTOC} --version OUTPUT_VARIABLE protoc_version
                OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REGEX MATCH "[0-9.]+$" protoc_version "${protoc_version}")
string(FIND "${Protobuf_VERSION}" "${protoc_version}" protoc_matches)
if(protoc_matches EQUAL -1)
  message(FATAL_ERROR "Two copies of Protobuf clash: ${PROTOC} is ${protoc_version}, and the "
          "library in ${Protobuf_PREFIX} is ${Protobuf_VERSION}. Set PKG_CONFIG_PATH or -DPROTOC "
          "so that they agree.")
endif()

# Static too, for the same reason.
foreach(part SQLiteCpp sqlite3 yaml-cpp)
  find_library(STATIC_${part} lib${part}.a REQUIRED)
endforeach()
add_library(sqlite INTERFACE)
target_link_libraries(sqlite INTERFACE ${STATIC_SQLiteCpp} ${STATIC_sqlite3})
add_library(yaml INTERFACE)
target_link_libraries(yaml INTERFACE ${STATIC_yaml-cpp})

find_library(CSV_LIBRARY csv REQUIRED)
add_library(csv INTERFACE)
target_link_libraries(csv INTERFACE ${CSV_LIBRARY})

# The solvers are linked statically, with the reference LAPACK. Whichever tuned one a host prefers
# would round by its CPU, so that routes could differ, and would start threads in every chip process.
pkg_check_modules(Cbc REQUIRED cbc)
add_library(coin INTERFACE)
target_include_directories(coin SYSTEM INTERFACE ${Cbc_INCLUDE_DIRS})
foreach(part Cbc Cgl OsiClp Clp Osi CoinUtils lapack blas bz2 z)
  find_library(STATIC_${part} lib${part}.a HINTS ${Cbc_LIBRARY_DIRS} PATH_SUFFIXES ${part} REQUIRED)
  target_link_libraries(coin INTERFACE ${STATIC_${part}})
endforeach()
target_link_libraries(coin INTERFACE -l:libgfortran.so.5)
