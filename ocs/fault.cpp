#include "ocs/fault.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr size_t kLongestFault = 200;

ChipId parse_chip(std::string_view text, std::string_view fault, const Topology& topology) {
  const auto fields = split(text, ',');
  Coord coord{};
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const auto value = fields.size() == kAxes ? parse_count(fields[axis]) : std::nullopt;
    if (!value) throw BadInput("fault '{}': write the chip as X,Y,Z, like link:1,0,0:+y", fault);
    coord[axis] = static_cast<int>(std::min<int64_t>(*value, topology.extent()[axis]));
  }
  if (!topology.contains(coord)) {
    throw BadInput("fault '{}': slice {} has no chip {}; its chips run from 0,0,0 to {}", fault,
                   topology.name(), text, topology.describe(ChipId{topology.chips() - 1}));
  }
  return topology.chip_at(coord);
}

std::string links_of(ChipId chip, const Topology& topology) {
  std::string links;
  for (int port = 0; port < kLinksPerChip; ++port) {
    const Link link = Link::at(chip.value * kLinksPerChip + port);
    if (topology.has(link)) links += (links.empty() ? "" : ", ") + fault_name(link, topology);
  }
  return links.empty() ? "it has none" : "it has " + links;
}

}  // namespace

bool Trigger::is_due(const Moment& now) const {
  return kind == Kind::Time ? moment.time <= now.time : moment.step <= now.step;
}

std::string to_string(const Trigger& trigger) {
  if (trigger.kind == Trigger::Kind::Step) return fmt::format("@step={}", trigger.moment.step);
  return trigger.kind == Trigger::Kind::Time ? "@t=" + to_exact_string(trigger.moment.time) : "";
}

Triggered parse_trigger(std::string_view text) {
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  if (text.size() > kLongestFault || !std::ranges::all_of(text, is_ascii)) {
    throw BadInput("a fault is at most {} ASCII characters, like link:1,0,0:+y@step=3",
                   kLongestFault);
  }
  const std::string lower = lowercase(text);
  const auto parts = split(lower, '@');
  const std::string target(parts[0]);
  if (parts.size() == 1) return {target, {}};

  const auto setting = split(parts[1], '=');
  if (parts.size() == 2 && setting.size() == 2) {
    if (setting[0] == "t")
      return {target, {Trigger::Kind::Time, {.time = parse_duration(setting[1])}}};
    const auto step = parse_count(setting[1]);
    if (setting[0] == "step" && step) return {target, Trigger::at_step(*step)};
  }
  throw BadInput("fault '{}': say when with one of @step=3 or @t=2.5ms", text);
}

Link parse_link_fault(std::string_view target, const Topology& topology) {
  const auto fields = split(target, ':');
  if (fields[0] != "link") {
    throw BadInput("fault '{}': only links can fail so far; write one like link:1,0,0:+y", target);
  }
  const std::string_view way = fields.size() == 3 ? fields[2] : "";
  if (way.size() != 2 || (way[0] != '+' && way[0] != '-') || way[1] < 'x' || way[1] > 'z') {
    throw BadInput(
        "fault '{}': a link is a chip and one of +x, -x, +y, -y, +z, -z, like link:1,0,0:+y",
        target);
  }
  const Link link{parse_chip(fields[1], target, topology), static_cast<int8_t>(way[1] - 'x'),
                  static_cast<int8_t>(way[0] == '+' ? 1 : -1)};
  if (!topology.has(link)) {
    throw BadInput("fault '{}': in slice {}, chip {} has no {} link; {}", target, topology.name(),
                   topology.describe(link.chip), way, links_of(link.chip, topology));
  }
  return link;
}

std::string fault_name(Link link, const Topology& topology) {
  return "link:" + topology.describe(link);
}

}  // namespace podemu
