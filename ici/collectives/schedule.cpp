#include "ici/collectives/schedule.h"

#include "base/errors.h"
#include "ici/collectives/direct_schedules.h"
#include "ici/collectives/ring_schedule.h"

namespace podemu {

std::string_view name(CollectiveKind kind) {
  constexpr std::array<std::string_view, 5> kNames{"all-reduce", "all-gather", "reduce-scatter",
                                                   "all-to-all", "permute"};
  return kNames[static_cast<size_t>(kind)];
}

const Phase& Schedule::phase_of(int round) const {
  for (const Phase& phase : phases_) {
    if (round < phase.end_round) return phase;
  }
  bug("the round is part of the schedule");
}

std::shared_ptr<const Schedule> make_schedule(const Topology& topology,
                                              const Collective& collective, const Groups& groups) {
  switch (collective.kind) {
    case CollectiveKind::AllToAll:
      return std::make_shared<AllToAllSchedule>(topology, collective, groups);
    case CollectiveKind::Permute:
      return std::make_shared<PermuteSchedule>(topology, collective, groups);
    default:
      return std::make_shared<RingSchedule>(topology, collective, groups);
  }
}

}  // namespace podemu
