#include "runtime/survey/survey.h"

#include <algorithm>

#include "base/errors.h"
#include "ici/cuts.h"
#include "ici/timing/bounds.h"
#include "ocs/faults/fault.h"
#include "ocs/faults/trigger.h"
#include "runtime/compile/executable.h"

namespace podemu {
namespace {

std::vector<Fault> link_faults(const Footprint& slice, const std::vector<std::string>& texts) {
  std::vector<Fault> faults;
  for (const std::string& text : texts) {
    const Triggered fault = parse_trigger(text);
    if (fault.trigger.kind != Trigger::Kind::FromStart)
      throw BadInput("fault '{}': topo has no time, so leave out the part from @", text);
    if (slice.links_through(faults.emplace_back(parse_fault(fault.target, slice)).part).empty())
      throw BadInput("fault '{}': topo shows links and switches; use `podemu predict`", text);
  }
  if (const auto cut = describe_cut(faults, slice)) throw JobFailure("{}; leave out a fault", *cut);
  return faults;
}

std::vector<int64_t> count_pairs_by_hops(const Routes& routes) {
  std::vector<int64_t> pairs(1);
  for (const ChipId from : routes.symmetry().representatives()) {
    for (ChipId to; to.value < routes.topology().chips(); ++to.value) {
      const size_t hops = routes.hops(from, to);
      if (hops >= pairs.size()) pairs.resize(hops + 1);
      if (from != to) pairs[hops] += routes.symmetry().class_size();
    }
  }
  return pairs;
}

}  // namespace

Survey::Survey(const Topology& slice, const Workload& traffic, const SurveyOptions& options)
    : cables(static_cast<int>(slice.cables().size())),
      route(options.route),
      traffic_summary(traffic.name + ", " + traffic.summary),
      price{.bytes = LinkBytes(slice)} {
  const Footprint footprint(std::make_shared<Topology>(slice));
  const std::vector<Fault> given = link_faults(footprint, options.faults);
  for (const Fault& fault : given) faults.push_back(to_string(fault, footprint));
  const LinkHealth health = link_health(given, footprint);
  const Executable program = compile(prepare(traffic.step, slice, options.speed, options.algorithm),
                                     slice, Precision::Default);
  tables = make_tables(slice, options.routing, health, options.speed, program.schedules);
  deadlock = tables.check();
  pairs_by_hops = count_pairs_by_hops(routes());

  const std::vector<double> capacities = health.capacities(slice, options.speed);
  for (const Cut& cut : halving_cuts(slice)) {
    if (bisection_cables > 0 && cut.capacity(capacities) >= bisection_bandwidth) continue;
    bisection_bandwidth = cut.capacity(capacities);
    bisection_cables = static_cast<int>(
        std::ranges::count_if(cut.links, [&](int link) { return capacities[link] > 0; }));
  }
  if (program.schedules.empty()) return;
  schedule = program.schedules.front();
  price = LinkModel(options.speed, health, *schedule, tables.carriage(0)).price();
  bound = physical_bounds(*schedule, slice, health, options.speed).tightest();
}

int64_t Survey::total_hops() const {
  int64_t total = 0;
  for (int64_t hops = 0; hops < std::ssize(pairs_by_hops); ++hops)
    total += hops * pairs_by_hops[hops];
  return total;
}

double Survey::mean_hops() const {
  const double chips = topology().chips();
  return chips > 1 ? static_cast<double>(total_hops()) / (chips * (chips - 1)) : 0;
}

}  // namespace podemu
