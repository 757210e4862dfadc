#pragma once

#include <cstddef>
#include <vector>

#include "chip/shape.h"

namespace podemu {

// An array on the host, dense and row-major: a constant, or a value on its way to or from a chip.
struct Tensor {
  Shape shape;
  std::vector<std::byte> data;

  // Throws BadInput unless there is one value for each element.
  static Tensor of(const Shape& shape, const std::vector<double>& values);
  std::vector<double> values() const;

  bool operator==(const Tensor&) const = default;
  void serialize(auto& archive) { archive(shape, data); }
};

}  // namespace podemu
