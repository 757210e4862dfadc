#include "ocs/faults/fault.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ici/distances.h"

namespace podemu {

bool Fault::stops_chips() const {
  return kind == Kind::Chip || kind == Kind::Host || kind == Kind::Cube || kind == Kind::StuckChip;
}

bool Fault::only_slows() const {
  return kind == Kind::SlowLink || kind == Kind::LossyLink || kind == Kind::SlowChip;
}

std::vector<Part> Fault::spoils() const {
  if (kind != Kind::Miswire) return part.is_in_cube() ? std::vector{part} : std::vector<Part>();
  return {SwitchPort{part.optical, ports[0]}.fibre(), SwitchPort{part.optical, ports[1]}.fibre()};
}

std::optional<Fault> Fault::moved(const Footprint& from, const Footprint& to) const {
  const std::optional<Part> there = from.counterpart(part, to);
  if (!there || kind == Kind::Miswire) return std::nullopt;
  return Fault{kind, *there, share};
}

bool is_alike(const Fault& one, const Fault& other) {
  return one.kind == other.kind && one.part.contains(other.part) &&
         std::ranges::is_permutation(one.ports, other.ports);
}

bool is_alike(const Fault& one, const Fault& other, const Footprint& slice) {
  if (one.kind != other.kind) return false;
  return one.part.kind == Part::Kind::Cable
             ? slice.links_through(one.part) == slice.links_through(other.part)
             : one.part == other.part;
}

LinkHealth link_health(std::span<const Fault> faults, const Footprint& slice) {
  LinkHealth health;
  std::vector<Link> dead;
  for (const Fault& fault : faults) {
    for (const Link link : slice.links_through(fault.part)) {
      if (fault.kills_links()) dead.push_back(link);
      if (fault.kind == Fault::Kind::SlowLink) health.impaired[link].speed *= fault.share;
      if (fault.kind == Fault::Kind::LossyLink) health.impaired[link].delivery *= 1 - fault.share;
    }
  }
  health.dead = {slice.topology(), dead};
  return health;
}

std::vector<double> chip_speeds(std::span<const Fault> faults, const Footprint& slice) {
  std::vector<double> speeds(slice.topology().chips(), 1);
  for (const Fault& fault : faults) {
    if (!fault.stops_chips() && fault.kind != Fault::Kind::SlowChip) continue;
    for (const ChipId chip : slice.chips_in(fault.part))
      speeds[chip.value] *= fault.stops_chips() ? 0 : fault.share;
  }
  return speeds;
}

std::optional<std::string> describe_cut(std::span<const Fault> faults, const Footprint& slice) {
  if (std::ranges::none_of(faults, &Fault::kills_links)) return std::nullopt;
  const Topology& topology = slice.topology();
  const std::optional<ChipId> lost = unreachable_chip(topology, link_health(faults, slice).dead);
  if (!lost) return std::nullopt;
  std::vector<std::string> names;
  for (const Fault& fault : faults) {
    if (fault.kills_links()) names.push_back(to_string(fault, slice));
  }
  return fmt::format("with {} down, slice {} is cut in two: no route joins chips 0,0,0 and {}",
                     fmt::join(names, " and "), topology.name(), topology.describe(*lost));
}

}  // namespace podemu
