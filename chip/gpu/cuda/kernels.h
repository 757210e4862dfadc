#pragma once

#include <cstdint>

namespace podemu {

inline constexpr int64_t kWarp = 32;
inline constexpr int64_t kCopyRun = 1024;  // The elements that one warp copies.

// matrix_copy.cu, compiled for every kind of GPU. The build writes this function.
const void* cuda_kernel_image();

}  // namespace podemu
