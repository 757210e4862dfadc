#pragma once

#include <cstdint>
#include <vector>

#include "base/units.h"
#include "chip/sparse/divisor.h"
#include "chip/sparse/embedding_spec.h"

namespace podemu {

// Names a row of a shard. It is never zero.
using RowKey = uint64_t;

inline constexpr int kIdBits = 40;
constexpr RowKey key_of(int shard, int64_t id) {
  return static_cast<uint64_t>(shard + 1) << kIdBits | static_cast<uint64_t>(id);
}
constexpr int shard_of(RowKey key) { return static_cast<int>(key >> kIdBits) - 1; }
constexpr int64_t id_of(RowKey key) { return static_cast<int64_t>(key % (1ULL << kIdBits)); }

// A tile's SIMD unit and its HBM channel both take this many floats at once (ISCA).
inline constexpr int64_t kWordFloats = 8;

// Some columns of a table, usually all, whose rows are dealt out to a run of the slice's cores.
struct TableShard {
  int table = 0;
  int64_t first_column = 0;
  int64_t width = 0;
  int64_t pooled_column = 0;
  int64_t first_core = 0;
  Divisor cores;
  int64_t turn = 0;  // The core of the run that has row 0.
  // Every chip has it, on its own cores. Its gradient has a row for each row, from `dense_start`,
  // and in each a last float that tells whether it was looked up.
  bool is_replicated = false;
  int64_t dense_start = 0;

  // For a replicated shard, the core on chip 0.
  int64_t core_of(int64_t id) const { return first_core + (id + turn) % cores; }
  int64_t words() const { return ceil_div(width, kWordFloats); }
};

// Where each row of some tables lives. Cores are numbered chip by chip.
class TableLayout {
 public:
  // Throws BadInput.
  TableLayout(EmbeddingSpec spec, int chips);

  // With no sharding left on `auto`.
  const EmbeddingSpec& spec() const { return spec_; }
  const std::vector<TableShard>& shards() const { return shards_; }
  int chips() const { return chips_; }
  int64_t cores() const { return int64_t{chips_} * spec_.cores; }

  // Whether its rows travel. Otherwise each chip reads them from its own tables.
  bool travels(const TableShard& shard) const { return chips_ > 1 && !shard.is_replicated; }
  bool has_exchange() const { return most_requests_ > 0; }

  // Of a chip's samples, the first that its core number `core` takes.
  int64_t first_sample(int core) const { return spec_.samples * core / spec_.cores; }
  int64_t bags() const { return spec_.samples * std::ssize(spec_.tables); }
  int64_t room_for_ids() const { return room_for_ids_; }
  int64_t pooled_width() const { return pooled_width_; }
  int64_t dense_floats() const { return dense_floats_; }
  // The most rows that one chip can ask for.
  int64_t most_requests() const { return most_requests_; }

  // By shard: a row's values, and then the optimizer's state.
  const std::vector<int64_t>& record_floats() const { return record_floats_; }
  Bytes whole_size() const;  // Without replicas.

  // For the account of HBM: with every bag as long as its table's spec says, and no id twice.
  struct ChipShare {
    int64_t table_floats = 0;
    int64_t served_ids = 0;
    int64_t served_floats = 0;
    int64_t asked_floats = 0;
  };
  ChipShare fullest_chip() const;

 private:
  void require_sound() const;
  TableSharding chosen_sharding(const TableSpec& table) const;
  int64_t column_blocks(const TableSpec& table) const;
  void add_shards(int number);
  void place_whole_shards();

  EmbeddingSpec spec_;
  int chips_;
  std::vector<TableShard> shards_;
  std::vector<int64_t> record_floats_;
  int64_t room_for_ids_ = 0;
  int64_t pooled_width_ = 0;
  int64_t dense_floats_ = 0;
  int64_t most_requests_ = 0;
};

}  // namespace podemu
