# The libraries that a program links with podemu. find_package(podemu) runs this file too, in the
# user's project, so each target and cached variable that it makes carries our name.

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(podemu_xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(podemu_protobuf REQUIRED protobuf)
pkg_check_modules(podemu_grpc REQUIRED grpc++)
pkg_check_modules(podemu_cbc REQUIRED cbc)

# podemu_import(NAME [STATIC library...] [SHARED library...] [HINTS folder...] [INCLUDE folder...])
# makes podemu::NAME. A STATIC library is linked shared if its installation has no archive.
function(podemu_import name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "STATIC;SHARED;HINTS;INCLUDE")
  add_library(podemu::${name} INTERFACE IMPORTED)
  target_include_directories(podemu::${name} INTERFACE ${arg_INCLUDE})
  set(files "")
  foreach(part ${arg_STATIC} ${arg_SHARED})
    set(names ${part})
    if(part IN_LIST arg_STATIC)
      list(PREPEND names lib${part}.a)
    endif()
    find_library(PODEMU_LIBRARY_${part} NAMES ${names} NAMES_PER_DIR HINTS ${arg_HINTS}
                 PATH_SUFFIXES ${part} REQUIRED)
    list(APPEND files ${PODEMU_LIBRARY_${part}})
  endforeach()
  # Archives may need each other in any order.
  list(JOIN files , files)
  target_link_libraries(podemu::${name} INTERFACE "$<LINK_GROUP:RESCAN,${files}>")
endfunction()

# As some fifty shared libraries, gRPC would take 6 ms to load: in each chip process, and in each
# prediction, of which that is a quarter. TLS and the resolver stay shared, to get the system's fixes.
if(EXISTS ${podemu_grpc_LIBDIR}/libgrpc++.a)
  set(rpc_parts ${podemu_grpc_STATIC_LIBRARIES} ${podemu_protobuf_STATIC_LIBRARIES})
else()
  set(rpc_parts ${podemu_grpc_LIBRARIES} ${podemu_protobuf_LIBRARIES})
endif()
list(REMOVE_DUPLICATES rpc_parts)
set(rpc_system ${rpc_parts})
set(rpc_own "^(absl|grpc|gpr|upb|utf8|address_sorting|re2|protobuf)")
list(FILTER rpc_parts INCLUDE REGEX ${rpc_own})
list(FILTER rpc_system EXCLUDE REGEX ${rpc_own})
podemu_import(rpc STATIC grpc++_reflection ${rpc_parts}
              HINTS ${podemu_grpc_LIBDIR} ${podemu_protobuf_LIBDIR}
              INCLUDE ${podemu_grpc_INCLUDE_DIRS} ${podemu_protobuf_INCLUDE_DIRS})
target_link_libraries(podemu::rpc INTERFACE ${rpc_system})

# Static too, for the same reason.
podemu_import(sqlite STATIC SQLiteCpp sqlite3)
podemu_import(yaml STATIC yaml-cpp)

podemu_import(csv SHARED csv)

# oneDNN's own CMake package asks for OpenCL, which we do not use.
find_path(PODEMU_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
podemu_import(onednn SHARED dnnl INCLUDE ${PODEMU_ONEDNN_INCLUDE_DIR})
target_link_libraries(podemu::onednn INTERFACE ${OpenMP_CXX_LIBRARIES})

# The solvers are linked statically, with the reference LAPACK. Whichever tuned one a host prefers
# would round by its CPU, so that routes could differ, and would start threads in every chip process.
podemu_import(coin STATIC Cbc Cgl OsiClp Clp Osi CoinUtils HINTS ${podemu_cbc_LIBDIR}
              INCLUDE ${podemu_cbc_INCLUDE_DIRS})
if(PODEMU_LIBRARY_CoinUtils MATCHES "\\.a$")
  podemu_import(below_coin STATIC lapack blas bz2 z)
  target_link_libraries(podemu::coin INTERFACE podemu::below_coin)
  target_link_libraries(podemu::below_coin INTERFACE -l:libgfortran.so.5)
endif()
