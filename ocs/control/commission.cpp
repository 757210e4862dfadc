#include "ocs/control/commission.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "ici/slice.h"
#include "ocs/faults/health.h"

namespace podemu {
namespace {

using Verdicts = std::map<int, std::string>;  // By the id of a fault: what gave it away.

// `is_tested` says which parts matter. A fault elsewhere is one that the job already lives with.
Verdicts preflight(const Ledger& ledger, const Footprint& slice, auto is_tested) {
  const Hardware hardware;
  const std::vector<Finding> findings = diagnose(
      observe(ledger.active_faults(), slice, preflight_exercise(slice.topology()), hardware.ici),
      slice, hardware);
  Verdicts verdicts;
  for (const PodFault& record : ledger.faults()) {
    const Fault* fault = record.if_active();
    if (fault == nullptr || !fault->part.is_in_cube() || !is_tested(fault->part)) continue;
    for (const Finding& finding : findings) {
      if (finding.points_to(*fault, slice))
        verdicts.emplace(record.id, to_string(finding.part) + " " + finding.evidence);
    }
  }
  return verdicts;
}

Verdicts trace_miswires(const Ledger& ledger, const Discovery& discovery) {
  Verdicts verdicts;
  for (const PodFault& record : ledger.faults()) {
    const Fault* fault = record.if_active();
    if (fault == nullptr || fault->kind != Fault::Kind::Miswire) continue;
    const std::vector<Part> fibres = fault->spoils();
    for (const Discovery::Surprise& surprise : discovery.surprises) {
      if (std::ranges::find_first_of(fibres, surprise.fibres) != fibres.end())
        verdicts.emplace(record.id, "miswired: " + surprise.description);
    }
  }
  check(!verdicts.empty(), "only a miswire surprises discovery");
  return verdicts;
}

void make_known(Ledger& ledger, const Verdicts& verdicts, int job) {
  for (const auto& [id, evidence] : verdicts) {
    if (std::exchange(ledger.amend_fault(id).is_known, true)) continue;
    ledger.record("preflight", fmt::format("{}; it is kept out (fault {})", evidence, id), job);
  }
}

}  // namespace

std::optional<int> commission(Ledger& ledger, Holding& holding, const Footprint& slice, int job,
                              const std::set<int>& endured) {
  std::vector<CrossConnect> wanted = cross_connects(slice);
  const int made = ledger.board().reconnect(holding.connects, wanted);
  const Discovery discovery(ledger.board(), slice);
  const auto is_new = [&](const Part& part) {
    return std::ranges::count(holding.site.cubes, part.chip.cube) == 0;
  };
  Verdicts verdicts = discovery.surprises.empty() ? preflight(ledger, slice, is_new)
                                                  : trace_miswires(ledger, discovery);
  for (const int id : endured) verdicts.erase(id);
  if (!verdicts.empty()) {
    ledger.board().reconnect(wanted, holding.connects);
    make_known(ledger, verdicts, job);
    return std::nullopt;
  }
  const Topology& asked = slice.topology();
  check(Topology(asked.name(), asked.extent(), discovery.cables, asked.is_real()).fingerprint() ==
            asked.fingerprint(),
        "the links that the cross-connects give are the job's");
  holding = {slice.site(), std::move(wanted)};
  return made;
}

std::vector<Fault> inspect(Ledger& ledger, const Part& part) {
  const Footprint cube(std::make_shared<Topology>(parse_slice("4x4x4")), {{part.chip.cube}});
  const Verdicts verdicts = preflight(ledger, cube, [&](const Part& faulty) {
    return part.contains(faulty) || faulty.contains(part);
  });
  make_known(ledger, verdicts, 0);
  std::vector<Fault> faults;
  for (const auto& verdict : verdicts)
    faults.push_back(*ledger.faults()[verdict.first - 1].if_active());
  return faults;
}

}  // namespace podemu
