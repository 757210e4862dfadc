#pragma once

#include <memory>

#include "ici/routing/routes.h"

namespace podemu {

// What solve_tpu_routes gives. The latest few tables stay in memory, and those that were slow to
// solve also in routes/ under PODEMU_HOME. A file there is used only by a router built from the
// same source and only if it is whole, so the cache never changes a route. Any thread may call it.
std::shared_ptr<const Routes> tpu_routes(const Topology& topology, const DeadLinks& dead = {});

}  // namespace podemu
