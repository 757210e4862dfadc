#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "ici/routing/deadlock.h"
#include "ici/routing/router.h"
#include "ici/routing/spread.h"

namespace podemu {

// All that chips need to know of one state of the fabric, for one program.
struct Tables {
  std::shared_ptr<const Routes> routes;
  std::map<int, Spread> spreads;  // By the schedule's number in the program.

  Carriage carriage(int schedule) const {
    const auto spread = spreads.find(schedule);
    return {routes.get(), spread == spreads.end() ? nullptr : &spread->second};
  }

  // Over all their paths, since a program's collectives may run at the same time.
  DependencyGraph::Verdict check() const;
  // Throws BadInput unless they are free of deadlock.
  void require_no_deadlock() const;

  void serialize(auto& archive) { archive(routes, spreads); }
};

// For a slice that is connected. They have not been checked for deadlock yet.
Tables make_tables(const Topology& topology, const Routing& routing, const LinkHealth& health,
                   const LinkSpeed& speed,
                   std::span<const std::shared_ptr<const Schedule>> schedules);

}  // namespace podemu
