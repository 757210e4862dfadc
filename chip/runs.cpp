#include "chip/runs.h"

#include <algorithm>

namespace podemu {
namespace {

template <class Element>
void copy_each(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride,
               int64_t count) {
  auto* targets = reinterpret_cast<Element*>(to);
  const auto* sources = reinterpret_cast<const Element*>(from);
  if (from_stride == 0 && to_stride == 1 && *sources == 0)
    return void(std::memset(to, 0, count * sizeof(Element)));
  for (int64_t i = 0; i < count; ++i) targets[i * to_stride] = sources[i * from_stride];
}

}  // namespace

void copy_run(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride,
              int64_t count, int64_t width) {
  if (to_stride == 1 && from_stride == 1 && count > 1)
    return void(std::memcpy(to, from, count * width));
  if (width == 4) return copy_each<uint32_t>(to, to_stride, from, from_stride, count);
  if (width == 2) return copy_each<uint16_t>(to, to_stride, from, from_stride, count);
  if (width == 1) return copy_each<uint8_t>(to, to_stride, from, from_stride, count);
  copy_each<uint64_t>(to, to_stride, from, from_stride, count);
}

void copy_unless_in_place(std::byte* to, const std::byte* from, Bytes size, Workers& workers) {
  if (to != from) Runs(Layout::dense({size.count}), DType::U8).write(to, from, workers);
}

Runs Runs::window(const Shape& array, const Dims& starts, const Dims& sizes) {
  return {Layout::dense(array.dims).sliced(starts, sizes, Dims(sizes.size(), 1)), array.type};
}

void Runs::in_parallel(Workers& workers, const std::function<void(int64_t, int64_t)>& task) const {
  const int64_t all = layout_.elements();
  const int64_t each = kMovedInATask.count / width_;
  if (all == 0) return;
  workers.parallel_for(ceil_div(all, each), [&](int64_t number) {
    task(number * each, std::min(each, all - number * each));
  });
}

void Runs::read(std::byte* dense, const std::byte* array, Workers& workers) const {
  in_parallel(workers, [&](int64_t first, int64_t count) { read(dense, array, first, count); });
}

void Runs::write(std::byte* array, const std::byte* dense, Workers& workers) const {
  in_parallel(workers, [&](int64_t first, int64_t count) { write(array, dense, first, count); });
}

void Runs::fill(std::byte* array, const std::byte* element, Workers& workers) const {
  in_parallel(workers, [&](int64_t first, int64_t count) {
    layout_.for_each_run(first, count, [&](int64_t /*done*/, int64_t place, int64_t length) {
      copy_run(array + place * width_, layout_.strides.back(), element, 0, length, width_);
    });
  });
}

void Runs::read(std::byte* dense, const std::byte* array, int64_t first, int64_t count) const {
  layout_.for_each_run(first, count, [&](int64_t done, int64_t place, int64_t length) {
    copy_run(dense + (first + done) * width_, 1, array + place * width_, layout_.strides.back(),
             length, width_);
  });
}

void Runs::write(std::byte* array, const std::byte* dense, int64_t first, int64_t count) const {
  layout_.for_each_run(first, count, [&](int64_t done, int64_t place, int64_t length) {
    copy_run(array + place * width_, layout_.strides.back(), dense + (first + done) * width_, 1,
             length, width_);
  });
}

}  // namespace podemu
