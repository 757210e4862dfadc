#pragma once

#include <optional>

#include "chip/kernel.h"
#include "chip/layout.h"

namespace podemu {

// Makes a dense copy of a transposed array, square by square. Read in order, each of its elements
// would cost the host a cache line.
class Transposer {
 public:
  // None, if the array is quick to read as it lies.
  static std::optional<Transposer> of(const Layout& layout, DType type);

  Bytes size() const { return {planes_.elements() * rows_ * columns_ * width_}; }
  void run(const std::byte* array, std::byte* dense, Workers& workers) const;

 private:
  Transposer() = default;

  template <class Element>
  void copy_strip(const Element* from, Element* to, int64_t rows) const;

  // Rows lie next to each other in the array, and columns in the copy.
  Layout planes_;
  Layout dense_planes_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t row_pitch_ = 0;     // In the copy.
  int64_t column_pitch_ = 0;  // In the array.
  int64_t width_ = 0;
};

}  // namespace podemu
