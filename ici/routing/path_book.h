#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ici/topology.h"

namespace podemu {

// The ports by which a packet leaves each chip on its way.
using Path = std::vector<Port>;

// Numbers paths, so that a table of millions of pairs holds each shape of path once.
class PathBook {
 public:
  using Id = int32_t;
  static constexpr Id kEmpty = 0;

  Id extended(Id path, Port port);
  Id add(std::span<const Port> path);

  int hops(Id path) const { return nodes_[path].hops; }
  // Replaces the contents of `ports`.
  void read(Id path, Path& ports) const {
    ports.resize(hops(path));
    for (Port* port = ports.data() + ports.size(); path != kEmpty; path = nodes_[path].shorter)
      *--port = nodes_[path].last;
  }

  void serialize(auto& archive) { archive(nodes_); }

 private:
  struct Node {
    Id shorter = kEmpty;
    uint16_t hops = 0;
    Port last = 0;

    void serialize(auto& archive) { archive(shorter, hops, last); }
  };

  std::vector<Node> nodes_{1};
  std::vector<std::array<Id, kLinksPerChip>> longer_;  // By node. Rebuilt after loading.
};

// Calls visit(chip, port) for each hop, and returns where the path ends.
ChipId follow(const Topology& topology, ChipId from, std::span<const Port> path, auto visit) {
  for (const Port port : path) {
    visit(from, port);
    from = topology.peer(from, port);
  }
  return from;
}

}  // namespace podemu
