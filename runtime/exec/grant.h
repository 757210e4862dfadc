#pragma once

#include <map>
#include <vector>

#include "ici/itinerary.h"

namespace podemu {

// The timeline's leave for the chips to run a program once: the states that the fabric is in
// meanwhile, and which of them each collective meets. It holds no clocks.
struct Grant {
  std::vector<std::vector<Link>> dead_links{{}};  // By state.
  std::map<int, Itinerary> itineraries;           // By step. The others run wholly in state 0.

  void serialize(auto& archive) { archive(dead_links, itineraries); }
};

}  // namespace podemu
