#pragma once

#include <span>
#include <vector>

#include "base/units.h"
#include "ici/topology.h"

namespace podemu {

// Bytes for each link of a topology, by Link::index().
struct LinkBytes {
  std::vector<Int128> counts;

  LinkBytes() = default;
  explicit LinkBytes(const Topology& topology) : counts(topology.link_slots()) {}

  void add(const LinkBytes& other, int64_t times = 1);

  Link busiest() const;
  Int128 most() const { return counts[busiest().index()]; }
  Int128 total() const;

  bool operator==(const LinkBytes&) const = default;
  void serialize(auto& archive) { archive(counts); }
};

}  // namespace podemu
