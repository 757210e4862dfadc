podemu_layer(chip BELOW base)
target_link_libraries(podemu_chip PRIVATE podemu::onednn PkgConfig::podemu_xxhash
                      $<BUILD_INTERFACE:podemu::highway>)
# Fewer SIMD variants keep the build short; these would gain nothing over their neighbours.
target_compile_definitions(podemu_chip PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# Kernels read the same bytes as elements of many types.
target_compile_options(podemu_chip PRIVATE -fno-strict-aliasing)
