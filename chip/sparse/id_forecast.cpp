// A core that draws n ids asks for a row of chance p with the chance 1 - (1 - p)^n. Loads are sums
// of such events, which are taken to be independent.

#include <algorithm>
#include <numbers>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "chip/sparse/tile_loads.h"

namespace podemu {
namespace {

double chance_in(double draws, double chance) {
  return draws == 0 ? 0 : -std::expm1(draws * std::log1p(-std::min(chance, 1.0)));
}

RowLoad times(const RowLoad& load, double count) {
  return {load.rows * count, load.words * count, load.variance * count};
}

// That a load exceeds `limit`. It is taken as a shifted binomial count with the same first three
// cumulants, whose tail follows from the saddle point, with Barndorff-Nielsen's correction.
double chance_past(const RowLoad& load, double third_cumulant, double limit) {
  if (load.variance <= 0) return load.rows > limit + 0.5 ? 1 : 0;
  const double chance = std::clamp((1 - third_cumulant / load.variance) / 2, 1e-4, 0.99);
  const double mean = load.variance / (1 - chance);
  const double trials = mean / chance;
  const double hits = limit + 0.5 - (load.rows - mean);
  const double misses = trials - hits;
  if (hits <= 0 || misses <= 0) return hits <= 0 ? 1 : 0;
  const double of_hits = std::log(hits / mean);
  const double of_misses = std::log(misses / (trials - mean));
  const double deviance = 2 * (hits * of_hits + misses * of_misses);
  const double root = std::copysign(std::sqrt(std::max(deviance, 0.0)), hits - mean);
  const double tilt = 2 * std::sinh((of_hits - of_misses) / 2) * std::sqrt(hits * misses / trials);
  const double correction = std::abs(root) < 1e-2 ? 0 : std::log(tilt / root) / root;
  return std::erfc((root + correction) / std::numbers::sqrt2) / 2;
}

// What some rows mean for their owner, on average.
struct Caused {
  RowLoad served;  // These two for one chip that asks.
  RowLoad unmerged;
  RowLoad updated;
  RowLoad for_a_host;         // That asks.
  RowLoad for_last_host;      // Which may have fewer chips.
  double third_cumulant = 0;  // Of `served`.

  void add(const Caused& more, double count = 1) {
    served += times(more.served, count);
    unmerged += times(more.unmerged, count);
    updated += times(more.updated, count);
    for_a_host += times(more.for_a_host, count);
    for_last_host += times(more.for_last_host, count);
    third_cumulant += more.third_cumulant * count;
  }
};

struct RowOdds : Caused {
  double chance = -1;
  std::vector<double> asked;  // By core of a chip.
};

class IdForecaster {
 public:
  IdForecaster(const TableLayout& layout, const Hardware& hardware)
      : layout_(layout),
        cores_(layout.spec().cores),
        map_(layout, hardware),
        looked_up_(map_.in_chip.value()),
        asked_(cores_),
        travelling_(map_.all()),
        staying_(map_.in_chip.value()),
        floats_(layout.chips()) {}

  void add(const TableShard& shard, const IdDistribution& distribution) {
    draws_.clear();
    for (int core = 0; core < cores_; ++core) {
      const int64_t samples = layout_.first_sample(core + 1) - layout_.first_sample(core);
      draws_.push_back(static_cast<double>(samples) * distribution.ids_per_sample);
      for (int64_t tile = 0; tile < map_.in_core.value(); ++tile) {
        const auto bags = static_cast<double>(ceil_div(samples - tile, map_.in_core.value()));
        looked_up_[core * map_.in_core.value() + tile].add(
            bags * distribution.ids_per_sample, shard.words(), bags * distribution.length_variance);
      }
    }
    odds_.chance = -1;
    overlaps_.assign(cores_, 0);
    for (const auto& [id, chance] : distribution.frequent) {
      const int64_t tile = map_.of_row(shard, id);
      (shard.is_replicated ? staying_ : travelling_)[tile].add(ask(shard, chance, 1));
      if (!shard.is_replicated)
        floats_[tile / map_.in_chip] += odds_.served.rows * static_cast<double>(shard.width);
    }
    spread(shard, distribution.rare);
    // A core draws a fixed number of ids, so one row more means another less.
    for (int core = 0; core < cores_; ++core)
      asked_[core].variance -= draws_[core] * overlaps_[core] * overlaps_[core];
  }

  IdCounts finish(const Hardware& hardware) {
    const auto chips = static_cast<double>(layout_.chips());
    SliceLoads loads(map_);
    std::vector<Caused> of_one_chip(layout_.cores());  // What it asks of each core.
    std::vector<Caused> by_host(map_.hosts());
    for (int64_t tile = 0; tile < map_.all(); ++tile) {
      Caused far = travelling_[tile];
      far.add(everywhere_);
      const Caused& near = staying_[tile % map_.in_chip];
      const int64_t core = tile / map_.in_core;
      (loads.served[tile] = times(far.served, chips)) += near.served;
      (loads.updated[tile] = far.updated) += near.updated;
      (loads.unmerged[core] += times(far.unmerged, chips)) += near.unmerged;
      of_one_chip[core].add(far);
      if (map_.counts_hosts()) by_host[map_.host_of(tile)].add(far);
    }
    if (map_.counts_hosts()) loads.between_hosts = between_hosts(by_host);
    for (RowLoad& core : asked_) core.variance = std::max(core.variance, 0.0);
    add_each(loads.looked_up, looked_up_);
    add_each(loads.asked, asked_);
    IdCounts counts = summarise(layout_, std::move(loads));
    if (layout_.has_exchange()) counts.traffic = traffic(of_one_chip, hardware);
    return counts;
  }

 private:
  // Notes that the cores ask for so many rows of one chance.
  const RowOdds& ask(const TableShard& shard, double chance, double rows) {
    if (chance != odds_.chance) {
      odds_ = {{}, chance};
      double draws = 0;
      for (const double own : draws_) {
        const double asked = odds_.asked.emplace_back(chance_in(own, chance));
        odds_.served.add(asked, shard.words(), asked * (1 - asked));
        odds_.third_cumulant += asked * (1 - asked) * (1 - 2 * asked);
        draws += own;
      }
      const auto among = [&](int chips, RowLoad& load) {
        const double asked = chance_in(draws * chips, chance);
        load.add(asked, shard.words(), asked * (1 - asked));
      };
      among(layout_.chips(), odds_.updated);
      among(map_.chips_in_host, odds_.for_a_host);
      among((layout_.chips() - 1) % map_.chips_in_host + 1, odds_.for_last_host);
      odds_.unmerged.add(draws * chance, 0, draws * chance * (1 - chance));
    }
    for (int core = 0; core < cores_; ++core) {
      const double asked = odds_.asked[core];
      asked_[core].add(rows * asked, shard.words(), rows * asked * (1 - asked));
      overlaps_[core] += rows * chance * (1 - asked);
    }
    return odds_;
  }

  void spread(const TableShard& shard, const std::vector<IdDistribution::Rare>& rare) {
    const int64_t tiles = shard.cores.value() * map_.in_core.value();
    Caused each;
    for (const auto& [ids, chance] : rare)
      each.add(ask(shard, chance, ids), ids / static_cast<double>(tiles));

    const double floats =
        each.served.rows * static_cast<double>(shard.width * map_.in_chip.value());
    if (tiles == map_.all() && !shard.is_replicated) {
      everywhere_.add(each);
      floats_everywhere_ += floats;
      return;
    }
    const int64_t first = shard.first_core * map_.in_core.value();
    for (int64_t tile = first; tile < first + tiles; ++tile)
      (shard.is_replicated ? staying_ : travelling_)[tile].add(each);
    if (!shard.is_replicated) floats_[first / map_.in_chip] += floats;
  }

  static std::vector<RowLoad> between_hosts(const std::vector<Caused>& owners) {
    const size_t hosts = owners.size();
    std::vector<RowLoad> loads(2 * hosts);
    for (size_t asker = 0; asker < hosts; ++asker) {
      for (size_t owner = 0; owner < hosts; ++owner) {
        if (owner == asker) continue;
        const RowLoad& asked =
            asker + 1 < hosts ? owners[owner].for_a_host : owners[owner].for_last_host;
        loads[owner] += asked;
        loads[hosts + asker] += asked;
      }
    }
    return loads;
  }

  std::shared_ptr<IdTraffic> traffic(const std::vector<Caused>& of_one_chip,
                                     const Hardware& hardware) const {
    auto traffic = std::make_shared<IdTraffic>();
    traffic->ids = {layout_.chips(), {}, std::vector<double>(layout_.chips())};
    traffic->floats = {layout_.chips(), {}, floats_};
    for (double& floats : traffic->floats.expected) floats += floats_everywhere_;
    for (int64_t core = 0; core < layout_.cores(); ++core)
      traffic->ids.expected[core / cores_] += of_one_chip[core].served.rows;
    traffic->passes = likely_passes(of_one_chip, hardware);
    return traffic;
  }

  // The fewest that suffice for half of all batches.
  int likely_passes(const std::vector<Caused>& of_one_chip, const Hardware& hardware) const {
    const int64_t samples = layout_.spec().samples;
    const double share =
        static_cast<double>(ceil_div(samples, cores_)) / static_cast<double>(samples);
    const auto suffice = [&](int64_t passes) {
      const double limit =
          static_cast<double>(passes) * static_cast<double>(hardware.sparse.id_limit);
      double pairs_past_it = 0;
      for (const Caused& load : of_one_chip) {
        const double chance =
            chance_past(times(load.served, share), load.third_cumulant * share, limit);
        pairs_past_it += chance * layout_.chips() / share;
      }
      return pairs_past_it < std::numbers::ln2;
    };
    if (suffice(1)) return 1;
    const auto counts = std::views::iota(1, passes_for(layout_.most_requests(), hardware));
    return 1 + static_cast<int>(std::ranges::partition_point(counts, std::not_fn(suffice)) -
                                counts.begin());
  }

  const TableLayout& layout_;
  int cores_;
  TileMap map_;
  std::vector<RowLoad> looked_up_;  // These two are alike on all chips.
  std::vector<RowLoad> asked_;
  std::vector<Caused> travelling_;  // By tile.
  std::vector<Caused> staying_;     // By tile of a chip.
  Caused everywhere_;               // On each tile.
  std::vector<double> floats_;      // By owner, for one chip that asks.
  double floats_everywhere_ = 0;

  // Of the shard in hand.
  std::vector<double> draws_;  // By core of a chip.
  std::vector<double> overlaps_;
  RowOdds odds_;
};

void require_sound(const IdDistribution& distribution, const TableSpec& table) {
  constexpr double kTolerance = 1e-3;
  double total = 0;
  bool is_sound = distribution.ids_per_sample >= 0 && distribution.length_variance >= 0 &&
                  std::isfinite(distribution.ids_per_sample + distribution.length_variance);
  for (const auto& [id, chance] : distribution.frequent) {
    is_sound = is_sound && id >= 0 && id < table.rows && chance >= 0;
    total += chance;
  }
  for (const auto& [ids, chance] : distribution.rare) {
    is_sound = is_sound && ids >= 0 && chance >= 0;
    total += ids * chance;
  }
  if (is_sound && std::abs(total - 1) < kTolerance) return;
  throw BadInput(
      "the distribution for table '{}' needs ids from 0 to {}, no negative figure, and chances "
      "that add up to 1; its own add up to {:.4g}",
      excerpt(table.name), table.rows - 1, total);
}

}  // namespace

IdCounts expect_ids(const TableLayout& layout, const Hardware& hardware,
                    const std::function<IdDistribution(int table)>& distribution_of) {
  IdForecaster forecaster(layout, hardware);
  IdDistribution distribution;
  for (const TableShard& shard : layout.shards()) {
    if (shard.first_column == 0) {
      distribution = distribution_of(shard.table);
      require_sound(distribution, layout.spec().tables[shard.table]);
    }
    forecaster.add(shard, distribution);
  }
  return forecaster.finish(hardware);
}

}  // namespace podemu
