#pragma once

#include <map>
#include <optional>
#include <vector>

#include "chip/hardware.h"
#include "ici/topology.h"

namespace podemu {

// Which links carry nothing. A dead link takes its other direction with it.
class DeadLinks {
 public:
  DeadLinks() = default;
  DeadLinks(const Topology& topology, const std::vector<Link>& links);

  bool contains(ChipId chip, Port port) const {
    return !flags_.empty() && flags_[chip.value * kLinksPerChip + port] != 0;
  }
  bool contains(Link link) const { return contains(link.chip, link.port()); }
  const std::vector<Link>& links() const { return links_; }  // Both directions, ascending.
  bool repeats_under(const Topology& topology, ChipId shift) const;

  bool operator==(const DeadLinks& other) const { return links_ == other.links_; }
  void serialize(auto& archive) { archive(links_, flags_); }

 private:
  std::vector<Link> links_;
  std::vector<uint8_t> flags_;
};

// What is wrong with a link that still works.
struct Impairment {
  double speed = 1;     // The share that is left.
  double delivery = 1;  // The share of packets that arrive at the first try.

  bool operator==(const Impairment&) const = default;
};

struct LinkHealth {
  DeadLinks dead;
  std::map<Link, Impairment> impaired;

  // Of payload, if the link is not dead.
  BytesPerSecond rate(Link link, const LinkSpeed& speed) const;
  // By Link::index(), in bytes a second. Zero where a link is dead or missing.
  std::vector<double> capacities(const Topology& topology, const LinkSpeed& speed) const;

  bool operator==(const LinkHealth&) const = default;
};

}  // namespace podemu
