#pragma once

#include <vector>

#include "runtime/hlo/importer.h"

namespace podemu::hlo {

// One dimension of a window that slides over an array.
struct Slide {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Padding padding;  // Of the array, with its own dilation.
  bool is_reversed = false;

  int64_t reach() const { return (size - 1) * dilation + 1; }
  // How many windows fit the padded array.
  int64_t count_in(int64_t length) const {
    return length < reach() ? 0 : (length - reach()) / stride + 1;
  }
};

// The site's `window`, which must have that many dimensions.
std::vector<Slide> read_window(const Site& site, int64_t rank);
std::vector<Padding> paddings_of(const std::vector<Slide>& window);

}  // namespace podemu::hlo
