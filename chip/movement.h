#pragma once

#include <memory>
#include <vector>

#include "chip/kernel.h"
#include "chip/shape.h"

// Kernels that move elements to places which no layout can express. Inputs are dense, and indices
// are s32.

namespace podemu {

// Inputs: the pieces.
std::shared_ptr<Kernel> concatenate_kernel(const std::vector<Shape>& pieces, int64_t dimension);

// Inputs: the array, then one start for each dimension, clamped so that the window fits.
std::shared_ptr<Kernel> dynamic_slice_kernel(const Shape& array, const Dims& window);

// Inputs: the array, the update, then one start for each dimension, clamped likewise.
std::shared_ptr<Kernel> dynamic_update_kernel(const Shape& array, const Dims& window);

// Inputs: the table and `count` row numbers, clamped to the table.
std::shared_ptr<Kernel> gather_kernel(const Shape& table, int64_t count);

// Inputs: the table, `count` row numbers and as many rows, which are added to the table in order.
// Rows whose number is out of range are dropped.
std::shared_ptr<Kernel> scatter_add_kernel(const Shape& table, int64_t count);

}  // namespace podemu
