#include "ocs/control/clearing.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace podemu {
namespace {

using Tenant = Floor::Tenant;

struct Cost {
  int64_t preempted_priority = std::numeric_limits<int64_t>::min();
  int displaced_chips = 0;
  int held_chips = 0;

  auto operator<=>(const Cost&) const = default;
};

// A clearing so far, and the floor as it would leave it.
struct Draft {
  Clearing clearing;
  Floor floor;
  Cost cost;
};

class Planner {
 public:
  Planner(const Ledger& ledger, const JobRecord& job, bool is_patient)
      : ledger_(ledger), job_(job), is_patient_(is_patient) {}

  // The draft with the cheapest further berth.
  std::optional<Draft> extend(const Draft& draft, int slot) const {
    std::optional<Draft> best;
    for (int cube = 0; cube < draft.floor.cubes(); ++cube) {
      if (std::ranges::count(draft.clearing.site.cubes, cube) > 0) continue;
      for (const int corner : job_.room.corners) {
        const Site berth{{cube}, corner};
        const std::vector<Tenant> tenants = tenants_of(draft.floor, berth);
        if (draft.floor.is_sick(job_.room, berth) ||
            !std::ranges::all_of(tenants, [&](const Tenant& it) { return may_yield(it); }))
          continue;
        Draft next{draft.clearing, draft.floor};
        next.clearing.site.cubes[slot] = cube;
        next.clearing.site.corner = corner;
        next.floor.add(berth, job_.room, Tenant::Kind::Slice, job_.id());
        if (!std::ranges::all_of(tenants, [&](const Tenant& it) { return evict(it, next); }))
          continue;
        if (tenants.empty()) return next;
        if (!best || next.cost < best->cost) best = std::move(next);
      }
    }
    return best;
  }

 private:
  std::vector<Tenant> tenants_of(const Floor& floor, const Site& berth) const {
    std::vector<Tenant> tenants = floor.tenants(berth.cubes[0]);
    std::erase_if(tenants, [&](const Tenant& tenant) {
      return (tenant.chips & job_.room.at(berth.corner)) == 0;
    });
    return tenants;
  }

  bool may_yield(const Tenant& tenant) const {
    const JobRecord& other = ledger_.job(tenant.job);
    const bool is_lower = other.priority() < job_.priority();
    if (tenant.kind == Tenant::Kind::Promise) return is_lower;
    if (is_patient_) return true;
    if (tenant.kind == Tenant::Kind::Standby) return is_lower || job_.facts.is_recovering();
    return other.is_going() ||
           (can_be_displaced(other) &&
            (is_lower || (other.room.shares_a_cube() && other.priority() == job_.priority())));
  }

  bool evict(const Tenant& tenant, Draft& draft) const {
    const JobRecord& other = ledger_.job(tenant.job);
    Clearing& clearing = draft.clearing;
    draft.cost.held_chips += std::popcount(tenant.chips);
    if (tenant.kind == Tenant::Kind::Promise) clearing.promises.insert(tenant.job);
    if (is_patient_ || tenant.kind == Tenant::Kind::Promise) return true;
    if (tenant.kind == Tenant::Kind::Standby) clearing.standbys.insert(tenant.job);
    if (tenant.kind == Tenant::Kind::Standby || other.is_going() ||
        clearing.preemptions.contains(tenant.job))
      return true;

    draft.cost.displaced_chips += other.journal.topology().chips();
    const std::optional<Site> elsewhere =
        other.room.shares_a_cube() ? draft.floor.complete({{Site::kVacant}}, other.room, tenant.job)
                                   : std::nullopt;
    if (elsewhere) {
      clearing.moves[tenant.job] = *elsewhere;
      // As the job's own, so that no later berth takes it back.
      draft.floor.add(*elsewhere, other.room, Tenant::Kind::Promise, job_.id());
      return true;
    }
    clearing.preemptions.insert(tenant.job);
    draft.cost.preempted_priority =
        std::max<int64_t>(draft.cost.preempted_priority, other.priority());
    return other.priority() < job_.priority();
  }

  const Ledger& ledger_;
  const JobRecord& job_;
  bool is_patient_;
};

}  // namespace

bool can_be_displaced(const JobRecord& job) {
  return job.needs_processes() && !job.facts.enrolment().is_series();
}

std::optional<Clearing> plan_clearing(const Ledger& ledger, Floor floor, const JobRecord& job,
                                      bool is_patient) {
  floor.remove(Tenant::Kind::Promise, job.id());
  const Planner planner(ledger, job, is_patient);
  Draft draft{{job.slice.site}, std::move(floor)};
  for (int slot = 0; slot < job.room.cubes; ++slot) {
    if (job.slice.site.cubes[slot] != Site::kVacant) continue;
    std::optional<Draft> next = planner.extend(draft, slot);
    if (!next) return std::nullopt;
    draft = std::move(*next);
  }
  return draft.clearing;
}

}  // namespace podemu
