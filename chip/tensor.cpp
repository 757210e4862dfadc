#include "chip/tensor.h"

#include "base/errors.h"

namespace podemu {

Tensor Tensor::of(const Shape& shape, const std::vector<double>& values) {
  if (std::ssize(values) != shape.elements()) {
    throw BadInput("a tensor of shape {} needs {} values, not {}", to_string(shape),
                   shape.elements(), values.size());
  }
  Tensor tensor{shape, std::vector<std::byte>(shape.bytes().count)};
  for (size_t i = 0; i < values.size(); ++i) {
    write_element(shape.type, &tensor.data[i * width(shape.type)], values[i]);
  }
  return tensor;
}

std::vector<double> Tensor::values() const {
  std::vector<double> values(shape.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = read_element(shape.type, &data[i * width(shape.type)]);
  }
  return values;
}

}  // namespace podemu
