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
  const TableLayout& layout;
  int64_t tiles_in_core;
  int chips_in_host;

  int64_t in_chip() const { return tiles_in_core * layout.spec().cores; }
  int64_t all() const { return in_chip() * layout.chips(); }
  // To the DCN all hosts are alike, so it does not matter which chips are on which.
  int hosts() const { return static_cast<int>(ceil_div(layout.chips(), chips_in_host)); }
  int64_t host_of(int64_t tile) const { return tile / (in_chip() * chips_in_host); }
  bool counts_hosts() const { return layout.spec().unit == EmbeddingUnit::Host; }
  // A core deals out its rows, and its samples, in turn.
  int64_t of_row(const TableShard& shard, int64_t id) const {
    return layout.core_of(shard, id) * tiles_in_core + id / shard.cores % tiles_in_core;
  }
  int64_t of_sample(int core, int64_t sample) const {
    return core * tiles_in_core + (sample - layout.first_sample(core)) % tiles_in_core;
  }
};

// What the owners of rows have to do.
struct OwnerLoads {
  explicit OwnerLoads(const TileMap& map);
  OwnerLoads& operator+=(const OwnerLoads& other);

  std::vector<RowLoad> served;  // By tile.
  std::vector<RowLoad> updated;
  std::vector<RowLoad> unmerged;            // By core.
  std::vector<RowLoad> updated_everywhere;  // By tile of a chip: the replicated rows.
  std::vector<RowLoad> between_hosts;  // What each host serves the others, then what each asks.
};

// `looked_up` is by tile, and `asked` by core.
IdCounts summarise(const TileMap& map, std::span<const RowLoad> looked_up,
                   std::span<const RowLoad> asked, OwnerLoads owners);

// The value that a count reaches at `deviations` above its mean.
double count_at(const RowLoad& load, double deviations);

int passes_for(double most_between_cores, const Hardware& hardware);

}  // namespace podemu
