#pragma once

#include <span>
#include <vector>

#include "ici/routing/channel_rule.h"

namespace podemu {

// The pairs of hops in a row that some paths and all their shifts take, for each class of links.
// That is all that their channel dependencies follow from, and far less than the paths.
class TurnSet {
 public:
  // The first two arguments must outlive this.
  TurnSet(const Topology& topology, const ChannelRule& rule, Symmetry symmetry);

  // The first hop's channel depends on how far into its leg it is, and the extremes of that yield
  // all that can occur.
  struct Turn {
    Port next_port;
    bool goes_on;  // In the same leg.
    int layer;
    int next_layer;
    int least_in_leg;
    int most_in_leg;
  };

  void add(ChipId from, std::span<const Port> path);
  // The paths that are added from now on repeat only under this subgroup.
  void narrow_to(const Symmetry& symmetry);

  const std::vector<Turn>& from(Link link) const { return turns_[symmetry_.link_class(link)]; }
  bool is_empty() const { return is_empty_; }

 private:
  const Topology& topology_;
  const ChannelRule& rule_;
  Symmetry symmetry_;
  std::vector<std::vector<Turn>> turns_;
  std::vector<ChannelRule::Place> places_;
  bool is_empty_ = true;
};

}  // namespace podemu
