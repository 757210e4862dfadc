#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ici/routing/routes.h"

namespace podemu {

// Implement this to try a routing of your own. It is asked in the lead process alone, for each set
// of dead links that the job meets, and must give the same answer each time.
class Router {
 public:
  virtual ~Router() = default;

  // `routes` begin as the real machine's. Change any pairs with routes.set(); routes.topology() and
  // routes.dead() describe the fabric. Channels are assigned and checked afterwards.
  virtual void route(Routes& routes) const = 0;
};

struct Routing {
  std::shared_ptr<const Router> router;  // None: the real machine's tables.
  bool is_balanced = false;              // Each collective's traffic is spread over further paths.

  // For a slice that is connected. They have not been checked for deadlock yet.
  std::shared_ptr<const Routes> routes(const Topology& topology, const DeadLinks& dead) const;
};

// tpu, balanced, or the name of a file of routes. Throws BadInput.
Routing parse_routing(const std::string& text, const Topology& topology);

// What users should hear of a table: where it is not what they asked for.
std::vector<std::string> notices(const Routes& routes);

}  // namespace podemu
