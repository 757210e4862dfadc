#include "ocs/pod/switchboard.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "ici/distances.h"

namespace podemu {
namespace {

constexpr int kPorts = kSwitches * SwitchPort::kOnASwitch;
constexpr int16_t kDark = -1;

std::vector<int16_t> mirrors_of(const std::vector<CrossConnect>& connects) {
  std::vector<int16_t> mirrors(kPorts, kDark);
  for (const auto& [one, other] : connects) {
    mirrors[one.index()] = other.number;
    mirrors[other.index()] = one.number;
  }
  return mirrors;
}

std::optional<Part> far_end(const Switchboard& board, const Footprint& slice, Link link) {
  const Topology& topology = slice.topology();
  const PodChip chip = slice.pod_chip(link.chip);
  if (!topology.is_real()) {
    if (!topology.has(link)) return std::nullopt;
    return Part::cable(slice.pod_chip(topology.peer(link)), topology.reverse(link).port());
  }
  if (const auto port = SwitchPort::of(chip, link.port())) return board.far_fibre(*port);
  Coord next = coord_of(chip.place);
  next[link.axis] += link.sign;
  const PodChip neighbour{chip.cube, place_at(next)};
  // Copper to another job's chip stays switched off.
  if (!slice.chip_on(neighbour)) return std::nullopt;
  return Part::cable(neighbour, link.port() ^ 1);
}

}  // namespace

std::vector<CrossConnect> cross_connects(const Footprint& slice) {
  const Topology& topology = slice.topology();
  std::vector<CrossConnect> connects;
  if (!topology.is_real()) return connects;
  for (const auto& [near, far] : topology.cables()) {
    const PodChip near_chip = slice.pod_chip(near.chip);
    const PodChip far_chip = slice.pod_chip(far.chip);
    if (near_chip.cube == Site::kVacant || far_chip.cube == Site::kVacant) continue;
    const auto one = SwitchPort::of(near_chip, near.port());
    const auto other = SwitchPort::of(far_chip, far.port());
    if (one && other && one->optical == other->optical && cubes_in(topology) > 0) {
      connects.push_back({*one, *other});
    } else if (one || other || !topology.is_straight(near)) {
      throw BadInput("a pod cannot join {} to {}; join two ports of one switch",
                     topology.describe(near), topology.describe(far));
    }
  }
  return connects;
}

void require_wirable(const Topology& topology) {
  const Footprint slice(std::make_shared<Topology>(topology));
  const bool has_a_shape =
      !topology.is_real() || cubes_in(topology) > 0 || Room(topology).shares_a_cube();
  if (has_a_shape && !unreachable_chip(topology, {})) {
    Switchboard board;
    board.reconnect({}, cross_connects(slice));
    if (Discovery(board, slice).surprises.empty()) return;
  }
  throw BadInput("a pod cannot make slice {}: it must be in one part, and keep its cubes' copper",
                 topology.name());
}

int mirrors_to_move(const std::vector<CrossConnect>& present,
                    const std::vector<CrossConnect>& wanted) {
  const std::vector<int16_t> mirrors = mirrors_of(present);
  return static_cast<int>(std::ranges::count_if(wanted, [&](const CrossConnect& connect) {
    return mirrors[connect.one.index()] != connect.other.number;
  }));
}

Switchboard::Switchboard() : mirrors_(kPorts, kDark), fibres_(kPorts) {
  for (int index = 0; index < kPorts; ++index) fibres_[index] = index % SwitchPort::kOnASwitch;
  sockets_ = fibres_;
}

int Switchboard::reconnect(const std::vector<CrossConnect>& present,
                           const std::vector<CrossConnect>& wanted) {
  const std::vector<int16_t> target = mirrors_of(wanted);
  for (const auto& [one, other] : present) {
    if (target[one.index()] != other.number)
      mirrors_[one.index()] = mirrors_[other.index()] = kDark;
  }
  int made = 0;
  for (const auto& [one, other] : wanted) {
    if (mirrors_[one.index()] == other.number) continue;
    check(!joined_to(one) && !joined_to(other), "a switch's port serves one slice");
    mirrors_[one.index()] = other.number;
    mirrors_[other.index()] = one.number;
    ++made;
  }
  return made;
}

std::optional<SwitchPort> Switchboard::joined_to(SwitchPort port) const {
  if (mirrors_[port.index()] == kDark) return std::nullopt;
  return SwitchPort{port.optical, mirrors_[port.index()]};
}

void Switchboard::swap_fibres(Switch optical, std::array<int, 2> ports) {
  const auto at = [&](int number) { return SwitchPort{optical, number}.index(); };
  std::swap(fibres_[at(ports[0])], fibres_[at(ports[1])]);
  for (const int port : ports) sockets_[at(fibres_[at(port)])] = port;
}

std::optional<Part> Switchboard::far_fibre(SwitchPort port) const {
  const std::optional<SwitchPort> exit = joined_to({port.optical, sockets_[port.index()]});
  if (!exit) return std::nullopt;
  return SwitchPort{port.optical, fibres_[exit->index()]}.fibre();
}

Discovery::Discovery(const Switchboard& board, const Footprint& slice) {
  const Topology& topology = slice.topology();
  const auto describe = [](const std::optional<Part>& end) {
    return end && end->chip.cube < kCubesInPod ? to_string(*end) : "nothing";
  };
  std::vector<bool> seen(topology.chips());
  seen[0] = true;
  std::vector<ChipId> order{{0}};
  for (size_t next = 0; next < order.size(); ++next) {
    for (Port port = 0; port < kLinksPerChip; ++port) {
      const Link link = Link::of(order[next], port);
      const std::optional<Part> found = far_end(board, slice, link);
      std::optional<Part> planned;
      if (topology.has(link))
        planned = Part::cable(slice.pod_chip(topology.peer(link)), topology.reverse(link).port());
      if (found != planned) {
        const Part fibre = Part::cable(slice.pod_chip(link.chip), port);
        surprises.push_back({{fibre, planned.value_or(fibre)},
                             fmt::format("{} leads to {}, not to {}", to_string(fibre),
                                         describe(found), describe(planned))});
      }
      const std::optional<ChipId> peer = found ? slice.chip_on(found->chip) : std::nullopt;
      if (!found || !peer) continue;
      if (link < Link::of(*peer, found->port))
        cables.push_back({link, Link::of(*peer, found->port)});
      if (!seen[peer->value]) order.push_back(*peer);
      seen[peer->value] = true;
    }
  }
}

}  // namespace podemu
