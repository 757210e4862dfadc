#pragma once

#include <memory>
#include <vector>

#include "chip/kernel.h"
#include "chip/layout.h"

// Kernels that move elements to places which no layout can express. Inputs are dense, and indices
// are s32.

namespace podemu {

// Inputs: the pieces.
std::shared_ptr<Kernel> concatenate_kernel(const std::vector<Shape>& pieces, int64_t dimension);

// Inputs: the array, then one start for each dimension, clamped so that the window fits.
std::shared_ptr<Kernel> dynamic_slice_kernel(const Shape& array, const Dims& window);

// Inputs: the array, the update, then one start for each dimension, clamped likewise.
std::shared_ptr<Kernel> dynamic_update_kernel(const Shape& array, const Dims& window);

// Inputs: the array, and a scalar for all of the result that `inner` does not cover.
std::shared_ptr<Kernel> pad_kernel(const Shape& result, const Layout& inner);

}  // namespace podemu
