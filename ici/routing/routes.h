#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ici/link_health.h"
#include "ici/routing/path_book.h"
#include "ici/symmetry.h"

namespace podemu {

using AxisOrder = std::array<int, kAxes>;

// A virtual channel for each hop of a path.
using Channels = std::vector<uint8_t>;

struct ChipPair {
  ChipId from;
  ChipId to;

  auto operator<=>(const ChipPair&) const = default;
};

// How a table came about.
struct RoutingNotes {
  int64_t general_pairs = 0;   // That wild-first routing could not serve.
  int64_t own_pairs = 0;       // That a router has set, and that are no longer ours.
  int64_t replaced_pairs = 0;  // Whose own routes cross a dead link, and so were not used.
  // In an all-to-all: the pairs on the busiest link, and a count that no routing can beat. They are
  // zero where nothing had to be chosen.
  int64_t busiest_load = 0;
  int64_t least_load = 0;

  void serialize(auto& archive) {
    archive(general_pairs, own_pairs, replaced_pairs, busiest_load, least_load);
  }
};

// Each chip's table of one path for each destination. Any thread may read it.
//
// Chips that a symmetry joins share a row. The table is a stack of layers, each with less symmetry
// than the one below, and an upper layer holds only the entries that it changes. So the healthy
// 16x16x16 has one row and 8 for its ties, and a dead link adds those of the few chips that it
// affects.
class Routes {
 public:
  Routes() = default;
  Routes(Topology topology, DeadLinks dead, AxisOrder order);

  const Topology& topology() const { return topology_; }
  const DeadLinks& dead() const { return dead_; }
  const AxisOrder& order() const { return order_; }
  const Symmetry& symmetry() const { return layers_.back().symmetry; }

  // Replaces the contents of `path`.
  void find(ChipId from, ChipId to, Path& path) const { paths_.read(entry(from, to), path); }
  int hops(ChipId from, ChipId to) const { return paths_.hops(entry(from, to)); }

  // Gives one pair another path, on channels of your own if there are any. If it crosses a dead
  // link, the pair keeps the path that it has. Throws as require_route does.
  void set(ChipId from, ChipId to, std::span<const Port> path, Channels channels = {});
  const std::map<ChipPair, Channels>& own_channels() const { return own_channels_; }

  RoutingNotes notes;

  // For the routers that fill the table. An entry holds for all of `from`'s class in the top layer.
  void add_layer(Symmetry symmetry);
  PathBook& paths() { return paths_; }
  void enter(ChipId from, ChipId to, PathBook::Id path);

  struct Layer {
    static constexpr PathBook::Id kUnchanged = -1;

    Symmetry symmetry;
    std::vector<std::vector<PathBook::Id>> rows;  // By class, then offset. Empty if unchanged.

    void serialize(auto& archive) { archive(symmetry, rows); }
  };
  const std::vector<Layer>& layers() const { return layers_; }
  const PathBook& paths() const { return paths_; }

  // Chips need no channels, and a cached table has none of its own.
  void serialize(auto& archive) { archive(topology_, dead_, order_, paths_, layers_, notes); }

 private:
  PathBook::Id entry(ChipId from, ChipId to) const {
    const ChipId offset = topology_.offset(from, to);
    for (const Layer* layer = &layers_.back();; --layer) {
      const std::vector<PathBook::Id>& row = layer->rows[layer->symmetry.class_of(from)];
      if (!row.empty() && row[offset.value] != Layer::kUnchanged) return row[offset.value];
    }
  }

  Topology topology_;
  DeadLinks dead_;
  AxisOrder order_{};
  PathBook paths_;
  std::vector<Layer> layers_;
  std::map<ChipPair, Channels> own_channels_;
};

// Throws BadInput unless `path` leads from one chip to the other and passes no chip twice, and
// there is a channel for each hop or for none.
void require_route(const Topology& topology, ChipPair pair, std::span<const Port> path,
                   const Channels& channels);

}  // namespace podemu
