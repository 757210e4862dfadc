#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "ici/routes.h"

namespace podemu {

// The states that the fabric passes through, in order.
using FabricStates = std::span<const std::shared_ptr<const Routes>>;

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

// One try at a transfer.
struct Attempt {
  std::span<const Link> links;  // Those that it crosses.
  size_t state = 0;             // The state in which it was sent.
  bool arrives = true;
};

// Calls visit(Attempt) for each try at a transfer that is in flight through all of `states`. When
// a link on its route dies, it is lost before that link and sent again by the new route.
template <class Visit>
void for_each_attempt(FabricStates states, ChipId from, ChipId to, Route& scratch, Visit visit) {
  size_t sent_in = 0;
  states[0]->find(from, to, scratch);
  for (size_t state = 1; state < states.size(); ++state) {
    const auto dead =
        std::ranges::find_if(scratch, [&](Link link) { return states[state]->is_dead(link); });
    if (dead == scratch.end()) continue;
    visit(Attempt{{scratch.begin(), dead}, sent_in, false});
    sent_in = state;
    states[state]->find(from, to, scratch);
  }
  visit(Attempt{scratch, sent_in, true});
}

}  // namespace podemu
