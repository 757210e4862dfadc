#include "ocs/control/floor.h"

#include <algorithm>
#include <bit>

namespace podemu {

Floor::Floor(const Ledger& ledger, const std::set<int>& endured)
    : sick_(ledger.cubes()), tenants_(ledger.cubes()) {
  const auto spoil = [&](const Part& part) {
    if (part.chip.cube < cubes()) sick_[part.chip.cube] |= part.chips();
  };
  std::ranges::for_each(ledger.drained(), spoil);
  for (const PodFault& record : ledger.faults()) {
    const Fault* fault = record.if_active();
    if (fault != nullptr && record.is_known && !endured.contains(record.id))
      std::ranges::for_each(fault->spoils(), spoil);
  }
  for (const int id : ledger.live_jobs()) {
    const JobRecord& job = ledger.job(id);
    add(job.slice.site, job.room, Tenant::Kind::Slice, id);
    add(job.standby.site, job.room, Tenant::Kind::Standby, id);
    add(job.promised, job.room, Tenant::Kind::Promise, id);
  }
}

bool Floor::is_sick(const Room& room, const Site& site) const {
  return std::ranges::any_of(site.cubes, [&](int cube) {
    return cube != Site::kVacant && (sick_[cube] & room.at(site.corner)) != 0;
  });
}

void Floor::add(const Site& site, const Room& room, Tenant::Kind kind, int job) {
  for (const int cube : site.cubes) {
    if (cube != Site::kVacant) tenants_[cube].push_back({kind, job, room.at(site.corner)});
  }
}

void Floor::remove(Tenant::Kind kind, int job) {
  for (std::vector<Tenant>& tenants : tenants_)
    std::erase_if(tenants, [&](const Tenant& it) { return it.kind == kind && it.job == job; });
}

std::optional<Site> Floor::complete(Site site, const Room& room, int job) const {
  std::vector<ChipMask> closed = sick_;
  for (int cube = 0; cube < cubes(); ++cube) {
    for (const Tenant& tenant : tenants_[cube]) {
      if (tenant.kind != Tenant::Kind::Promise || tenant.job != job) closed[cube] |= tenant.chips;
    }
  }
  for (int& slot : site.cubes) {
    if (slot != Site::kVacant) continue;
    for (int cube = 0; cube < cubes(); ++cube) {
      if (slot != Site::kVacant && std::popcount(closed[cube]) <= std::popcount(closed[slot]))
        continue;
      const auto corner = std::ranges::find_if(
          room.corners, [&](int place) { return (closed[cube] & room.at(place)) == 0; });
      if (corner == room.corners.end()) continue;
      slot = cube;
      site.corner = *corner;
    }
    if (slot == Site::kVacant) return std::nullopt;
    closed[slot] |= room.at(site.corner);
  }
  return site;
}

}  // namespace podemu
