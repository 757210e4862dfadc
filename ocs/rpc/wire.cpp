#include "ocs/rpc/wire.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ici/slice.h"

namespace podemu {

bool is_more_than_progress(const v1::JobUpdate& update) {
  return update.entries_size() + update.events_size() > 0 ||
         update.request_case() != v1::JobUpdate::REQUEST_NOT_SET;
}

void require_job_name(const std::string& name) {
  constexpr size_t kLongest = 64;
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (name.size() <= kLongest && std::ranges::all_of(name, is_plain)) return;
  throw BadInput("a job's name is at most {} ASCII letters, digits and signs, without spaces",
                 kLongest);
}

v1::Topology to_wire(const Topology& topology) {
  v1::Topology wire;
  wire.set_name(topology.name());
  wire.mutable_extent()->Add(topology.extent().begin(), topology.extent().end());
  wire.set_is_real(topology.is_real());
  for (const Cable& cable : topology.cables()) {
    wire.add_cable_ends(cable.one_end.index());
    wire.add_cable_ends(cable.other_end.index());
  }
  return wire;
}

Topology from_wire(const v1::Topology& topology) {
  Coord extent{};
  int64_t chips = topology.extent_size() == kAxes ? 1 : 0;
  for (int axis = 0; chips > 0 && axis < kAxes; ++axis) {
    extent[axis] = std::clamp(topology.extent(axis), 0, kChipsInPod + 1);
    chips *= extent[axis];
  }
  if (chips < 1 || chips > kChipsInPod || excerpt(topology.name()) != topology.name())
    throw BadInput("a topology has a short name, and three sizes for 1 to {} chips", kChipsInPod);
  std::vector<bool> is_plugged(chips * kLinksPerChip);
  std::vector<Cable> cables;
  for (int i = 0; i < topology.cable_ends_size(); ++i) {
    const int end = topology.cable_ends(i);
    if (end < 0 || end >= std::ssize(is_plugged) || is_plugged[end] ||
        topology.cable_ends_size() % 2 != 0)
      throw BadInput("cables are pairs of ports, and each port of the slice takes at most one");
    is_plugged[end] = true;
    if (i % 2 == 1) cables.push_back({Link::at(topology.cable_ends(i - 1)), Link::at(end)});
  }
  return {topology.name(), extent, cables, topology.is_real()};
}

v1::Site to_wire(const Site& site) {
  v1::Site wire;
  wire.mutable_cubes()->Add(site.cubes.begin(), site.cubes.end());
  wire.set_corner(site.corner);
  return wire;
}

Site from_wire(const v1::Site& site) {
  return {{site.cubes().begin(), site.cubes().end()}, site.corner()};
}

v1::Entry to_wire(const Entry& entry) {
  v1::Entry wire;
  wire.set_id(entry.id);
  wire.set_kind(static_cast<int>(entry.kind));
  wire.set_target(entry.target);
  wire.set_onset(to_string(entry.onset) + to_string(entry.pins));
  if (entry.repair) wire.set_repair(to_string(*entry.repair));
  wire.set_state(static_cast<int>(entry.state));
  if (entry.topology) *wire.mutable_topology() = to_wire(*entry.topology);
  if (entry.physical) wire.set_physical(to_string(*entry.physical));
  if (entry.own) wire.set_own(to_string(*entry.own));
  wire.set_is_foreign(entry.is_foreign);
  wire.set_is_found(entry.is_found);
  return wire;
}

Entry from_wire(const v1::Entry& entry) {
  if (entry.kind() < 0 || entry.kind() > static_cast<int>(Entry::Kind::Stop) || entry.state() < 0 ||
      entry.state() > static_cast<int>(FaultState::Cancelled))
    throw BadInput("entry {} has no such kind or state", entry.id());
  const Triggered onset = parse_trigger(entry.onset());
  Entry read{.id = entry.id(),
             .kind = static_cast<Entry::Kind>(entry.kind()),
             .target = entry.target(),
             .onset = onset.trigger,
             .pins = onset.pins,
             .state = static_cast<FaultState>(entry.state()),
             .is_foreign = entry.is_foreign(),
             .is_found = entry.is_found()};
  if (entry.has_repair()) read.repair = parse_trigger(entry.repair()).trigger;
  if (entry.has_topology()) read.topology = std::make_shared<Topology>(from_wire(entry.topology()));
  if (!entry.physical().empty()) read.physical = parse_physical_fault(entry.physical());
  if (!entry.own().empty()) read.own = parse_physical_fault(entry.own());
  return read;
}

WireSettings to_wire(const std::vector<Setting>& settings) {
  WireSettings wire;
  for (const Setting& setting : settings) {
    v1::Setting& added = *wire.Add();
    added.set_key(setting.key);
    added.set_value(setting.value);
  }
  return wire;
}

std::vector<Setting> from_wire(const WireSettings& settings) {
  std::vector<Setting> read;
  read.reserve(settings.size());
  for (const v1::Setting& setting : settings) read.push_back({setting.key(), setting.value()});
  return read;
}

}  // namespace podemu
