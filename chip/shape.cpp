#include "chip/shape.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/errors.h"

namespace podemu {

int64_t product(const Dims& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

Dims pick(const Dims& values, const Dims& which) {
  Dims picked;
  for (const int64_t position : which) picked.push_back(values.at(position));
  return picked;
}

Dims other_dims(int64_t rank, const Dims& taken) {
  Dims others;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (std::ranges::find(taken, dim) == taken.end()) others.push_back(dim);
  }
  return others;
}

Dims dim_range(int64_t first, int64_t count) {
  Dims range(count);
  std::iota(range.begin(), range.end(), first);
  return range;
}

Dims joined(Dims first, const Dims& second) {
  for (const int64_t value : second) first.push_back(value);
  return first;
}

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ",")); }

std::string to_string(const Shape& shape) {
  return std::string(name(shape.type)) + to_string(shape.dims);
}

// Far beyond any HBM, yet small enough that sums of sizes cannot overflow.
void require_sane(const Shape& shape) {
  constexpr double kMostElements = 0x1p46;
  double elements = 1;
  for (const int64_t size : shape.dims) {
    if (size < 0) throw BadInput("the shape {} has a negative size", to_string(shape));
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (elements > kMostElements) {
    throw BadInput("an array of shape {} is far beyond a chip's HBM; use smaller sizes",
                   to_string(shape));
  }
}

}  // namespace podemu
