#pragma once

#include <algorithm>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/units.h"
#include "ici/collectives/schedule.h"
#include "ici/routing/routes.h"

namespace podemu {

// A further path for a pair, and its share of what the branches before it have left.
struct Branch {
  static constexpr int kShareBits = 20;

  Path path;
  int32_t share = 0;

  void serialize(auto& archive) { archive(path, share); }
};

// Where balanced routing sends part of a schedule's traffic. What is left keeps to the table.
struct Spread {
  using Branches = std::unordered_map<int32_t, std::vector<Branch>>;  // By key.

  Symmetry symmetry;
  std::vector<Branches> phases;

  // The passes of an exchange are phases that all have the branches of the first.
  const Branches& in(int phase) const { return phases[phases.size() == 1 ? 0 : phase]; }

  int32_t key(const Topology& topology, ChipId from, ChipId to) const {
    return symmetry.class_of(from) * topology.chips() + topology.offset(from, to).value;
  }

  ChipId source(const Topology& topology, int32_t key) const {
    return symmetry.representatives()[key / topology.chips()];
  }

  void serialize(auto& archive) { archive(symmetry, phases); }
};

// A stretch of a transfer's elements, and the path that it takes.
struct Portion {
  int64_t first = 0;
  int64_t elements = 0;
  std::span<const Port> path;
};

// The paths of one schedule's transfers in one state of the fabric.
struct Carriage {
  const Routes* routes = nullptr;
  const Spread* spread = nullptr;  // Null if all keep to the table.

  // Calls visit(Portion) at least once. A branch's share is taken of a stream's running total, so
  // the parts of single rounds add up to exactly those of the rounds together.
  void for_each_part(int phase, const Transfer& transfer, Path& scratch, auto visit) const {
    int64_t first = 0;
    if (spread != nullptr && !spread->in(phase).empty()) {
      const Spread::Branches& all = spread->in(phase);
      const auto found = all.find(spread->key(routes->topology(), transfer.from, transfer.to));
      int64_t before = transfer.earlier;
      int64_t after = before + transfer.elements;
      for (const Branch& branch : found == all.end() ? std::span<const Branch>() : found->second) {
        const auto take = [&](int64_t& left) {
          const auto taken =
              static_cast<int64_t>(Int128{left} * branch.share >> Branch::kShareBits);
          left -= taken;
          return taken;
        };
        const int64_t elements = take(after) - take(before);
        if (elements > 0) visit(Portion{first, elements, branch.path});
        first += elements;
      }
      if (first > 0 && first == transfer.elements) return;
    }
    routes->find(transfer.from, transfer.to, scratch);
    visit(Portion{first, transfer.elements - first, scratch});
  }
};

}  // namespace podemu
