#include "ici/collectives/schedule.h"

#include <algorithm>

#include "base/errors.h"
#include "ici/collectives/all_to_all_schedule.h"
#include "ici/collectives/grid_schedule.h"
#include "ici/collectives/one_shot_schedule.h"
#include "ici/collectives/shipment_schedule.h"

namespace podemu {

int Schedule::phase_of(int round) const {
  const auto found = std::ranges::upper_bound(phases_, round, {},
                                              [](const Phase& phase) { return phase.rounds.end; });
  check(found != phases_.end(), "the round is part of the schedule");
  return static_cast<int>(found - phases_.begin());
}

std::shared_ptr<const Schedule> make_schedule(const Topology& topology,
                                              const Collective& collective, const Groups& groups) {
  if (collective.kind == CollectiveKind::AllToAll)
    return std::make_shared<AllToAllSchedule>(topology, collective, groups);
  if (!runs_on_grid(collective.kind))
    return std::make_shared<ShipmentSchedule>(topology, collective, groups);
  check(collective.algorithm != Algorithm::Auto, "the algorithm has been chosen");
  if (collective.kind == CollectiveKind::AllReduce && collective.algorithm == Algorithm::LowLatency)
    return std::make_shared<OneShotSchedule>(topology, collective, groups);
  return std::make_shared<GridSchedule>(topology, collective, groups);
}

}  // namespace podemu
