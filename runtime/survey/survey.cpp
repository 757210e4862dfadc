#include "runtime/survey/survey.h"

#include <algorithm>

#include "base/errors.h"
#include "ici/cuts.h"
#include "ici/timing/bounds.h"
#include "ocs/fault_book.h"
#include "runtime/compile/executable.h"

namespace podemu {
namespace {

FaultBook with_all_active(const Topology& topology, const std::vector<std::string>& faults) {
  FaultBook book(topology);
  for (const std::string& fault : faults) {
    if (book.record(book.fail(fault)).onset.kind != Trigger::Kind::FromStart)
      throw BadInput("fault '{}': topo has no time, so leave out the part from @", fault);
  }
  while (const std::optional<FaultChange> change = book.due({})) book.apply(*change);
  if (const auto cut = book.describe_cut()) throw JobFailure("{}; leave out a fault", *cut);
  return book;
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
  const FaultBook book = with_all_active(slice, options.faults);
  for (const FaultRecord& record : book.records()) faults.push_back(record.fault.name);
  const LinkHealth health = book.health();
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
