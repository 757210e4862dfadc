#include "ocs/faults/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace podemu {
namespace {

constexpr int kMissedHeartbeats = 3;
constexpr double kLeastRetries = 3;
constexpr double kUsualLoss = 1e-6;

void diagnose_chips(const Symptoms& symptoms, const Footprint& slice, const ControlSpeed& control,
                    std::vector<Finding>& findings) {
  for (ChipId id; id.value < std::ssize(symptoms.chips); ++id.value) {
    const Symptoms::OfChip& chip = symptoms.chips[id.value];
    const auto find = [&](Finding::Kind kind, Part::Kind of, const std::string& evidence) {
      const Part part = Part::around(slice.pod_chip(id), of);
      if (slice.chips_in(part).front() == id) findings.push_back({kind, part, evidence});
    };
    if (!chip.host_beats) {
      find(Finding::Kind::Silent, Part::Kind::Host,
           fmt::format("missed {} heartbeats", kMissedHeartbeats));
    } else if (!chip.answers) {
      find(Finding::Kind::Down, Part::Kind::Chip, "does not answer its host");
    } else if (!chip.advances) {
      find(Finding::Kind::Stuck, Part::Kind::Chip,
           "answers, but finished no op for " + to_string(control.progress_timeout));
    } else if (chip.busy_seconds * control.slow_below > symptoms.expected_busy_seconds) {
      find(Finding::Kind::SlowChip, Part::Kind::Chip,
           fmt::format("took {:.3g} times as long for its ops as it should",
                       chip.busy_seconds / symptoms.expected_busy_seconds));
    }
  }
}

void diagnose_links(const Symptoms& symptoms, const Footprint& slice, const Hardware& hardware,
                    std::vector<Finding>& findings) {
  for (int index = 0; index < std::ssize(symptoms.links); ++index) {
    const Symptoms::OfLink& link = symptoms.links[index];
    const auto find = [&](Finding::Kind kind, const std::string& evidence) {
      const Link which = Link::at(index);
      findings.push_back({kind, Part::cable(slice.pod_chip(which.chip), which.port()), evidence});
    };
    if (!link.has_signal) find(Finding::Kind::NoSignal, "lost its signal");
    const double usual_seconds = link.bytes / static_cast<double>(hardware.ici.payload.count);
    if (link.sending_seconds * hardware.control.slow_below > usual_seconds) {
      find(Finding::Kind::SlowLink,
           fmt::format("sent at {:.3g}% of its speed", 100 * usual_seconds / link.sending_seconds));
    }
    const double packets = link.bytes / static_cast<double>(hardware.ici.packet.count);
    if (link.retries >= kLeastRetries && link.retries > packets * kUsualLoss) {
      find(Finding::Kind::Lossy,
           fmt::format("needed {:.0f} retries for {:.0f} packets", link.retries, packets));
    }
  }
}

}  // namespace

Symptoms observe(std::span<const Fault> faults, const Footprint& slice, const Exercise& work,
                 const LinkSpeed& speed) {
  Symptoms symptoms{to_seconds(work.compute)};
  for (const double share : chip_speeds(faults, slice)) {
    symptoms.chips.push_back(
        {.advances = share > 0, .busy_seconds = share > 0 ? to_seconds(work.compute) / share : 0});
  }
  for (const Fault& fault : faults) {
    if (!fault.stops_chips() || fault.kind == Fault::Kind::StuckChip) continue;
    for (const ChipId chip : slice.chips_in(fault.part)) {
      symptoms.chips[chip.value].answers = false;
      symptoms.chips[chip.value].host_beats &= fault.kind == Fault::Kind::Chip;
    }
  }

  const LinkHealth health = link_health(faults, slice);
  symptoms.links.resize(slice.topology().link_slots());
  for (int index = 0; index < std::ssize(work.bytes.counts); ++index) {
    const auto impaired = health.impaired.find(Link::at(index));
    const Impairment state = impaired == health.impaired.end() ? Impairment{} : impaired->second;
    const auto bytes = static_cast<double>(work.bytes.counts[index]);
    const double packets = bytes / static_cast<double>(speed.packet.count);
    symptoms.links[index] = {true, bytes,
                             bytes / (static_cast<double>(speed.payload.count) * state.speed),
                             std::floor(packets * (1 / state.delivery - 1))};
  }
  for (const Link link : health.dead.links()) symptoms.links[link.index()] = {false};
  return symptoms;
}

std::vector<Finding> diagnose(const Symptoms& symptoms, const Footprint& slice,
                              const Hardware& hardware) {
  std::vector<Finding> findings;
  diagnose_chips(symptoms, slice, hardware.control, findings);
  diagnose_links(symptoms, slice, hardware, findings);
  return findings;
}

std::string_view Finding::sensor() const {
  constexpr std::array<std::string_view, 7> kSensors{
      "heartbeats",     "the host's health check", "progress counters", "progress counters",
      "the link layer", "link counters",           "link counters"};
  return kSensors[static_cast<size_t>(kind)];
}

Picoseconds Finding::delay(const Hardware& hardware) const {
  if (kind == Kind::Silent) return hardware.control.heartbeat * kMissedHeartbeats;
  if (kind == Kind::Down) return hardware.control.heartbeat;
  if (kind == Kind::Stuck) return hardware.control.progress_timeout;
  return kind == Kind::NoSignal ? hardware.ici.fault_detection : Picoseconds{};
}

bool Finding::points_to(const Fault& fault, const Footprint& slice) const {
  if (part.kind != Part::Kind::Cable) {
    return (kind == Kind::SlowChip ? fault.kind == Fault::Kind::SlowChip : fault.stops_chips()) &&
           (part.contains(fault.part) || fault.part.contains(part));
  }
  const bool fits =
      kind == Kind::NoSignal
          ? fault.kills_links()
          : fault.kind == (kind == Kind::Lossy ? Fault::Kind::LossyLink : Fault::Kind::SlowLink);
  return fits && std::ranges::binary_search(slice.links_through(fault.part),
                                            slice.links_through(part).at(0));
}

Exercise preflight_exercise(const Topology& topology) {
  Exercise work{kMillisecond * 100, LinkBytes(topology)};
  for (int index = 0; index < topology.link_slots(); ++index)
    work.bytes.counts[index] = topology.has(Link::at(index)) ? (kGiB * 4).count : 0;
  return work;
}

}  // namespace podemu
