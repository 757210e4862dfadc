#include "ocs/faults/journal.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/errors.h"
#include "base/text.h"
#include "ici/slice.h"

namespace podemu {
namespace {

constexpr std::array<std::string_view, 7> kKinds{"fault",   "rewire", "move", "preempt",
                                                 "restart", "hold",   "stop"};
constexpr size_t kMostEntries = 10'000;

bool names_the_same(const Entry& entry, std::string_view target, const Footprint& slice) {
  if (is_physical(target)) {
    const Fault named = parse_physical_fault(target, kCubesInPod, true);
    if (entry.physical) return is_alike(*entry.physical, named);
    return is_physical(entry.target) && is_alike(parse_physical_fault(entry.target), named);
  }
  if (entry.target == target) return true;
  try {
    return is_alike(entry.own ? *entry.own : parse_fault(entry.target, slice),
                    parse_fault(target, slice, true), slice);
  } catch (const BadInput&) {
    return false;  // One of them is for another shape of the slice.
  }
}

}  // namespace

std::string_view name(FaultState state) {
  constexpr std::array<std::string_view, 4> kNames{"scheduled", "active", "healed", "cancelled"};
  return kNames[static_cast<size_t>(state)];
}

std::string_view name(Entry::Kind kind) { return kKinds[static_cast<size_t>(kind)]; }

Journal::Journal(Topology topology)
    : own_(std::make_shared<Topology>(std::move(topology))), site_(own_.site()) {}

int Journal::add(Entry entry) {
  entry.id = static_cast<int>(entries_.size()) + 1;
  entries_.push_back(std::move(entry));
  return amend(entries_.back().id).id;
}

void Journal::adopt(Entry order) {
  if (order.id > std::ssize(entries_)) return entries_.push_back(std::move(order));
  if (!entry(order.id).is_over()) entries_[order.id - 1].repair = order.repair;
}

Entry& Journal::amend(int id) {
  Entry& entry = entries_.at(id - 1);
  amended_.insert(id);
  return entry;
}

// A fault may be meant for a shape that the slice has yet to take.
std::string Journal::canonical(const std::string& target) const {
  if (is_physical(target)) return to_string(parse_physical_fault(target));
  try {
    return to_string(parse_fault(target, own_), own_);
  } catch (const BadInput&) {
    for (const Entry& entry : entries_) {
      if (!entry.topology || entry.state != FaultState::Scheduled) continue;
      try {
        const Footprint later(entry.topology);
        return to_string(parse_fault(target, later), later);
      } catch (const BadInput&) {
        continue;
      }
    }
    throw;
  }
}

int Journal::fail(std::string_view text) {
  if (entries_.size() >= kMostEntries)
    throw BadInput("a job takes at most {} faults; start another to go on", kMostEntries);
  const Triggered fault = parse_trigger(text);
  return add({.target = canonical(fault.target), .onset = fault.trigger, .pins = fault.pins});
}

int Journal::heal(std::string_view text) {
  const Triggered repair = parse_trigger(text);
  if (!to_string(repair.pins).empty()) throw BadInput("'{}': a repair takes only a trigger", text);
  int id = 0;
  if (const auto number = parse_count(repair.target)) {
    int64_t faults = 0;
    for (const Entry& entry : entries_) {
      if (entry.is_fault() && ++faults == *number) id = entry.id;
    }
    if (id == 0)
      throw BadInput("there is no fault {}; the job has {}", *number, counted(faults, "fault"));
    if (entry(id).is_over())
      throw BadInput("fault {} is {} already", *number, name(entry(id).state));
  } else {
    id = find_unhealed(repair.target);
  }
  amend(id).repair = repair.trigger;
  return id;
}

int Journal::find_unhealed(std::string_view target) const {
  for (const FaultState state : {FaultState::Active, FaultState::Scheduled}) {
    std::vector<int> ids;
    for (const Entry& entry : entries_) {
      if (entry.is_fault() && entry.state == state && names_the_same(entry, target, own_))
        ids.push_back(entry.id);
    }
    if (ids.size() == 1) return ids[0];
    if (ids.size() > 1) {
      throw BadInput("{} has {} of that kind; heal one by its number", target,
                     counted(std::ssize(ids), "fault"));
    }
  }
  if (!is_physical(target)) parse_fault(target, own_, true);
  throw BadInput("{} has no fault left to heal", target);
}

int Journal::plan(std::string_view event) {
  const Triggered order = parse_trigger(event);
  const auto kind =
      static_cast<Entry::Kind>(std::ranges::find(kKinds, order.target) - kKinds.begin());
  if (kind < Entry::Kind::Move || kind > Entry::Kind::Stop ||
      order.trigger.kind == Trigger::Kind::FromStart) {
    throw BadInput(
        "'{}' is not an event; write move, preempt, restart or stop, and @step=3 or @t=2s", event);
  }
  return add({.kind = kind, .onset = order.trigger, .pins = order.pins});
}

int Journal::rewire(std::string target, Topology topology, const Triggered& when) {
  const Topology& present = own_.topology();
  if (topology.chips() != present.chips() || topology.is_real() != present.is_real() ||
      Room(topology).shares_a_cube()) {
    throw BadInput(
        "slice {} cannot be rewired to {}: the switches give the same whole cubes another shape, "
        "as from 4x4x16 to 4x8x8. For other chips, resume the job from a checkpoint",
        present.name(), topology.name());
  }
  if (when.trigger.kind == Trigger::Kind::FromStart)
    throw BadInput("say when to rewire, like {}@step=5", target);
  return add({.kind = Entry::Kind::Rewire,
              .target = std::move(target),
              .onset = when.trigger,
              .pins = when.pins,
              .topology = std::make_shared<Topology>(std::move(topology))});
}

void Journal::take_shape(const std::shared_ptr<const Topology>& topology) {
  own_ = Footprint(topology);
  ++epoch_;
}

void Journal::leave(const std::set<int>& slots) {
  for (const Entry& entry : entries_) {
    if (entry.own && entry.own->part.is_in_cube() && slots.contains(entry.own->part.chip.cube))
      amend(entry.id).own.reset();
  }
  ++epoch_;
}

std::vector<Change> Journal::pending(Scope scope) const {
  std::vector<Change> changes;
  for (const Entry& entry : entries_) {
    if (entry.is_over() || (scope != Scope::All && entry.is_fault() == (scope == Scope::Events)))
      continue;
    const bool scheduled = entry.state == FaultState::Scheduled;
    if (scheduled && scope != Scope::Repairs)
      changes.push_back({entry.id, FaultState::Active, entry.onset});
    if (entry.repair && !(scheduled && scope == Scope::Repairs)) {
      changes.push_back(
          {entry.id, scheduled ? FaultState::Cancelled : FaultState::Healed, *entry.repair});
    }
  }
  return changes;
}

std::optional<Change> Journal::due(const Moment& now, Scope scope) const {
  for (const Change& change : pending(scope)) {
    if (change.trigger.is_due(now)) return change;
  }
  return std::nullopt;
}

std::optional<Change> Journal::next_timed(Scope scope) const {
  std::optional<Change> next;
  for (const Change& change : pending(scope)) {
    if (change.trigger.kind != Trigger::Kind::Time) continue;
    if (!next || change.trigger.moment.time < next->trigger.moment.time) next = change;
  }
  return next;
}

void Journal::reschedule(const Change& change, Picoseconds time) {
  Entry& entry = amend(change.id);
  (change.state == FaultState::Active ? entry.onset : entry.repair.emplace()) =
      Trigger::at_time(time);
}

bool Journal::bind(Entry& entry) const try {
  const Footprint real(own_.shared_topology(), site_);
  if (is_physical(entry.target)) {
    const Fault fault = parse_physical_fault(entry.target);
    entry.physical = fault;
    entry.own = fault.moved(real, own_);
  } else {
    const Fault fault = parse_fault(entry.target, own_);
    entry.physical = fault.moved(own_, real);
    entry.own = fault;
  }
  entry.is_foreign = !entry.own;
  if (entry.own) entry.target = to_string(*entry.own, own_);
  return true;
} catch (const BadInput&) {
  return false;
}

void Journal::apply(const Change& change) {
  Entry& entry = amend(change.id);
  entry.state = change.state;
  if (change.state != FaultState::Active) {
    entry.repair = change.trigger;
  } else if (entry.is_fault() && !bind(entry)) {
    entry.state = FaultState::Cancelled;
  } else {
    entry.onset = change.trigger;
  }
  if (entry.own) ++epoch_;
}

std::vector<Fault> Journal::afflictions() const {
  std::vector<Fault> faults;
  for (const Entry& entry : entries_) {
    if (entry.state == FaultState::Active && entry.own) faults.push_back(*entry.own);
  }
  return faults;
}

int Journal::number_of(int id) const {
  return static_cast<int>(std::ranges::count_if(
      std::span(entries_).first(id),
      [](const Entry& entry) { return entry.is_fault() && !entry.is_foreign; }));
}

std::vector<Setting> Journal::history() const {
  std::vector<Setting> flags;
  int faults = 0;
  for (const Entry& entry : entries_) {
    if (!entry.has_fired() || entry.is_foreign || entry.kind >= Entry::Kind::Hold) continue;
    const std::string when = to_string(entry.onset) + to_string(entry.pins);
    if (entry.is_fault()) {
      flags.push_back({"fault", entry.target + when});
      ++faults;
      if (entry.state == FaultState::Healed && entry.repair)
        flags.push_back({"heal", std::to_string(faults) + to_string(*entry.repair)});
    } else if (entry.kind == Entry::Kind::Rewire) {
      flags.push_back({"rewire", entry.target + when});
    } else {
      flags.push_back({"event", std::string(name(entry.kind)) + when});
    }
  }
  return flags;
}

RewireSpelling::RewireSpelling(std::string_view text) {
  // A file's name may hold an @ too.
  size_t end = text.size();
  for (const std::string_view key : {"@step", "@t=", "@t ", "@now"})
    end = std::min(end, lowercase(text).rfind(key));
  const std::string_view target = text.substr(0, end);
  const size_t equals = target.find('=');
  slice = trim(target.substr(0, equals));
  if (equals != std::string_view::npos) file = trim(target.substr(equals + 1));
  when = parse_trigger(text.substr(end));
}

std::string to_string(const RewireSpelling& spelling) {
  return spelling.target() + to_string(spelling.when.trigger) + to_string(spelling.when.pins);
}

Topology RewireSpelling::topology() const {
  return file.empty() ? parse_slice(slice) : parse_slice(slice, file);
}

}  // namespace podemu
