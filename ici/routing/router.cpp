#include "ici/routing/router.h"

#include "base/errors.h"
#include "base/text.h"
#include "ici/files/routes_file.h"
#include "ici/routing/route_cache.h"

namespace podemu {

std::shared_ptr<const Routes> Routing::routes(const Topology& topology,
                                              const DeadLinks& dead) const {
  std::shared_ptr<const Routes> standard = tpu_routes(topology, dead);
  if (!router) return standard;
  auto own = std::make_shared<Routes>(*standard);

  router->route(*own);
  return own;
}

Routing parse_routing(const std::string& text, const Topology& topology) {
  if (lowercase(text) == "tpu") return {};
  if (lowercase(text) == "balanced") return {.is_balanced = true};
  if (std::error_code unreadable; !std::filesystem::exists(text, unreadable))
    throw BadInput("--routing takes tpu, balanced or a file, and there is no file '{}'", text);
  return {read_routes(text, topology)};
}

std::vector<std::string> notices(const Routes& routes) {
  std::vector<std::string> lines;
  if (routes.topology().form() == Topology::Form::Irregular && routes.notes.general_pairs > 0) {
    lines.emplace_back(
        "this wiring is no mesh or torus, so it falls back to general routes: shortest paths");
  } else if (routes.notes.general_pairs > 0) {
    lines.push_back(fmt::format(
        "wild-first routing cannot avoid the dead links for {}{}, which fall back to general "
        "routes: "
        "shortest live paths",
        routes.notes.own_pairs > 0 ? "up to " : "", counted(routes.notes.general_pairs, "pair")));
  }
  if (routes.notes.replaced_pairs > 0) {
    lines.push_back(fmt::format("dead links break {} of your own; the real machine's take over",
                                counted(routes.notes.replaced_pairs, "route")));
  }
  return lines;
}

}  // namespace podemu
