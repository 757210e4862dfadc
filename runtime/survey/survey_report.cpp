#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "ici/switches.h"
#include "runtime/report/json_counts.h"
#include "runtime/report/report.h"
#include "runtime/survey/survey.h"

namespace podemu {
namespace {

std::string_view form_name(const Topology& topology) {
  if (topology.is_torus()) return topology.is_twisted() ? "twisted torus" : "torus";
  return topology.form() == Topology::Form::Mesh ? "mesh" : "irregular";
}

std::string order_text(const Routes& routes) {
  std::string order;
  for (const int axis : routes.order()) {
    if (routes.topology().extent()[axis] > 1) order += "xyz"[axis];
  }
  return order.empty() ? "none" : order;
}

struct Hop {
  Link link;
  int channel;
};

std::vector<Hop> hops_of(const Routes& routes, ChipPair pair) {
  Path path;
  routes.find(pair.from, pair.to, path);
  const Channels channels =
      channels_of(routes, ChannelRule(routes.topology(), routes.order()), pair.from, pair.to);
  std::vector<Hop> hops;
  follow(routes.topology(), pair.from, path, [&](ChipId chip, Port port) {
    hops.push_back({Link::of(chip, port), channels[hops.size()]});
  });
  return hops;
}

struct AxisLoad {
  int links = 0;
  double least = 0;
  double mean = 0;
  double most = 0;
};

// Of live links.
AxisLoad load_along(const Survey& survey, int axis) {
  AxisLoad load;
  for (int index = 0; index < survey.topology().link_slots(); ++index) {
    const Link link = Link::at(index);
    if (link.axis != axis || !survey.topology().has(link) || survey.routes().dead().contains(link))
      continue;
    const auto bytes = static_cast<double>(survey.price.bytes.counts[index]);
    load = {load.links + 1, load.links == 0 ? bytes : std::min(load.least, bytes),
            load.mean + bytes, std::max(load.most, bytes)};
  }
  load.mean /= std::max(1, load.links);
  return load;
}

void add_route(const Survey& survey, ChipPair pair, Rows& rows) {
  const Topology& topology = survey.topology();
  const std::vector<Hop> hops = hops_of(survey.routes(), pair);
  rows.add("route", fmt::format("{} to {}, {}", topology.describe(pair.from),
                                topology.describe(pair.to), counted(std::ssize(hops), "hop")));
  for (const Hop& hop : hops) {
    const auto optical = switch_of(topology, hop.link);
    rows.add("", fmt::format("{} to {} on channel {}{}", topology.describe(hop.link),
                             topology.describe(topology.peer(hop.link)), hop.channel,
                             optical ? ", through ocs:" + to_string(*optical) : ""));
  }
}

void add_traffic(const Survey& survey, Rows& rows) {
  rows.add("traffic", survey.traffic_summary);
  for (int axis = 0; axis < kAxes; ++axis) {
    const AxisLoad load = load_along(survey, axis);
    const auto size = [](double bytes) { return to_string(Bytes{static_cast<int64_t>(bytes)}); };
    if (load.links == 0) continue;
    rows.add(fmt::format("{} links", "xyz"[axis]),
             fmt::format("{} to {} each, {} on average", size(load.least), size(load.most),
                         size(load.mean)));
  }
  rows.add("busiest link", describe_busiest_link(survey.price.bytes, survey.topology()));
  rows.add("link time", fmt::format("{} and {} of latency; no schedule could take under {}",
                                    to_string(survey.price.draining),
                                    to_string(survey.price.latency), to_string(survey.bound)));
}

}  // namespace

std::string to_text(const Survey& survey) {
  const Topology& topology = survey.topology();
  Rows rows{describe_slice(topology) + "\n"};
  rows.add("shape",
           fmt::format("{}{}, {}", form_name(topology),
                       cubes_in(topology) > 0 ? " of " + counted(cubes_in(topology), "cube") : "",
                       counted(survey.cables, "cable")));
  if (!survey.faults.empty()) {
    rows.add("faults",
             fmt::format("{}; {} down", fmt::join(survey.faults, " "),
                         counted(std::ssize(survey.routes().dead().links()) / 2, "cable")));
  }
  rows.add("diameter", counted(survey.diameter(), "hop"));
  rows.add("mean hops",
           fmt::format("{:.4g}, or {:.7g} from a chip to all others", survey.mean_hops(),
                       static_cast<double>(survey.total_hops()) / topology.chips()));
  rows.add("bisection",
           fmt::format("{}, {:.5g} GB/s each way", counted(survey.bisection_cables, "cable"),
                       survey.bisection_bandwidth / 1e9));
  rows.add("routes",
           fmt::format("order {}, {}, {}", order_text(survey.routes()),
                       counted(survey.deadlock.channels, "virtual channel"),
                       survey.deadlock.is_deadlock_free() ? "free of deadlock" : "CAN DEADLOCK"));
  if (!survey.deadlock.is_deadlock_free())
    rows.add("cycle", fmt::format("{}", fmt::join(survey.deadlock.cycle, " ")));
  if (const RoutingNotes& notes = survey.routes().notes; notes.least_load > 0) {
    rows.add("optimality",
             fmt::format("all-to-all puts {} pairs on the busiest link, and no table under {}",
                         notes.busiest_load, notes.least_load));
  }
  for (const std::string& notice : notices(survey.routes())) rows.add("note", notice);
  if (survey.route) add_route(survey, *survey.route, rows);
  add_traffic(survey, rows);
  return rows.text;
}

std::string to_json(const Survey& survey) {
  const Topology& topology = survey.topology();
  Json json;
  json["slice"] = topology.name();
  json["chips"] = topology.chips();
  json["shape"] = topology.extent();
  json["form"] = form_name(topology);
  json["real_hardware"] = topology.is_real();
  json["cubes"] = cubes_in(topology);
  json["cables"] = survey.cables;
  json["faults"] = survey.faults;
  json["dead_cables"] = survey.routes().dead().links().size() / 2;
  json["diameter"] = survey.diameter();
  json["mean_hops"] = survey.mean_hops();
  json["pairs_by_hops"] = survey.pairs_by_hops;
  json["bisection_cables"] = survey.bisection_cables;
  json["bisection_bytes_per_second"] = survey.bisection_bandwidth;
  json["dimension_order"] = order_text(survey.routes());
  json["virtual_channels"] = survey.deadlock.channels;
  json["deadlock_free"] = survey.deadlock.is_deadlock_free();
  json["deadlock_cycle"] = survey.deadlock.cycle;
  const RoutingNotes& notes = survey.routes().notes;
  json["general_route_pairs"] = notes.general_pairs;
  if (notes.least_load > 0) {
    json["busiest_link_pairs"] = notes.busiest_load;
    json["busiest_link_pairs_bound"] = notes.least_load;
  }
  json["notices"] = notices(survey.routes());
  if (survey.route) {
    Json& route = json["route"] = Json::array();
    for (const Hop& hop : hops_of(survey.routes(), *survey.route)) {
      route.push_back({{"link", topology.describe(hop.link)},
                       {"to", topology.describe(topology.peer(hop.link))},
                       {"channel", hop.channel}});
    }
  }
  json["traffic"] = survey.traffic_summary;
  add_link_bytes(survey.price.bytes, topology, json);
  json["link_seconds"] = to_seconds(survey.price.draining);
  json["latency_seconds"] = to_seconds(survey.price.latency);
  json["bound_seconds"] = to_seconds(survey.bound);
  return json.dump(2) + "\n";
}

}  // namespace podemu
