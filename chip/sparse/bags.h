#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "chip/sparse/distinct_keys.h"
#include "chip/tensor.h"

namespace podemu {

// One chip's ragged ids. There is a bag for each table and sample, table by table, and bag b has
// the entries from offsets[b] up to offsets[b + 1].
struct BagArrays {
  const TableLayout* layout = nullptr;
  const int64_t* ids = nullptr;
  const int32_t* offsets = nullptr;
  const float* weights = nullptr;  // Null if all are 1.

  // Without weights. The arguments must outlive it.
  static BagArrays of(const TableLayout& layout, const Tensor& ids, const Tensor& offsets) {
    return {&layout, reinterpret_cast<const int64_t*>(ids.data.data()),
            reinterpret_cast<const int32_t*>(offsets.data.data())};
  }

  // By sample, and one more.
  const int32_t* offsets_of(int table) const { return offsets + table * layout->spec().samples; }

  // Throws BadInput that names table and sample. All else here counts on this check.
  void require_valid(int chip) const;

  // Calls visit(entry, sample, share) for those samples' entries, in order. The share is the
  // entry's weight after the table's combiner.
  void for_each_entry(int table, int64_t first_sample, int64_t end_sample, auto visit) const {
    const int32_t* starts = offsets_of(table);
    const BagCombiner combiner = layout->spec().tables[table].combiner;
    const float* given = weights;
    for (int64_t sample = first_sample; sample < end_sample; ++sample) {
      const int64_t first = starts[sample];
      const int64_t end = starts[sample + 1];
      const float scale = combiner == BagCombiner::Sum ? 1 : scale_of(combiner, first, end);
      for (int64_t entry = first; entry < end; ++entry)
        visit(entry, sample, given != nullptr ? given[entry] * scale : scale);
    }
  }

  // Merges what one of the chip's cores asks of a shard. Calls visit(entry, number in `distinct`).
  void deduplicate(int shard, int core, DistinctKeys& distinct, auto visit) const {
    const int32_t* starts = offsets_of(layout->shards()[shard].table);
    const int64_t first = starts[layout->first_sample(core)];
    const int64_t end = starts[layout->first_sample(core + 1)];
    distinct.reset(end - first);
    for (int64_t entry = first; entry < end; ++entry)
      visit(entry, distinct.add(key_of(shard, ids[entry])));
  }

 private:
  float scale_of(BagCombiner combiner, int64_t first, int64_t end) const;
};

// Makes one chip's ids, offsets and weights on the host.
class BagWriter {
 public:
  explicit BagWriter(const TableLayout& layout, bool is_weighted = false);

  // The next bag: all samples of the first table, then those of the second, and so on. A weighted
  // bag has a weight for each id. These throw BadInput.
  void add(std::span<const int64_t> ids, std::span<const float> weights = {});
  std::vector<Tensor> finish();

 private:
  const TableLayout& layout_;
  std::vector<Tensor> tensors_;
  int64_t bags_ = 0;
  int32_t entries_ = 0;
};

// Those of the ids, the offsets, and the weights if there are any.
std::vector<Shape> bag_shapes(const TableLayout& layout, bool is_weighted);

}  // namespace podemu
