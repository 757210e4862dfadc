#include "chip/sparse/bags.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

template <class Element>
Element* elements_of(Tensor& tensor) {
  return reinterpret_cast<Element*>(tensor.data.data());
}

}  // namespace

void BagArrays::require_valid(int chip) const {
  const EmbeddingSpec& spec = layout->spec();
  const std::span all(offsets, layout->bags() + 1);
  if (all.front() != 0 || !std::ranges::is_sorted(all) || all.back() > layout->room_for_ids()) {
    throw BadInput("chip {}'s offsets for '{}' must start at 0, never fall, and end at {} or less",
                   chip, excerpt(spec.name), layout->room_for_ids());
  }
  int64_t floats = 0;
  for (int number = 0; number < std::ssize(spec.tables); ++number) {
    const TableSpec& table = spec.tables[number];
    const std::span starts(offsets_of(number), spec.samples + 1);
    floats += (starts.back() - starts.front()) * table.width;
    const int64_t* wrong = std::find_if(ids + starts.front(), ids + starts.back(), [&](int64_t id) {
      return static_cast<uint64_t>(id) >= static_cast<uint64_t>(table.rows);
    });
    if (wrong == ids + starts.back()) continue;
    const int64_t sample = std::ranges::upper_bound(starts, wrong - ids) - starts.begin() - 1;
    throw BadInput(
        "sample {} (number {} on chip {}) asks table '{}' for id {}, and it has the ids 0 to {}; "
        "correct the id, or give the table more rows",
        chip * spec.samples + sample, sample, chip, excerpt(table.name), *wrong, table.rows - 1);
  }
  if (floats > std::numeric_limits<int32_t>::max())
    throw BadInput("chip {} looks up more than 2^31 floats; use a smaller batch", chip);
}

float BagArrays::scale_of(BagCombiner combiner, int64_t first, int64_t end) const {
  const bool is_mean = combiner == BagCombiner::Mean;
  auto total = static_cast<float>(weights == nullptr ? end - first : 0);
  for (int64_t entry = first; weights != nullptr && entry < end; ++entry)
    total += is_mean ? weights[entry] : weights[entry] * weights[entry];
  return total == 0 ? 0 : 1 / (is_mean ? total : std::sqrt(total));
}

std::vector<Shape> bag_shapes(const TableLayout& layout, bool is_weighted) {
  std::vector<Shape> shapes{{DType::S64, {layout.room_for_ids()}},
                            {DType::S32, {layout.bags() + 1}}};
  if (is_weighted) shapes.push_back({DType::F32, {layout.room_for_ids()}});
  return shapes;
}

BagWriter::BagWriter(const TableLayout& layout, bool is_weighted) : layout_(layout) {
  for (const Shape& shape : bag_shapes(layout, is_weighted))
    tensors_.push_back({shape, std::vector<std::byte>(shape.bytes().count)});
}

void BagWriter::add(std::span<const int64_t> ids, std::span<const float> weights) {
  const EmbeddingSpec& spec = layout_.spec();
  const bool is_weighted = tensors_.size() > 2;
  if (bags_ == layout_.bags())
    throw BadInput("'{}' has only {} on a chip", excerpt(spec.name), counted(bags_, "bag"));
  if (weights.size() != (is_weighted ? ids.size() : 0))
    throw BadInput("a bag needs a weight for each id if the writer is weighted, and else none");
  if (entries_ + std::ssize(ids) > layout_.room_for_ids()) {
    throw BadInput(
        "a chip has room for {} of '{}', which sample {} of table '{}' exceeds; raise the tables' "
        "ids_per_sample",
        counted(layout_.room_for_ids(), "id"), excerpt(spec.name), bags_ % spec.samples,
        excerpt(spec.tables[bags_ / spec.samples].name));
  }
  std::copy(ids.begin(), ids.end(), elements_of<int64_t>(tensors_[0]) + entries_);
  if (is_weighted)
    std::copy(weights.begin(), weights.end(), elements_of<float>(tensors_[2]) + entries_);
  entries_ += static_cast<int32_t>(ids.size());
  elements_of<int32_t>(tensors_[1])[++bags_] = entries_;
}

std::vector<Tensor> BagWriter::finish() {
  if (bags_ != layout_.bags()) {
    throw BadInput("'{}' needs a bag for each table and sample, which is {}, and got {}",
                   excerpt(layout_.spec().name), layout_.bags(), bags_);
  }
  return std::move(tensors_);
}

}  // namespace podemu
