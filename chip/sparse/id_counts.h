#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "chip/kernel.h"
#include "chip/sparse/bags.h"

namespace podemu {

// How much each chip asks of each chip, itself included.
struct PairCounts {
  int chips = 1;
  std::vector<int32_t> counted;  // By asker, then owner. Or, if that is empty:
  std::vector<double> expected;  // By owner, of each asker.

  int64_t between(int asker, int owner) const {
    if (!counted.empty()) return counted[int64_t{asker} * chips + owner];
    // Fractions are carried from asker to asker, so that even tiny shares add up.
    const double phase = owner * 0.6180339887498949;
    return static_cast<int64_t>(expected[owner] * (asker + 1) + phase) -
           static_cast<int64_t>(expected[owner] * asker + phase);
  }
  // Over all partners, by the chip that has most.
  int64_t most_asked() const;
  int64_t most_served() const;

  void serialize(auto& archive) { archive(chips, counted, expected); }
};

// The sizes of a lookup's exchanges. This much of a step's counts goes to the chips.
struct IdTraffic {
  PairCounts ids;
  PairCounts floats;
  int passes = 1;  // So that in each, no core asks another for more than the limit.

  void serialize(auto& archive) { archive(ids, floats, passes); }
};

// By lookup. Null where nothing travels.
using Traffics = std::vector<std::shared_ptr<const IdTraffic>>;

struct RowTally {
  int64_t rows = 0;
  int64_t words = 0;
};

// On the busiest tile, core and chip, and on the slice.
struct RowPeaks {
  RowTally tile;
  RowTally core;
  RowTally chip;
  double all_rows = 0;
};

// All that a lookup's time, and its update's, depend on. A row of a table that is sharded by column
// counts once for each block.
struct IdCounts {
  RowPeaks looked_up;         // Ids in bags, by the tile that has their sample.
  RowPeaks asked;             // After each core has merged its own.
  RowPeaks served;            // The same, by the tile that has their row.
  RowPeaks updated;           // Distinct over the slice, on each of their replicas.
  int64_t most_unmerged = 0;  // What the busiest core would serve if no ids were merged.
  // If hosts keep the tables: the most that one asks of the others, or serves them, once each has
  // merged the ids of all its chips.
  RowTally between_hosts;
  std::vector<double> served_by_core;
  std::shared_ptr<const IdTraffic> traffic;  // Null if nothing travels.
};

// `bags` are by chip. Throws BadInput unless they are valid.
IdCounts count_ids(std::span<const BagArrays> bags, const Hardware& hardware, Workers& workers);

// How likely a table's ids are, for each entry of a bag.
struct IdDistribution {
  struct Frequent {
    int64_t id = 0;
    double chance = 0;
  };
  // Ids that are taken to lie evenly on the cores.
  struct Rare {
    double ids = 0;
    double chance = 0;  // Of each.
  };

  double ids_per_sample = 1;
  double length_variance = 0;  // Of a bag.
  std::vector<Frequent> frequent;
  std::vector<Rare> rare;
};

// What count_ids gives on average. Its cost depends on neither the batch nor the tables' sizes.
IdCounts expect_ids(const TableLayout& layout, const Hardware& hardware,
                    const std::function<IdDistribution(int table)>& distribution_of);

}  // namespace podemu
