#include "ocs/control/scheduler.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "base/errors.h"
#include "base/text.h"
#include "ocs/control/clearing.h"
#include "ocs/control/commission.h"

namespace podemu {
namespace {

constexpr int kMostOvertakings = 8;

std::string describe(const Site& site, const Room& room) {
  if (!room.shares_a_cube())
    return fmt::format("cube{} {}", site.cubes.size() > 1 ? "s" : "", fmt::join(site.cubes, ", "));
  return fmt::format("cube {} from chip {}", site.cubes[0], fmt::join(coord_of(site.corner), ","));
}

bool place_at(Ledger& ledger, int id, const Site& site, const std::set<int>& endured = {}) {
  JobRecord& job = ledger.amend_job(id);
  const std::optional<int> made =
      commission(ledger, job.slice, {job.journal.footprint().shared_topology(), site}, id, endured);
  if (!made) return false;
  job.promised = {};
  job.facts.set_is_recovering(false);
  job.facts.set_times_overtaken(0);
  ledger.record("place",
                fmt::format("placed on {}; {} made, preflight passed", describe(site, job.room),
                            counted(*made, "cross-connect")),
                id);
  return true;
}

// A job that was sent off its chips may take them again with the faults that it had there.
std::set<int> endurable_faults(const Ledger& ledger, const JobRecord& job) {
  std::set<int> ids;
  for (const int id : job.facts.fault_ids()) {
    const Fault* fault = id == 0 ? nullptr : ledger.faults()[id - 1].if_active();
    if (fault != nullptr && !fault->stops_chips() && !job.facts.is_recovering()) ids.insert(id);
  }
  return ids;
}

bool wants_standby(const JobRecord& job) {
  return job.is_placed() && !job.standby.site.is_complete() &&
         (job.recovery() == Recovery::Standby ||
          std::ranges::any_of(job.journal.entries(), [](const Entry& entry) {
            return entry.state == FaultState::Scheduled && entry.pins.recovery == Recovery::Standby;
          }));
}

int processes_of(const JobRecord& job) {
  return job.facts.is_submitted() ? job.facts.enrolment().processes() : 0;
}

class Pass {
 public:
  Pass(Ledger& ledger, int most_processes)
      : ledger_(ledger),
        floor_(ledger),
        most_processes_(most_processes),
        free_processes_(most_processes) {
    for (const int id : ledger.live_jobs()) {
      const JobRecord& job = ledger.job(id);
      if (job.needs_processes()) free_processes_ -= processes_of(job);
      (job.is_placed() ? placed_ : queue_).push_back(&job);
    }
    std::ranges::stable_sort(queue_, std::greater{}, [](const JobRecord* job) {
      return std::tuple(job->priority(), job->facts.is_recovering(), job->facts.has_begun());
    });
  }

  void run() {
    for (const JobRecord* job : placed_) {
      if (floor_.is_sick(job->room, job->standby.site)) drop_standby(job->id(), "it is sick");
    }
    for (const JobRecord* job : queue_) consider(*job);
    for (const JobRecord* job : placed_) {
      if (wants_standby(*job)) find_standby(*job);
    }
  }

 private:
  void consider(const JobRecord& job) {
    // What one job could not have, the next like it cannot have either.
    const Need need{job.room.block, std::ranges::count(job.slice.site.cubes, Site::kVacant),
                    job.priority(), job.facts.is_recovering()};
    if (job.facts.is_stopping() ||
        (job.promised.cubes.empty() && !job.facts.has_begun() && hopeless_.contains(need)))
      return;
    const int processes = job.facts.is_recovering() ? 0 : processes_of(job);
    if (processes > most_processes_) return;  // It was taken under a higher limit.
    if (processes > 0 && (is_short_of_processes_ || processes > free_processes_)) {
      if (!std::exchange(is_short_of_processes_, true)) free_processes_for(job);
      return;
    }
    if (place(job)) {
      free_processes_ -= processes;
      placed_.push_back(&job);
      if (first_blocked_ != nullptr) {
        v1::JobFacts& overtaken = ledger_.amend_job(first_blocked_->id()).facts;
        overtaken.set_times_overtaken(overtaken.times_overtaken() + 1);
        if (overtaken.times_overtaken() == kMostOvertakings) clear_for(*first_blocked_, true);
      }
    } else if (!clear_for(job, false)) {
      hopeless_.insert(need);
      // One for which the pod is too sick keeps nothing from the others.
      if (first_blocked_ != nullptr || !plan_clearing(ledger_, floor_, job, true)) return;
      first_blocked_ = &job;
      if (job.facts.times_overtaken() >= kMostOvertakings) clear_for(job, true);
    } else if (place(job)) {  // Only standbys and promises were in the way.
      free_processes_ -= processes;
    }
  }

  bool place(const JobRecord& job) {
    while (const std::optional<Site> site = floor_.complete(job.slice.site, job.room, job.id())) {
      const bool has_passed = place_at(ledger_, job.id(), *site);
      floor_ = Floor(ledger_);
      if (has_passed) return true;
      Site fresh = *site;
      std::erase_if(fresh.cubes,
                    [&](int cube) { return std::ranges::count(job.slice.site.cubes, cube) > 0; });
      if (!floor_.is_sick(job.room, fresh)) break;
    }
    const std::set<int> endured = endurable_faults(ledger_, job);
    const std::optional<Site> site =
        endured.empty() ? std::nullopt
                        : Floor(ledger_, endured).complete(job.slice.site, job.room, job.id());
    if (!site) return false;
    const bool has_passed = place_at(ledger_, job.id(), *site, endured);
    floor_ = Floor(ledger_);
    return has_passed;
  }

  bool clear_for(const JobRecord& job, bool is_patient) {
    const std::optional<Clearing> plan = plan_clearing(ledger_, floor_, job, is_patient);
    if (!plan && job.promised.cubes.empty()) return false;
    const Clearing clearing = plan.value_or(Clearing{});
    ledger_.touch_job(job.id()).promised = clearing.site;
    for (const int other : clearing.promises) ledger_.touch_job(other).promised = {};
    for (const int other : clearing.standbys) drop_standby(other, job.name() + " needs it");
    for (const int other : clearing.preemptions) preempt(other, job);
    for (const auto& [other, site] : clearing.moves) {
      ledger_.touch_job(other).promised = site;
      displace(ledger_, other, Entry::Kind::Move, "to make room for " + job.name());
    }
    floor_ = Floor(ledger_);
    return plan.has_value();
  }

  void preempt(int victim, const JobRecord& job) {
    displace(ledger_, victim, Entry::Kind::Preempt,
             fmt::format("for {}, of priority {}", job.name(), job.priority()));
  }

  // The host, not the pod, is full.
  void free_processes_for(const JobRecord& job) {
    std::vector<const JobRecord*> victims;
    int short_by = processes_of(job) - free_processes_;
    for (const int id : ledger_.live_jobs()) {
      const JobRecord& other = ledger_.job(id);
      if (can_be_displaced(other) && other.is_going()) {
        short_by -= processes_of(other);
      } else if (can_be_displaced(other) && other.priority() < job.priority() &&
                 processes_of(other) > 0) {
        victims.push_back(&other);
      }
    }
    std::ranges::sort(victims, {},
                      [](const JobRecord* it) { return std::pair(it->priority(), -it->id()); });
    size_t needed = 0;
    for (; needed < victims.size() && short_by > 0; ++needed)
      short_by -= processes_of(*victims[needed]);
    const bool has_chips = floor_.complete(job.slice.site, job.room, job.id()) ||
                           plan_clearing(ledger_, floor_, job, false);
    // A job that could not run anyway holds up nobody.
    is_short_of_processes_ = has_chips;
    for (size_t i = 0; has_chips && short_by <= 0 && i < needed; ++i)
      preempt(victims[i]->id(), job);
  }

  void drop_standby(int id, const std::string& reason) {
    ledger_.release(ledger_.amend_job(id).standby);
    floor_.remove(Floor::Tenant::Kind::Standby, id);
    ledger_.record("place", "gives up its standby, since " + reason, id);
  }

  void find_standby(const JobRecord& job) {
    while (const std::optional<Site> site = floor_.complete({{Site::kVacant}}, job.room, 0)) {
      const bool has_passed = commission(ledger_, ledger_.amend_job(job.id()).standby,
                                         job.standby_footprint(*site), job.id())
                                  .has_value();
      floor_ = Floor(ledger_);
      if (has_passed)
        return ledger_.record("place", "its standby is " + describe(*site, job.room), job.id());
      if (!floor_.is_sick(job.room, *site)) return;
    }
  }

  using Need = std::tuple<ChipMask, int64_t, int, bool>;

  Ledger& ledger_;
  Floor floor_;
  int most_processes_;
  int free_processes_;
  std::vector<const JobRecord*> queue_;
  std::vector<const JobRecord*> placed_;
  std::set<Need> hopeless_;
  const JobRecord* first_blocked_ = nullptr;
  bool is_short_of_processes_ = false;
};

}  // namespace

void schedule(Ledger& ledger, int most_processes) { Pass(ledger, most_processes).run(); }

bool vacate(Ledger& ledger, int id, const v1::JobUpdate::Vacate& request) {
  JobRecord& job = ledger.amend_job(id);
  Site rest = job.slice.site;
  for (const int slot : request.slots()) {
    if (slot < 0 || slot >= job.room.cubes)
      throw BadInput("job {} has no cube {}", job.name(), slot);
    rest.cubes[slot] = Site::kVacant;
  }
  const bool has_standby = request.wants_standby() && job.standby.site.is_complete() &&
                           std::ranges::count(rest.cubes, Site::kVacant) == 1;
  if (request.only_if_spare() && !has_standby && !Floor(ledger).complete(rest, job.room, id))
    return false;

  job.slice.site = rest;
  std::vector<CrossConnect> kept = cross_connects(job.footprint());
  ledger.board().reconnect(job.slice.connects, kept);
  job.slice.connects = std::move(kept);
  job.facts.set_is_recovering(!request.is_planned());
  job.facts.set_took_standby(false);
  if (request.is_planned()) job.facts.set_is_leaving(false);

  const Site standby = job.standby.site;
  if (has_standby || request.is_planned()) ledger.release(job.standby);
  if (!has_standby) return true;
  *std::ranges::find(rest.cubes, Site::kVacant) = standby.cubes[0];
  rest.corner = standby.corner;
  job.facts.set_took_standby(place_at(ledger, id, rest));
  return true;
}

void displace(Ledger& ledger, int id, Entry::Kind kind, const std::string& reason) {
  if (ledger.job(id).facts.is_leaving()) return;
  JobRecord& job = ledger.amend_job(id);
  ledger.record(std::string(name(kind)), "is told to give up its chips " + reason, id);
  job.facts.set_is_leaving(true);
  ledger.order(id, {.kind = kind, .onset = Trigger::now()});
}

}  // namespace podemu
