#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/units.h"
#include "chip/dtype.h"

namespace podemu {

// Sizes, strides or numbers of dimensions, outermost first.
using Dims = std::vector<int64_t>;

int64_t product(const Dims& sizes);
// The entries of `values` at the positions `which`, in that order.
Dims pick(const Dims& values, const Dims& which);
// The numbers 0 to rank - 1 that are not in `taken`.
Dims other_dims(int64_t rank, const Dims& taken);
Dims dim_range(int64_t first, int64_t count);
Dims joined(Dims first, const Dims& second);
std::string to_string(const Dims& dims);

struct Shape {
  DType type = DType::F32;
  Dims dims;

  int64_t rank() const { return static_cast<int64_t>(dims.size()); }
  int64_t elements() const { return product(dims); }
  Bytes bytes() const { return {elements() * width(type)}; }

  bool operator==(const Shape&) const = default;
  void serialize(auto& archive) { archive(type, dims); }
};

// Throws BadInput if a size is negative, or it is too large to count with.
void require_sane(const Shape& shape);

std::string to_string(const Shape& shape);  // bf16[8,128]

}  // namespace podemu
