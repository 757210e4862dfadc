#include "chip/layout.h"

#include <ranges>

namespace podemu {

Layout Layout::dense(const Dims& dims) {
  Layout layout{dims, Dims(dims.size())};
  int64_t stride = 1;
  for (size_t dim = dims.size(); dim-- > 0;) {
    layout.strides[dim] = stride;
    stride *= dims[dim];
  }
  return layout;
}

int64_t Layout::distinct_elements() const {
  int64_t distinct = 1;
  int64_t span = 1;
  for (const auto [size, stride] : std::views::zip(dims, strides)) {
    if (size == 0) return 0;
    if (stride != 0) distinct *= size;
    span += (size - 1) * std::abs(stride);
  }
  return std::min(distinct, span);
}

bool Layout::is_dense() const { return offset == 0 && collapsed().strides == Dims{1}; }

Layout Layout::picked(const Dims& which) const {
  return {pick(dims, which), pick(strides, which), offset};
}

Layout Layout::broadcast(const Dims& result, const Dims& positions) const {
  Layout layout{result, Dims(result.size(), 0), offset};
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    if (dims[dim] != 1) layout.strides[positions[dim]] = strides[dim];
  }
  return layout;
}

Layout Layout::sliced(const Dims& starts, const Dims& sizes, const Dims& steps) const {
  Layout layout{sizes, strides, offset};
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    layout.offset += starts[dim] * strides[dim];
    layout.strides[dim] *= steps[dim];
  }
  return layout;
}

std::optional<Layout> Layout::reshaped(const Dims& result) const {
  if (elements() == 0) return dense(result);
  // Once collapsed, no two dimensions can merge, so each must split into whole new ones.
  Layout left = collapsed();
  Layout layout{result, Dims(result.size(), 0), offset};
  for (size_t dim = result.size(); dim-- > 0;) {
    if (result[dim] == 1) continue;
    if (left.dims.back() == 1) {
      left.dims.pop_back();
      left.strides.pop_back();
    }
    if (left.dims.back() % result[dim] != 0) return std::nullopt;
    layout.strides[dim] = left.strides.back();
    left.dims.back() /= result[dim];
    left.strides.back() *= result[dim];
  }
  return layout;
}

Layout Layout::collapsed() const {
  if (elements() <= 1) return {{elements()}, {1}, offset};
  Layout layout{{}, {}, offset};
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    if (dims[dim] == 1) continue;
    if (!layout.dims.empty() && layout.strides.back() == strides[dim] * dims[dim]) {
      layout.dims.back() *= dims[dim];
      layout.strides.back() = strides[dim];
    } else {
      layout.dims.push_back(dims[dim]);
      layout.strides.push_back(strides[dim]);
    }
  }
  return layout;
}

}  // namespace podemu
