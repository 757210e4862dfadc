#include "ocs/fault_book.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ici/distances.h"

namespace podemu {

std::string_view name(FaultState state) {
  constexpr std::array<std::string_view, 4> kNames{"scheduled", "active", "healed", "cancelled"};
  return kNames[static_cast<size_t>(state)];
}

int FaultBook::fail(std::string_view text) {
  const Triggered fault = parse_trigger(text);
  records_.push_back({static_cast<int>(records_.size()) + 1, parse_fault(fault.target, *topology_),
                      fault.trigger});
  return records_.back().id;
}

int FaultBook::heal(std::string_view text) {
  const Triggered repair = parse_trigger(text);
  const int id = find_unhealed(repair.target);
  records_[id - 1].repair = repair.trigger;
  return id;
}

void FaultBook::obey(const Order& order) {
  if (order.kind == Order::Kind::Fail) fail(order.fault);
  if (order.kind != Order::Kind::Heal) return;
  // The controller names the fault by number. An earlier repair may have overtaken its order.
  const auto id = parse_count(parse_trigger(order.fault).target);
  if (id && !record(static_cast<int>(*id)).is_over()) heal(order.fault);
}

int FaultBook::find_unhealed(std::string_view target) const {
  if (const auto id = parse_count(target)) {
    if (*id < 1 || *id > std::ssize(records_)) {
      throw BadInput("there is no fault {}; the job has {}", *id,
                     counted(std::ssize(records_), "fault"));
    }
    const FaultRecord& fault = records_[*id - 1];
    if (fault.is_over()) throw BadInput("fault {} is {} already", *id, name(fault.state));
    return fault.id;
  }
  const Fault named = parse_fault(target, *topology_, true);
  for (const FaultState state : {FaultState::Active, FaultState::Scheduled}) {
    std::vector<int> ids;
    for (const FaultRecord& fault : records_) {
      if (fault.state == state && fault.fault.is_like(named)) ids.push_back(fault.id);
    }
    if (ids.size() == 1) return ids[0];
    if (ids.size() > 1)
      throw BadInput("{} has the faults {}; heal one by its number", target,
                     fmt::join(ids, " and "));
  }
  throw BadInput("{} has no fault left to heal", target);
}

std::vector<FaultChange> FaultBook::pending() const {
  std::vector<FaultChange> changes;
  for (const FaultRecord& fault : records_) {
    const bool scheduled = fault.state == FaultState::Scheduled;
    if (scheduled) changes.push_back({fault.id, FaultState::Active, fault.onset});
    if (fault.repair && (scheduled || fault.state == FaultState::Active)) {
      changes.push_back(
          {fault.id, scheduled ? FaultState::Cancelled : FaultState::Healed, *fault.repair});
    }
  }
  return changes;
}

std::optional<FaultChange> FaultBook::due(const Moment& now) const {
  for (FaultChange& change : pending()) {
    if (!change.trigger.is_due(now)) continue;
    // An order may come after the point that it names has passed.
    if (change.trigger.kind != Trigger::Kind::FromStart || now.step > 0) {
      change.trigger = Trigger::at_step(now.step);
    }
    return change;
  }
  return std::nullopt;
}

std::optional<FaultChange> FaultBook::next_timed() const {
  std::optional<FaultChange> next;
  for (const FaultChange& change : pending()) {
    if (change.trigger.kind != Trigger::Kind::Time) continue;
    if (!next || change.trigger.moment.time < next->trigger.moment.time) next = change;
  }
  return next;
}

std::optional<int64_t> FaultBook::next_step() const {
  std::optional<int64_t> next;
  for (const FaultChange& change : pending()) {
    if (change.trigger.kind == Trigger::Kind::Time) continue;
    next = std::min(next.value_or(change.trigger.moment.step), change.trigger.moment.step);
  }
  return next;
}

void FaultBook::apply(const FaultChange& change) {
  FaultRecord& fault = records_.at(change.id - 1);
  fault.state = change.state;
  if (change.state == FaultState::Active) {
    fault.onset = change.trigger;
  } else {
    fault.repair = change.trigger;
  }
  if (change.state != FaultState::Cancelled) ++epoch_;
}

LinkHealth FaultBook::health() const {
  LinkHealth health;
  std::vector<Link> dead;
  for (const FaultRecord& record : records_) {
    if (record.state != FaultState::Active) continue;
    for (const Link link : record.fault.links) {
      if (record.fault.kills()) {
        dead.push_back(link);
      } else {
        health.impaired[link].speed *= record.fault.impairment.speed;
        health.impaired[link].delivery *= record.fault.impairment.delivery;
      }
    }
  }
  health.dead = {*topology_, dead};
  return health;
}

std::vector<std::string> FaultBook::replay_flags() const {
  std::vector<std::string> flags;
  int id = 0;
  for (const FaultRecord& fault : records_) {
    if (fault.state != FaultState::Active && fault.state != FaultState::Healed) continue;
    ++id;
    flags.insert(flags.end(), {"--fault", fault.fault.name + to_string(fault.onset)});
    if (fault.state == FaultState::Healed && fault.repair) {
      flags.insert(flags.end(), {"--heal", std::to_string(id) + to_string(*fault.repair)});
    }
  }
  return flags;
}

std::optional<std::string> FaultBook::describe_cut() const {
  const std::optional<ChipId> lost = unreachable_chip(*topology_, health().dead);
  if (!lost) return std::nullopt;
  std::vector<std::string> names;
  for (const FaultRecord& record : records_) {
    if (record.state == FaultState::Active && record.fault.kills())
      names.push_back(record.fault.name);
  }
  return fmt::format("with {} down, slice {} is cut in two: no route joins chips 0,0,0 and {}",
                     fmt::join(names, " and "), topology_->name(), topology_->describe(*lost));
}

}  // namespace podemu
