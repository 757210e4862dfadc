#include "chip/sparse/id_counts.h"

#include <algorithm>

#include "chip/sparse/tile_loads.h"

namespace podemu {
namespace {

// Counting goes chip by chip as the cores ask, and then shard by shard as the owners serve.
class IdCounter {
 public:
  IdCounter(std::span<const BagArrays> bags, const Hardware& hardware)
      : bags_(bags),
        layout_(*bags[0].layout),
        shards_(static_cast<int>(layout_.shards().size())),
        map_{layout_, hardware.sparse.tiles, hardware.host.chips},
        chips_(bags.size()),
        looked_up_(map_.all()),
        asked_(layout_.cores()) {
    const size_t pairs = layout_.has_exchange() ? bags.size() * bags.size() : 0;
    traffic_.ids = traffic_.floats = {layout_.chips(), std::vector<int32_t>(pairs)};
  }

  IdCounts count(const Hardware& hardware, Workers& workers) {
    constexpr int kMostTasks = 8;
    workers.parallel_for(layout_.chips(), [&](int64_t chip) { ask(static_cast<int>(chip)); });
    std::vector<OwnerLoads> parts(std::min(shards_, kMostTasks), OwnerLoads(map_));
    workers.parallel_for(std::ssize(parts), [&](int64_t task) {
      DistinctKeys distinct;
      for (int64_t shard = task; shard < shards_; shard += std::ssize(parts))
        serve(static_cast<int>(shard), distinct, parts[task]);
    });
    for (size_t i = 1; i < parts.size(); ++i) parts[0] += parts[i];
    IdCounts counts = summarise(map_, looked_up_, asked_, std::move(parts[0]));
    if (!layout_.has_exchange()) return counts;
    traffic_.passes = passes_for(
        std::ranges::max_element(chips_, {}, &Asker::most_of_a_core)->most_of_a_core, hardware);
    counts.traffic = std::make_shared<IdTraffic>(std::move(traffic_));
    return counts;
  }

 private:
  struct Request {
    RowKey key;
    int32_t tile;  // For a replicated row, of chip 0.
    int32_t times;
  };

  struct Asker {
    std::vector<Request> requests;  // Shard by shard.
    std::vector<size_t> starts{0};
    int32_t most_of_a_core = 0;  // That one of its cores asks of one core.

    std::span<const Request> of_shard(int number) const { return std::span(requests).subspan(starts[number], starts[number + 1] - starts[number]); }
  };

  void ask(int chip) {
    const BagArrays& bags = bags_[chip];
    Asker& asker = chips_[chip];
    const int cores = layout_.spec().cores;
    std::vector<int32_t> between_cores(layout_.has_exchange() ? cores * layout_.cores() : 0);
    asker.requests.reserve(bags.offsets[layout_.bags()]);
    DistinctKeys distinct;
    std::vector<int32_t> times;
    for (int number = 0; number < shards_; ++number) {
      const TableShard& shard = layout_.shards()[number];
      for (int core = 0; core < cores; ++core) {
        times.assign(look_up(chip, core, shard), 0);
        bags.deduplicate(number, core, distinct,
                         [&](int64_t /*entry*/, int32_t request) { ++times[request]; });
        asked_[chip * cores + core].add(static_cast<double>(distinct.size()), shard.words());
        const int32_t* next_times = times.data();
        for (const RowKey key : distinct.keys()) {
          const auto tile = static_cast<int32_t>(map_.of_row(shard, id_of(key)));
          asker.requests.push_back({key, tile, *next_times++});
          if (!layout_.travels(shard)) continue;
          const int32_t owner = tile / static_cast<int32_t>(map_.tiles_in_core);
          const int64_t pair = int64_t{chip} * layout_.chips() + owner / cores;
          ++between_cores[core * layout_.cores() + owner];
          ++traffic_.ids.counted[pair];
          traffic_.floats.counted[pair] += static_cast<int32_t>(shard.width);
        }
      }
      asker.starts.push_back(asker.requests.size());
    }
    if (!between_cores.empty()) asker.most_of_a_core = std::ranges::max(between_cores);
  }

  // Gives the number of the core's entries.
  int64_t look_up(int chip, int core, const TableShard& shard) {
    const int32_t* starts = bags_[chip].offsets_of(shard.table);
    const int64_t first = layout_.first_sample(core);
    const int64_t end = layout_.first_sample(core + 1);
    for (int64_t leader = first; leader < std::min(end, first + map_.tiles_in_core); ++leader) {
      int64_t entries = 0;
      for (int64_t sample = leader; sample < end; sample += map_.tiles_in_core)
        entries += starts[sample + 1] - starts[sample];
      looked_up_[chip * map_.in_chip() + map_.of_sample(core, leader)].add(
          static_cast<double>(entries), shard.words());
    }
    return starts[end] - starts[first];
  }

  void serve(int number, DistinctKeys& distinct, OwnerLoads& owners) const {
    const TableShard& shard = layout_.shards()[number];
    distinct.reset(std::min(requests_in(chips_, number), layout_.spec().tables[shard.table].rows));
    std::vector<RowLoad>& updated =
        shard.is_replicated ? owners.updated_everywhere : owners.updated;
    const int64_t words = shard.words();
    for (int chip = 0; chip < layout_.chips(); ++chip) {
      const auto shift = static_cast<int32_t>(shard.is_replicated ? chip * map_.in_chip() : 0);
      for (const Request& request : chips_[chip].of_shard(number)) {
        const int32_t tile = request.tile + shift;
        owners.served[tile].add(1, words);
        owners.unmerged[tile / static_cast<int32_t>(map_.tiles_in_core)].rows += request.times;
        if (distinct.is_new(request.key)) updated[request.tile].add(1, words); } }
    if (map_.counts_hosts() && layout_.travels(shard)) serve_hosts(number, distinct, owners);
  }

  void serve_hosts(int number, DistinctKeys& distinct, OwnerLoads& owners) const {
    const int64_t words = layout_.shards()[number].words();
    for (int host = 0; host < map_.hosts(); ++host) {
      const int first = host * map_.chips_in_host;
      const auto askers = std::span(chips_).subspan(first, std::min(map_.chips_in_host, layout_.chips() - first));
      distinct.reset(requests_in(askers, number));
      for (const Asker& asker : askers) {
        for (const Request& request : asker.of_shard(number)) {
          const int64_t owner = map_.host_of(request.tile);
          if (owner == host || !distinct.is_new(request.key)) continue;
          owners.between_hosts[owner].add(1, words);
          owners.between_hosts[map_.hosts() + host].add(1, words);
        }
      }
    }
  }

  static int64_t requests_in(std::span<const Asker> askers, int number) {
    int64_t all = 0;
    for (const Asker& asker : askers) all += std::ssize(asker.of_shard(number));
    return all;
  }

  std::span<const BagArrays> bags_;
  const TableLayout& layout_;
  int shards_;
  TileMap map_;
  std::vector<Asker> chips_;
  std::vector<RowLoad> looked_up_;
  std::vector<RowLoad> asked_;
  IdTraffic traffic_;
};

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

IdCounts count_ids(std::span<const BagArrays> bags, const Hardware& hardware, Workers& workers) {
  for (int chip = 0; chip < std::ssize(bags); ++chip) bags[chip].require_valid(chip);
  return IdCounter(bags, hardware).count(hardware, workers);
}

}  // namespace podemu
