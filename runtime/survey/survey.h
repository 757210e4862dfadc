#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ici/fabric.h"
#include "ici/timing/link_model.h"
#include "runtime/job/workload.h"

namespace podemu {

struct SurveyOptions {
  std::vector<std::string> faults;  // Without triggers.
  Routing routing;
  LinkSpeed speed;
  Algorithm algorithm = Algorithm::Auto;
  std::optional<ChipPair> route;  // To show.
};

// What `podemu topo` tells of a fabric, and of one collective's traffic on it.
struct Survey {
  // Throws BadInput, or JobFailure if the faults cut the slice.
  Survey(const Topology& slice, const Workload& traffic, const SurveyOptions& options);

  const Routes& routes() const { return *tables.routes; }
  const Topology& topology() const { return routes().topology(); }

  // Of the routes, over ordered pairs of distinct chips.
  int diameter() const { return static_cast<int>(pairs_by_hops.size()) - 1; }
  int64_t total_hops() const;
  double mean_hops() const;

  std::vector<std::string> faults;
  Tables tables;
  DependencyGraph::Verdict deadlock;
  std::vector<int64_t> pairs_by_hops;
  int cables = 0;
  int bisection_cables = 0;        // Live ones, in the narrowest cut that was found.
  double bisection_bandwidth = 0;  // Bytes a second, each way.
  std::optional<ChipPair> route;

  std::string traffic_summary;
  std::shared_ptr<const Schedule> schedule;  // Null if nothing travels.
  LinkModel::Price price;
  Picoseconds bound;
};

std::string to_text(const Survey& survey);
std::string to_json(const Survey& survey);

}  // namespace podemu
