#pragma once

#include <span>
#include <vector>

#include "chip/sparse/id_counts.h"

// What counting ids and expecting them have in common.

namespace podemu {

// A count has no variance.
struct RowLoad {
  double rows = 0;
  double words = 0;
  double variance = 0;  // Of the rows.

  void add(double count, int64_t words_each, double count_variance = 0) {
    *this += {count, count * static_cast<double>(words_each), count_variance};
  }
  RowLoad& operator+=(const RowLoad& other) {
    rows += other.rows;
    words += other.words;
    variance += other.variance;
    return *this;
  }
};

// Tiles are numbered core by core.
struct TileMap {
  TileMap(const TableLayout& tables, const Hardware& hardware)
      : layout(tables),
        in_core(hardware.sparse.tiles),
        in_chip(hardware.sparse.tiles * tables.spec().cores),
        chips_in_host(hardware.host.chips) {}

  int64_t all() const { return in_chip.value() * layout.chips(); }
  // A core deals out its rows in turn, as it does its samples.
  int64_t of_row(const TableShard& shard, int64_t id) const {
    return shard.core_of(id) * in_core.value() + id / shard.cores % in_core;
  }

  // To the DCN all hosts are alike, so it does not matter which chips are on which.
  int hosts() const { return static_cast<int>(ceil_div(layout.chips(), chips_in_host)); }
  int64_t host_of(int64_t tile) const { return tile / in_chip / chips_in_host; }
  bool counts_hosts() const { return layout.spec().unit == EmbeddingUnit::Host; }

  const TableLayout& layout;
  Divisor in_core;
  Divisor in_chip;
  int chips_in_host;
};

// The fields of IdCounts, before the busiest are picked out.
struct SliceLoads {
  explicit SliceLoads(const TileMap& map);
  SliceLoads& operator+=(const SliceLoads& other);

  std::vector<RowLoad> looked_up;  // These three by tile.
  std::vector<RowLoad> served;
  std::vector<RowLoad> updated;
  std::vector<RowLoad> asked;  // These two by core.
  std::vector<RowLoad> unmerged;
  std::vector<RowLoad> updated_everywhere;  // By tile of a chip: the replicated rows.
  std::vector<RowLoad> between_hosts;  // What each host serves the others, then what each asks.
};

IdCounts summarise(const TableLayout& layout, SliceLoads loads);

// To each of `sums`, which is as long as `more` or a multiple of that.
void add_each(std::vector<RowLoad>& sums, const std::vector<RowLoad>& more);

int passes_for(int64_t most_between_cores, const Hardware& hardware);

}  // namespace podemu
