#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "chip/sparse/id_counts.h"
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
  Traffics traffics;  // None: the pod counts the ids itself.
};

// Lets the timeline change its mind while the chips run a long program.
struct Regrant {
  std::function<bool()> is_wanted;
  // All chips have done that many of the program's steps. Gives the grant for the rest, or none to
  // break it off.
  std::function<const Grant*(int64_t steps_done)> give;
};

}  // namespace podemu
