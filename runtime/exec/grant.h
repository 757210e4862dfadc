#pragma once

#include <map>
#include <memory>
#include <vector>

#include "ici/fabric.h"
#include "ici/routing/itinerary.h"

namespace podemu {

// By step. The other steps run wholly in the first state.
using Itineraries = std::map<int, Itinerary>;

// The timeline's leave for the chips to run a program once: the states that the fabric is in
// meanwhile, and which of them each collective meets. It holds no clocks.
struct Grant {
  std::vector<std::shared_ptr<const Tables>> states;  // None: the healthy slice's own routes.
  Itineraries itineraries;
};

}  // namespace podemu
