#include "chip/vector/transposer.h"

#include <algorithm>
#include <array>

namespace podemu {
namespace {

constexpr int64_t kSide = 32;

}  // namespace

std::optional<Transposer> Transposer::of(const Layout& layout, DType type) {
  constexpr Bytes kFirstCache = kKiB * 32;
  constexpr int64_t kCacheLine = 64;
  const Layout whole = layout.collapsed();
  const int64_t last = std::ssize(whole.dims) - 1;
  const int64_t row = std::ranges::find(whole.strides, 1) - whole.strides.begin();
  if (row >= last || whole.strides[last] * width(type) < kCacheLine ||
      std::min(whole.dims[row], whole.dims[last]) < kSide / 4 ||
      whole.elements() * width(type) <= kFirstCache.count ||
      whole.distinct_elements() < whole.elements())
    return std::nullopt;
  const Layout dense = Layout::dense(whole.dims);
  const Dims others = other_dims(last + 1, {row, last});
  Transposer it;
  it.planes_ = whole.picked(others);
  it.dense_planes_ = dense.picked(others);
  it.rows_ = whole.dims[row];
  it.columns_ = whole.dims[last];
  it.row_pitch_ = dense.strides[row];
  it.column_pitch_ = whole.strides[last];
  it.width_ = width(type);
  return it;
}

// Through a square of its own, since lines whose pitch is a power of two evict each other.
template <class Element>
void Transposer::copy_strip(const Element* from, Element* to, int64_t rows) const {
  std::array<std::array<Element, kSide>, kSide> square;
  for (int64_t first = 0; first < columns_; first += kSide) {
    const int64_t columns = std::min(kSide, columns_ - first);
    for (int64_t column = 0; column < columns; ++column)
      std::copy_n(from + (first + column) * column_pitch_, rows, square[column].data());
    for (int64_t row = 0; row < rows; ++row) {
      Element* line = to + row * row_pitch_ + first;
#pragma GCC unroll 8
      for (int64_t column = 0; column < columns; ++column) line[column] = square[column][row];
    }
  }
}

void Transposer::run(const std::byte* array, std::byte* dense, Workers& workers) const {
  constexpr int64_t kElementsInTask = 1 << 15;
  const int64_t strips = ceil_div(rows_, kSide);
  const int64_t all = planes_.elements() * strips;
  const int64_t each = ceil_div(kElementsInTask, kSide * columns_);
  const auto copy = [&]<class Element>(Element) {
    workers.parallel_for(ceil_div(all, each), [&](int64_t task) {
      for (int64_t strip = task * each; strip < std::min(all, (task + 1) * each); ++strip) {
        const int64_t row = strip % strips * kSide;
        copy_strip(reinterpret_cast<const Element*>(array) + planes_.place_of(strip / strips) + row,
                   reinterpret_cast<Element*>(dense) + dense_planes_.place_of(strip / strips) +
                       row * row_pitch_,
                   std::min(kSide, rows_ - row));
      }
    });
  };
  if (width_ == 4) return copy(uint32_t{});
  if (width_ == 2) return copy(uint16_t{});
  width_ == 1 ? copy(uint8_t{}) : copy(uint64_t{});
}

}  // namespace podemu
