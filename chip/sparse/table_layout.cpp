#include "chip/sparse/table_layout.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr int64_t kMostTables = 4096;
constexpr int64_t kWidestRow = 16384;
constexpr int64_t kMostRows = int64_t{1} << kIdBits;
constexpr int kMostCores = 16;
// Places in a chip's vectors are 32 bits wide.
constexpr double kMostFloatsAsked = std::numeric_limits<int32_t>::max();
constexpr double kMostFloats = 0x1p58;

void require_between(const std::string& owner, std::string_view what, int64_t value, int64_t most) {
  if (value < 1 || value > most)
    throw BadInput("'{}' has {} {}; use from 1 to {}", excerpt(owner), value, what, most);
}

}  // namespace

TableLayout::TableLayout(EmbeddingSpec spec, int chips) : spec_(std::move(spec)), chips_(chips) {
  require_sound();
  for (TableSpec& table : spec_.tables) {
    table.sharding = chosen_sharding(table);
    room_for_ids_ += spec_.samples * table.ids_per_sample;
  }
  for (int number = 0; number < std::ssize(spec_.tables); ++number) add_shards(number);
  place_whole_shards();
}

void TableLayout::require_sound() const {
  require_between(spec_.name, "tables", std::ssize(spec_.tables), kMostTables);
  require_between(spec_.name, "samples on a chip", spec_.samples, kMostRows);
  require_between(spec_.name, "cores on a chip", spec_.cores, kMostCores);
  const SparseOptimizer& optimizer = spec_.optimizer;
  const auto is_decay = [](double decay) { return decay >= 0 && decay < 1; };
  if (!is_decay(optimizer.first_decay) || !is_decay(optimizer.second_decay) ||
      !std::isnormal(static_cast<float>(optimizer.epsilon)) || optimizer.epsilon < 0) {
    throw BadInput("'{}' needs decays from 0 to below 1, and an epsilon above 0",
                   excerpt(spec_.name));
  }
  std::set<std::string> names;
  double asked = 0;
  double floats = 0;
  for (const TableSpec& table : spec_.tables) {
    if (table.name.empty() || !names.insert(table.name).second)
      throw BadInput("give each table of '{}' a name of its own", excerpt(spec_.name));
    require_between(table.name, "rows", table.rows, kMostRows);
    require_between(table.name, "columns", table.width, kWidestRow);
    require_between(table.name, "ids in a sample", table.ids_per_sample, kMostRows);
    if (!std::isfinite(table.deviation))
      throw BadInput("'{}' needs a finite deviation", excerpt(table.name));
    const auto width = static_cast<double>(table.width);
    asked += static_cast<double>(spec_.samples) * static_cast<double>(table.ids_per_sample) * width;
    floats += static_cast<double>(table.rows) * width * 3;
  }
  if (asked > kMostFloatsAsked) {
    throw BadInput(
        "each chip would look up {:.3g} floats of '{}' in a step, and the limit is 2^31; use a "
        "smaller batch, fewer ids in a sample or more chips",
        asked, excerpt(spec_.name));
  }
  if (floats > kMostFloats)
    throw BadInput("'{}' is far beyond a pod's HBM; use smaller tables", excerpt(spec_.name));
}

int64_t TableLayout::column_blocks(const TableSpec& table) const {
  return std::clamp<int64_t>(table.width / kWordFloats, 1, chips_);
}

// A replica costs an all-reduce of all rows, and a shard two exchanges of those that are looked up.
// Otherwise the sharding that reaches more chips spreads the load better.
TableSharding TableLayout::chosen_sharding(const TableSpec& table) const {
  if (chips_ == 1) return TableSharding::Row;
  if (table.sharding != TableSharding::Auto) return table.sharding;
  if (table.rows <= spec_.samples * table.ids_per_sample) return TableSharding::Replicated;
  return column_blocks(table) > ceil_div(table.rows, spec_.cores) ? TableSharding::Column
                                                                  : TableSharding::Row;
}

void TableLayout::add_shards(int number) {
  const TableSpec& table = spec_.tables[number];
  const int64_t blocks = table.sharding == TableSharding::Column ? column_blocks(table) : 1;
  const int64_t words = ceil_div(table.width, kWordFloats);
  const auto start_of = [&](int64_t block) {
    return std::min(table.width, words * block / blocks * kWordFloats);
  };
  for (int64_t block = 0; block < blocks; ++block) {
    TableShard shard{.table = number,
                     .first_column = start_of(block),
                     .width = start_of(block + 1) - start_of(block),
                     .pooled_column = pooled_width_,
                     .cores = Divisor(spec_.cores),
                     .is_replicated = table.sharding == TableSharding::Replicated,
                     .dense_start = dense_floats_};
    if (table.sharding == TableSharding::Row) {
      // Low ids are often the frequent ones, so each table starts at another core.
      shard.turn = cores() * number / std::ssize(spec_.tables);
      shard.cores = Divisor(cores());
    }
    pooled_width_ += shard.width;
    if (shard.is_replicated) dense_floats_ += table.rows * (shard.width + 1);
    if (travels(shard)) most_requests_ = std::max(most_requests_, room_for_ids_ * blocks);
    record_floats_.push_back(shard.width * (1 + spec_.optimizer.slots()));
    shards_.push_back(shard);
  }
}

// The largest first, each to the emptiest chip. If there are few, they stand far apart.
void TableLayout::place_whole_shards() {
  std::vector<TableShard*> whole;
  for (TableShard& shard : shards_) {
    const TableSharding sharding = spec_.tables[shard.table].sharding;
    if (sharding == TableSharding::Column || sharding == TableSharding::Table)
      whole.push_back(&shard);
  }
  const auto floats = [&](const TableShard* shard) {
    return spec_.tables[shard->table].rows * shard->width;
  };
  std::ranges::stable_sort(whole, std::greater{}, floats);
  const int64_t used = std::min<int64_t>(std::ssize(whole), chips_);
  std::set<std::pair<int64_t, int64_t>> fillings;  // Floats, and chip.
  for (int64_t i = 0; i < used; ++i) fillings.emplace(0, chips_ * i / used);
  for (TableShard* shard : whole) {
    const auto [filled, chip] = fillings.extract(fillings.begin()).value();
    shard->first_core = chip * spec_.cores;
    fillings.emplace(filled + floats(shard), chip);
  }
}

Bytes TableLayout::whole_size() const {
  int64_t floats = 0;
  for (size_t i = 0; i < shards_.size(); ++i)
    floats += spec_.tables[shards_[i].table].rows * record_floats_[i];
  return Bytes{sizeof(float)} * floats;
}

TableLayout::ChipShare TableLayout::fullest_chip() const {
  ChipShare each;
  std::vector<ChipShare> own(chips_);
  for (size_t i = 0; i < shards_.size(); ++i) {
    const TableShard& shard = shards_[i];
    const TableSpec& table = spec_.tables[shard.table];
    const int64_t holders = shard.cores.value() / spec_.cores;
    const int64_t rows =
        std::min(table.rows, ceil_div(table.rows, shard.cores.value()) * spec_.cores);
    ChipShare& share =
        holders > 1 || shard.is_replicated ? each : own[shard.first_core / spec_.cores];
    share.table_floats += rows * record_floats_[i];
    if (!travels(shard)) continue;
    const int64_t asked = std::min(spec_.samples * table.ids_per_sample, table.rows * spec_.cores);
    share.served_ids += asked * chips_ / holders;
    share.served_floats += asked * chips_ / holders * shard.width;
    each.asked_floats += asked * shard.width;
  }
  for (const auto field :
       {&ChipShare::table_floats, &ChipShare::served_ids, &ChipShare::served_floats})
    each.*field += std::ranges::max(own, {}, field).*field;
  return each;
}

}  // namespace podemu
