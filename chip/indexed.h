#pragma once

#include <memory>
#include <optional>

#include "chip/kernel.h"
#include "chip/shape.h"
#include "chip/vector/function.h"

// Kernels that go where the values of an array say.

namespace podemu {

// Boxes of one size in an array. An s32 index times `unit` is the place of a box's first element.
struct Boxes {
  Shape array;
  Dims sizes;
  int64_t unit = 1;
  int64_t count = 0;

  static Boxes rows(const Shape& table, int64_t count);
};

// Inputs: the array, and the indices, which are clamped so that their boxes end within it.
std::shared_ptr<Kernel> gather_kernel(const Boxes& boxes);
// Inputs: the array, the indices, and the boxes. They are applied in order, and those that would
// not end within the array are dropped. Without a reducer they replace what is there.
std::shared_ptr<Kernel> scatter_kernel(const Boxes& boxes, std::optional<Function> reducer);

// Sorts each row stably by its keys, and keeps the first `kept` elements.
struct Sorting {
  int64_t rows = 0;
  int64_t length = 0;
  int64_t kept = 0;
  int64_t keys = 0;
  std::vector<DType> payloads;
};

// Inputs: the u32 keys, the most significant first, and then the payloads. Outputs: the payloads.
std::shared_ptr<Kernel> sort_kernel(const Sorting& sorting);

}  // namespace podemu
