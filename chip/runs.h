#pragma once

#include <cstring>

#include "chip/kernel.h"
#include "chip/layout.h"

// What the kernels that only move elements have in common.

namespace podemu {

inline constexpr Bytes kIndexSize{sizeof(int32_t)};
inline constexpr Bytes kMovedInATask = kKiB * 256;

inline int64_t index_at(const std::byte* indices, int64_t position) {
  int32_t index = 0;
  std::memcpy(&index, indices + position * kIndexSize.count, sizeof index);
  return index;
}

// Strides are in elements, of `width` bytes.
void copy_run(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride,
              int64_t count, int64_t width);
void copy_unless_in_place(std::byte* to, const std::byte* from, Bytes size, Workers& workers);

// Copies between some of an array's elements and a dense array of just those.
class Runs {
 public:
  Runs(const Layout& layout, DType type) : layout_(layout.collapsed()), width_(width(type)) {}
  static Runs window(const Shape& array, const Dims& starts, const Dims& sizes);

  const Layout& layout() const { return layout_; }

  void read(std::byte* dense, const std::byte* array, Workers& workers) const;
  void write(std::byte* array, const std::byte* dense, Workers& workers) const;
  void fill(std::byte* array, const std::byte* element, Workers& workers) const;

  // For `count` elements from number `first`, on this thread.
  void read(std::byte* dense, const std::byte* array, int64_t first, int64_t count) const;
  void write(std::byte* array, const std::byte* dense, int64_t first, int64_t count) const;

 private:
  void in_parallel(Workers& workers,
                   const std::function<void(int64_t first, int64_t count)>& task) const;

  Layout layout_;
  int64_t width_;
};

}  // namespace podemu
