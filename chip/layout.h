#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "chip/shape.h"

namespace podemu {

// Where an array's elements lie in a buffer: element (i, j, ...) is at offset + i * strides[0] +
// j * strides[1] + ..., counted in elements. Kernels read through layouts, so a transpose,
// broadcast, slice or reshape moves no data.
struct Layout {
  Dims dims;
  Dims strides;
  int64_t offset = 0;

  static Layout dense(const Dims& dims);

  int64_t elements() const { return product(dims); }
  // Elements that are not repeats made by a broadcast, or by windows that overlap.
  int64_t distinct_elements() const;
  // Whether the elements lie one after another, in order, from the start of the buffer.
  bool is_dense() const;

  // Keeps the dimensions `which`, in that order: a transpose, if it names them all.
  Layout picked(const Dims& which) const;
  // Dimension i becomes dimension positions[i] of `result`; the others repeat it.
  Layout broadcast(const Dims& result, const Dims& positions) const;
  Layout sliced(const Dims& starts, const Dims& sizes, const Dims& steps) const;
  // Nothing, if no strides give these elements the dimensions `result`.
  std::optional<Layout> reshaped(const Dims& result) const;
  // The same elements in the same order, in the fewest dimensions (at least one).
  Layout collapsed() const;

  // The place of the element that is number `index` in row-major order.
  int64_t place_of(int64_t index) const {
    int64_t place = offset;
    for (size_t dim = dims.size(); dim-- > 1;) {
      place += index % dims[dim] * strides[dim];
      index /= dims[dim];
    }
    return dims.empty() ? place : place + index * strides[0];
  }

  // Covers `count` elements from number `first` with visit(done, place, length): a run along the
  // last dimension that follows `done` visited elements. Collapse the layout first.
  template <class Visit>
  void for_each_run(int64_t first, int64_t count, Visit visit) const {
    if (dims.size() == 1) return visit(int64_t{0}, offset + first * strides[0], count);
    const size_t last = dims.size() - 1;
    int64_t column = first % dims[last];
    int64_t row = first / dims[last] % dims[last - 1];
    int64_t place = place_of(first);
    for (int64_t done = 0; done < count;) {
      const int64_t length = std::min(dims[last] - column, count - done);
      visit(done, place, length);
      done += length;
      // Division is slow beside a short run, so it is left for when a whole plane ends.
      if (++row < dims[last - 1]) {
        place += strides[last - 1] - column * strides[last];
      } else {
        row = 0;
        place = place_of(first + done);
      }
      column = 0;
    }
  }

  bool operator==(const Layout&) const = default;
};

}  // namespace podemu
