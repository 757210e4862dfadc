#include "ici/fabric.h"

#include <fmt/ranges.h>

#include "base/errors.h"
#include "ici/balancing/balance.h"

namespace podemu {

DependencyGraph::Verdict Tables::check() const {
  const Topology& topology = routes->topology();
  DependencyGraph graph(topology, routes->order());
  graph.add(*routes);
  for (const auto& numbered : spreads) {
    const Spread& spread = numbered.second;
    TurnSet turns(topology, graph.rule(), spread.symmetry);
    for (const Spread::Branches& phase : spread.phases) {
      for (const auto& [key, branches] : phase) {
        for (const Branch& branch : branches) turns.add(spread.source(topology, key), branch.path);
      }
    }
    graph.add(turns);
  }
  return graph.check();
}

void Tables::require_no_deadlock() const {
  constexpr size_t kListed = 12;
  const std::vector<std::string> cycle = check().cycle;
  if (cycle.empty()) return;
  throw BadInput(
      "these routes can deadlock, because packets may wait for each other round the channels {}{}. "
      "Move one of them to another channel, or leave the channels out and podemu assigns them",
      fmt::join(std::span(cycle).first(std::min(kListed, cycle.size())), ", "),
      cycle.size() > kListed ? ", ..." : "");
}

Tables make_tables(const Topology& topology, const Routing& routing, const LinkHealth& health,
                   const LinkSpeed& speed,
                   std::span<const std::shared_ptr<const Schedule>> schedules) {
  Tables tables{routing.routes(topology, health.dead)};
  for (int number = 0; routing.is_balanced && number < std::ssize(schedules); ++number) {
    if (std::optional<Spread> spread = balance(*schedules[number], *tables.routes, health, speed))
      tables.spreads[number] = std::move(*spread);
  }
  return tables;
}

}  // namespace podemu
