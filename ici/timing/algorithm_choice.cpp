#include "ici/timing/algorithm_choice.h"

#include "ici/routing/route_cache.h"
#include "ici/timing/link_model.h"

namespace podemu {

Algorithm quickest_algorithm(const Topology& topology, const LinkSpeed& speed,
                             Collective collective, const Groups& groups) {
  // With more peers at once, these algorithms would cost the host more than the rings ever do.
  constexpr size_t kMostPeers = 128;
  const std::shared_ptr<const Routes> routes = tpu_routes(topology);
  const LinkHealth healthy;
  std::optional<std::pair<Picoseconds, Algorithm>> best;
  std::vector<ChipId> peers;
  for (const Algorithm algorithm : {Algorithm::Ring, Algorithm::Direct, Algorithm::LowLatency}) {
    if (algorithm == Algorithm::LowLatency && collective.kind != CollectiveKind::AllReduce) break;
    collective.algorithm = algorithm;
    const std::shared_ptr<const Schedule> schedule = make_schedule(topology, collective, groups);
    const auto is_crowded = [&](const std::vector<ChipId>& group) {
      schedule->partners(group.front(), peers);
      return peers.size() > kMostPeers;
    };
    if (std::ranges::any_of(groups, is_crowded)) break;
    const std::pair offer{LinkModel(speed, healthy, *schedule, {routes.get()}).time(), algorithm};
    best = std::min(best.value_or(offer), offer);
  }
  return best ? best->second : Algorithm::Ring;
}

}  // namespace podemu
