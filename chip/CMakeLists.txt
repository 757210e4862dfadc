file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
if(PODEMU_HAS_CUDA)
  list(REMOVE_ITEM sources gpu/without_cuda.cpp)
else()
  list(FILTER sources EXCLUDE REGEX ^gpu/cuda/)
endif()
podemu_layer(chip BELOW base SOURCES ${sources})
if(PODEMU_HAS_CUDA)
  podemu_add_cuda(podemu_chip ${CMAKE_CURRENT_SOURCE_DIR}/gpu/cuda/matrix_copy.cu)
endif()
target_link_libraries(podemu_chip PRIVATE podemu::onednn PkgConfig::podemu_xxhash
                      $<BUILD_INTERFACE:podemu::highway>)
# Fewer SIMD variants keep the build short; these would gain nothing over their neighbours.
target_compile_definitions(podemu_chip PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# Kernels read the same bytes as elements of many types.
target_compile_options(podemu_chip PRIVATE -fno-strict-aliasing)
