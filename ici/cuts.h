#pragma once

#include <vector>

#include "ici/topology.h"

namespace podemu {

// A slice in two halves.
struct Cut {
  std::vector<uint8_t> in_first;  // By chip.
  std::vector<int> links;         // From the first half to the second, by Link::index().

  // Each way, since the two directions of a cable are always equally fast.
  double capacity(const std::vector<double>& capacities) const;
};

// The cuts among which the bisection is sought: every plane across an axis, and in an irregular
// wiring also halves that grow from a chip along the most cables. To try all is out of reach.
std::vector<Cut> halving_cuts(const Topology& topology);

}  // namespace podemu
