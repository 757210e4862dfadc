#include "chip/sparse/id_counts.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <utility>

#include "chip/sparse/prefetch.h"
#include "chip/sparse/tile_loads.h"

namespace podemu {
namespace {

// Goes through a shard's ids core by core, and notes for each row which core asked for it last.
// That tells whether an id is new to its core, to its host and to the slice.
class ShardCounter {
 public:
  ShardCounter(std::span<const BagArrays> bags, const TileMap& map)
      : loads(map), bags_(bags), map_(map), layout_(map.layout) {
    const size_t pairs = layout_.has_exchange() ? bags.size() * bags.size() : 0;
    traffic.ids = traffic.floats = {layout_.chips(), std::vector<int32_t>(pairs)};
  }

  void add(int number) {
    // A list of all rows is quicker than hashing, unless it takes too long to clear.
    constexpr int64_t kMostRowsForAnId = 64;
    const TableShard& shard = layout_.shards()[number];
    const int64_t rows = layout_.spec().tables[shard.table].rows;
    int64_t entries = 0;
    for (const BagArrays& bags : bags_)
      entries += bags.offsets_of(shard.table + 1)[0] - bags.offsets_of(shard.table)[0];
    if (rows <= entries * kMostRowsForAnId &&
        layout_.cores() < std::numeric_limits<uint16_t>::max()) {
      listed_.assign(rows, 0);
      count(shard, [askers = listed_.data()](int64_t id) -> uint16_t& { return askers[id]; });
    } else {
      distinct_.reset(entries);
      hashed_.assign(entries, 0);
      count(shard,
            [&](int64_t id) -> uint32_t& { return hashed_[distinct_.add(key_of(number, id))]; });
    }
  }

  ShardCounter& operator+=(const ShardCounter& other) {
    loads += other.loads;
    for (const auto field : {&IdTraffic::ids, &IdTraffic::floats}) {
      std::vector<int32_t>& sums = (traffic.*field).counted;
      std::ranges::transform(sums, (other.traffic.*field).counted, sums.begin(), std::plus{});
    }
    return *this;
  }

  SliceLoads loads;
  IdTraffic traffic;

 private:
  struct Hits {
    int64_t all = 0;
    int64_t new_to_core = 0;
    int64_t new_to_slice = 0;
  };

  // Cores count from 1 here, so that 0 is for a row that none has asked for.
  void count(const TableShard& shard, auto last_asker_of) {
    const int cores = layout_.spec().cores;
    hits_.assign(map_.all(), {});
    for (int chip = 0; chip < layout_.chips(); ++chip) {
      const BagArrays& bags = bags_[chip];
      const int32_t* starts = bags.offsets_of(shard.table);
      for (int core = 0; core < cores; ++core) {
        count_bags(shard, chip, core);
        const std::span ids(bags.ids + starts[layout_.first_sample(core)],
                            bags.ids + starts[layout_.first_sample(core + 1)]);
        count_ids(shard, ids, chip, chip * cores + core + 1, last_asker_of);
      }
    }
    for (int64_t tile = 0; tile < map_.all(); ++tile) {
      const Hits& hits = hits_[tile];
      if (hits.all == 0) continue;
      loads.unmerged[tile / map_.in_core].add(static_cast<double>(hits.all), 0);
      loads.served[tile].add(static_cast<double>(hits.new_to_core), shard.words());
      (shard.is_replicated ? loads.updated_everywhere[tile % map_.in_chip] : loads.updated[tile])
          .add(static_cast<double>(hits.new_to_slice), shard.words());
    }
  }

  void count_bags(const TableShard& shard, int chip, int core) {
    const int32_t* starts = bags_[chip].offsets_of(shard.table);
    const int64_t first = layout_.first_sample(core);
    const int64_t end = layout_.first_sample(core + 1);
    const int64_t tiles = map_.in_core.value();
    for (int64_t tile = 0; tile < std::min(tiles, end - first); ++tile) {
      int64_t entries = 0;
      for (int64_t sample = first + tile; sample < end; sample += tiles)
        entries += starts[sample + 1] - starts[sample];
      loads.looked_up[chip * map_.in_chip.value() + core * tiles + tile].add(
          static_cast<double>(entries), shard.words());
    }
  }

  // It works on copies, which the counts that it writes cannot be taken to change.
  void count_ids(const TableShard shard, std::span<const int64_t> ids, int chip, uint32_t asker,
                 auto last_asker_of) {
    constexpr size_t kAhead = 32;
    const TileMap map = map_;
    const bool travels = layout_.travels(shard);
    const bool counts_hosts = travels && map.counts_hosts();
    const int host = chip / map.chips_in_host;
    const uint32_t before_host = host * map.chips_in_host * layout_.spec().cores;
    Hits* hits = hits_.data() + (shard.is_replicated ? chip * map.in_chip.value() : 0);
    const int64_t first_pair = int64_t{chip} * layout_.chips();
    int64_t asked = 0;
    for (size_t i = 0; i < ids.size(); ++i) {
      if constexpr (sizeof last_asker_of(0) == sizeof(uint16_t))
        prefetch_line(&last_asker_of(ids[std::min(i + kAhead, ids.size() - 1)]));
      const uint32_t last = std::exchange(last_asker_of(ids[i]), asker);
      const int64_t tile = map.of_row(shard, ids[i]);
      const int32_t is_new = last != asker ? 1 : 0;
      asked += is_new;
      hits[tile].all += 1;
      hits[tile].new_to_core += is_new;
      hits[tile].new_to_slice += last == 0 ? 1 : 0;
      if (!travels) continue;
      traffic.ids.counted[first_pair + tile / map.in_chip] += is_new;
      traffic.floats.counted[first_pair + tile / map.in_chip] +=
          is_new * static_cast<int32_t>(shard.width);
      if (!counts_hosts || last > before_host || map.host_of(tile) == host) continue;
      loads.between_hosts[map.host_of(tile)].add(1, shard.words());
      loads.between_hosts[map.hosts() + host].add(1, shard.words());
    }
    loads.asked[asker - 1].add(static_cast<double>(asked), shard.words());
  }

  std::span<const BagArrays> bags_;
  const TileMap& map_;
  const TableLayout& layout_;
  std::vector<Hits> hits_;  // By tile.
  std::vector<uint16_t> listed_;
  DistinctKeys distinct_;
  std::vector<uint32_t> hashed_;
};

// That one of the chip's cores asks of one core.
int32_t most_between_cores(const BagArrays& bags) {
  const TableLayout& layout = *bags.layout;
  DistinctKeys distinct;
  int32_t most = 0;
  for (int core = 0; core < layout.spec().cores; ++core) {
    std::vector<int32_t> asked(layout.cores());
    for (int number = 0; number < std::ssize(layout.shards()); ++number) {
      const TableShard& shard = layout.shards()[number];
      if (!layout.travels(shard)) continue;
      bags.deduplicate(number, core, distinct, [](int64_t /*entry*/, int32_t /*request*/) {});
      for (const RowKey key : distinct.keys())
        most = std::max(most, ++asked[shard.core_of(id_of(key))]);
    }
  }
  return most;
}

// Cores are looked at only where their whole chips pass the limit.
int count_passes(std::span<const BagArrays> bags, const PairCounts& ids, const Hardware& hardware,
                 Workers& workers) {
  if (std::ranges::max(ids.counted) <= hardware.sparse.id_limit) return 1;
  std::vector<int32_t> most(bags.size());
  workers.parallel_for(std::ssize(bags),
                       [&](int64_t chip) { most[chip] = most_between_cores(bags[chip]); });
  return passes_for(std::ranges::max(most), hardware);
}

int64_t largest_sum(const PairCounts& counts, bool by_owner) {
  std::vector<int64_t> sums(counts.chips);
  for (int asker = 0; asker < counts.chips; ++asker) {
    for (int owner = 0; owner < counts.chips; ++owner)
      sums[by_owner ? owner : asker] += counts.between(asker, owner);
  }
  return std::ranges::max(sums);
}

}  // namespace

int64_t PairCounts::most_asked() const { return largest_sum(*this, false); }
int64_t PairCounts::most_served() const { return largest_sum(*this, true); }

// All that is summed are whole numbers, so the number of threads changes nothing.
IdCounts count_ids(std::span<const BagArrays> bags, const Hardware& hardware, Workers& workers) {
  for (int chip = 0; chip < std::ssize(bags); ++chip) bags[chip].require_valid(chip);
  constexpr int kMostTasks = 8;  // Each has counts for all pairs of chips.
  const TableLayout& layout = *bags[0].layout;
  const TileMap map(layout, hardware);
  const int shards = static_cast<int>(layout.shards().size());
  const int tasks = std::min({shards, workers.threads(), kMostTasks});
  std::deque<ShardCounter> counters;
  for (int task = 0; task < tasks; ++task) counters.emplace_back(bags, map);
  workers.parallel_for(tasks, [&](int64_t task) {
    for (auto shard = static_cast<int>(task); shard < shards; shard += tasks)
      counters[task].add(shard);
  });
  ShardCounter& all = counters[0];
  for (int task = 1; task < tasks; ++task) all += counters[task];

  IdCounts counts = summarise(layout, std::move(all.loads));
  if (!layout.has_exchange()) return counts;
  all.traffic.passes = count_passes(bags, all.traffic.ids, hardware, workers);
  counts.traffic = std::make_shared<IdTraffic>(std::move(all.traffic));
  return counts;
}

}  // namespace podemu
