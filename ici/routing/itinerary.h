#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ici/routing/spread.h"

namespace podemu {

// The states that the fabric passes through, in order, as one schedule meets them.
using FabricStates = std::span<const Carriage>;

// Which states of the fabric a collective meets. The timeline decides it; the transport obeys.
struct Itinerary {
  int first_state = 0;
  std::vector<int> changes;  // Ascending: the round in flight when each further state begins.

  // The state in which `round` starts, and those that begin while it is in flight.
  FabricStates during(int round, FabricStates all) const {
    const auto [first, last] = std::equal_range(changes.begin(), changes.end(), round);
    return all.subspan(first_state + (first - changes.begin()), 1 + (last - first));
  }

  void serialize(auto& archive) { archive(first_state, changes); }
};

// One try at a part of a transfer.
struct Attempt {
  Portion part;
  size_t state = 0;  // In which it was sent.
  size_t hops = 0;   // That it gets through.

  bool arrives() const { return hops == part.path.size(); }
  std::span<const Port> crossed() const { return part.path.first(hops); }
};

// Calls visit(Attempt) for each try at a transfer that is in flight through all of `states`. When a
// link on a part's path dies, the part is lost before that link and sent again by the new paths.
template <class Visit>
void for_each_attempt(FabricStates states, int phase, const Transfer& transfer, Path& scratch,
                      const Visit& visit, size_t sent_in = 0, int64_t first = 0) {
  states[sent_in].for_each_part(phase, transfer, scratch, [&](Portion part) {
    part.first += first;
    for (size_t state = sent_in + 1; state < states.size(); ++state) {
      const Routes& routes = *states[state].routes;
      size_t hops = 0;
      for (ChipId at = transfer.from;
           hops < part.path.size() && !routes.dead().contains(at, part.path[hops]); ++hops) {
        at = routes.topology().peer(at, part.path[hops]);
      }
      if (hops == part.path.size()) continue;
      visit(Attempt{part, sent_in, hops});
      Path again;
      return for_each_attempt(states, phase,
                              {transfer.from, transfer.to, transfer.stream, part.elements}, again,
                              visit, state, part.first);
    }
    visit(Attempt{part, sent_in, part.path.size()});
  });
}

}  // namespace podemu
