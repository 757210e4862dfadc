#pragma once

#include <functional>
#include <vector>

#include "ici/topology.h"

namespace podemu {

// A group of shifts of a torus under which something repeats: its faults, its routes, its traffic.
// Chips that such a shift joins form a class, and work done for one of them holds for all.
class Symmetry {
 public:
  Symmetry() = default;
  // Every chip is a class of its own.
  static Symmetry none(const Topology& topology);
  // Every shift of a torus, and none of anything else.
  static Symmetry full(const Topology& topology);

  // The subgroup of the shifts that `holds`, which must be closed under their sums.
  Symmetry narrowed(const Topology& topology, const std::function<bool(ChipId shift)>& holds) const;
  bool includes(ChipId shift) const { return class_of(shift) == 0; }

  int classes() const { return static_cast<int>(representatives_.size()); }
  int class_size() const { return static_cast<int>(class_of_.size()) / classes(); }
  int class_of(ChipId chip) const { return class_of_[chip.value]; }
  const std::vector<ChipId>& representatives() const { return representatives_; }  // By class.

  int link_classes() const { return classes() * kLinksPerChip; }
  int link_class(ChipId chip, Port port) const { return class_of(chip) * kLinksPerChip + port; }
  int link_class(Link link) const { return link_class(link.chip, link.port()); }
  Link representative_link(int link_class) const {
    return Link::of(representatives_[link_class / kLinksPerChip], link_class % kLinksPerChip);
  }

  void serialize(auto& archive) { archive(class_of_, representatives_); }

 private:
  Symmetry(const Topology& topology, const std::vector<ChipId>& shifts);

  std::vector<int32_t> class_of_;
  std::vector<ChipId> representatives_;
};

}  // namespace podemu
