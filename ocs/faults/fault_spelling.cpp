#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ocs/faults/fault.h"

namespace podemu {
namespace {

struct Spelling {
  std::string_view word;
  Part::Kind part;
  size_t fields;  // Of the part, in a slice's own coordinates.
};

// In the order of Fault::Kind.
constexpr std::array<Spelling, 10> kSpellings{{{"link", Part::Kind::Cable, 2},
                                               {"ocs", Part::Kind::Switch, 1},
                                               {"chip", Part::Kind::Chip, 1},
                                               {"host", Part::Kind::Host, 1},
                                               {"cube", Part::Kind::Cube, 1},
                                               {"slow-link", Part::Kind::Cable, 2},
                                               {"lossy-link", Part::Kind::Cable, 2},
                                               {"slow-chip", Part::Kind::Chip, 1},
                                               {"stuck-chip", Part::Kind::Chip, 1},
                                               {"miswire", Part::Kind::Switch, 1}}};

using Fields = std::vector<std::string_view>;

const Spelling& spelling_of(const Fault& fault) {
  return kSpellings[static_cast<size_t>(fault.kind)];
}

// Takes the share off the end, if there is one beyond the word and the part.
std::optional<std::string_view> take_share(const Fault& fault, Fields& fields, size_t of_part) {
  if (!fault.only_slows() || fields.size() <= of_part + 1) return std::nullopt;
  const std::string_view share = fields.back();
  fields.pop_back();
  return share;
}

double parse_share(const Fault& fault, std::optional<std::string_view> text, bool is_repair) {
  // Below this share of its speed, a part is as good as dead.
  constexpr double kLeastShare = 1e-6;
  if (!fault.only_slows() || (is_repair && !text)) return 0;
  const double share = parse_number(text.value_or("")).value_or(-1);
  if (fault.kind == Fault::Kind::LossyLink) {
    if (share >= 0 && share < 1) return share;
    throw BadInput("end it with the share of packets lost, from 0 to below 1, like :1e-4");
  }
  if (share >= kLeastShare && share <= 1) return share;
  throw BadInput("end it with the share of speed left, from {0} to 1, like :0.5; {1}: kills a {1}",
                 kLeastShare, name(fault.part.kind));
}

std::string links_of(ChipId chip, const Topology& topology) {
  std::string links;
  for (Port port = 0; port < kLinksPerChip; ++port) {
    const Link link = Link::of(chip, port);
    if (topology.has(link)) links += (links.empty() ? "" : ", ") + fault_name(link, topology);
  }
  return links.empty() ? "it has none" : "it has " + links;
}

Part parse_cable(const Fields& fields, const Footprint& slice) {
  const Topology& topology = slice.topology();
  const std::optional<Port> port = fields.size() == 3 ? parse_port(fields[2]) : std::nullopt;
  if (!port)
    throw BadInput("a link is a chip and one of +x, -x, +y, -y, +z, -z, like link:1,0,0:+y");
  const ChipId chip = topology.parse_chip(fields[1]);
  if (!topology.has(Link::of(chip, *port))) {
    throw BadInput("in slice {}, chip {} has no {} link; {}", topology.name(),
                   topology.describe(chip), port_name(*port), links_of(chip, topology));
  }
  return Part::cable(slice.pod_chip(chip), *port);
}

Part parse_own_part(Part::Kind kind, const Fields& fields, const Footprint& slice) {
  if (kind == Part::Kind::Cable) return parse_cable(fields, slice);
  const std::string rest = fmt::format("{}", fmt::join(fields.begin() + 1, fields.end(), ":"));
  if (kind == Part::Kind::Chip) return {kind, slice.pod_chip(slice.topology().parse_chip(rest))};
  if (kind == Part::Kind::Switch) {
    const Part part = parse_address(kind, rest, 0);
    if (!slice.links_through(part).empty()) return part;
    throw BadInput(
        "slice {} has no cable through that switch; only real slices of whole cubes, such as "
        "4x4x4, use the switches",
        slice.topology().name());
  }
  const std::vector<Part> parts = slice.parts(kind);
  const int64_t number = parse_count(rest).value_or(std::ssize(parts));
  if (number < std::ssize(parts)) return parts[number];
  throw BadInput("slice {} has {}, numbered from 0, and no {} '{}'", slice.topology().name(),
                 counted(std::ssize(parts), name(kind)), name(kind), rest);
}

Fault parse_miswire(const Fields& fields, int cubes) {
  const auto port = [&](size_t field) {
    const int64_t number = fields.size() == 4 ? parse_count(fields[field]).value_or(-1) : -1;
    if (number >= 0 && number < SwitchPort::kOnASwitch) return static_cast<int>(number);
    throw BadInput("name a switch and two of its ports, from 0 to {}, like pod/miswire:x5:6:14",
                   SwitchPort::kOnASwitch - 1);
  };
  const std::array<int, 2> ports{port(2), port(3)};
  if (ports[0] == ports[1] || std::ranges::min(ports) >= 2 * cubes)
    throw BadInput("that moves no fibre; cube n has the ports 2n and 2n + 1");
  return {Fault::Kind::Miswire, parse_address(Part::Kind::Switch, fields[1], cubes), 0, ports};
}

std::string spell(const Fault& fault, const std::string& part) {
  const std::string text = fmt::format("{}:{}", spelling_of(fault).word, part);
  if (fault.kind == Fault::Kind::Miswire)
    return fmt::format("{}:{}", text, fmt::join(fault.ports, ":"));
  return fault.only_slows() ? fmt::format("{}:{}", text, fault.share) : text;
}

std::string own_address(const Part& part, const Footprint& slice) {
  if (part.kind == Part::Kind::Switch) return address(part);
  if (part.kind == Part::Kind::Host || part.kind == Part::Kind::Cube) {
    const std::vector<Part> parts = slice.parts(part.kind);
    return std::to_string(std::ranges::find(parts, part) - parts.begin());
  }
  const ChipId chip = slice.chips_in(part).at(0);
  return part.kind == Part::Kind::Chip ? slice.topology().describe(chip)
                                       : slice.topology().describe(Link::of(chip, part.port));
}

}  // namespace

Part::Kind part_kind(Fault::Kind kind) { return spelling_of({kind}).part; }

Fault::Kind parse_fault_kind(std::string_view word) {
  const auto* found = std::ranges::find(kSpellings, word, &Spelling::word);
  if (found == kSpellings.end()) {
    throw BadInput(
        "write one like link:1,0,0:+y, ocs:x5, chip:1,0,0, host:1, cube:0, slow-link:1,0,0:+y:0.5, "
        "lossy-link:1,0,0:+y:1e-4, slow-chip:1,0,0:0.5, stuck-chip:1,0,0 or pod/cube:41");
  }
  return static_cast<Fault::Kind>(found - kSpellings.begin());
}

bool is_physical(std::string_view spelling) { return spelling.starts_with(kPhysical); }

Fault parse_fault(std::string_view text, const Footprint& slice, bool is_repair) try {
  Fields fields = split(text, ':');
  Fault fault{parse_fault_kind(fields[0])};
  if (fault.kind == Fault::Kind::Miswire)
    throw BadInput("fibres belong to the pod; write one like pod/miswire:x5:6:14");
  const auto share = take_share(fault, fields, spelling_of(fault).fields);
  fault.part = parse_own_part(spelling_of(fault).part, fields, slice);
  fault.share = parse_share(fault, share, is_repair);
  return fault;
} catch (const BadInput& error) {
  throw BadInput("fault '{}': {}", text, error.what());
}

Fault parse_physical_fault(std::string_view text, int cubes, bool is_repair) try {
  if (!is_physical(text)) throw BadInput("name a part of the pod, like pod/cube:41");
  Fields fields = split(text.substr(kPhysical.size()), ':');
  Fault fault{parse_fault_kind(fields[0])};
  if (fault.kind == Fault::Kind::Miswire) return parse_miswire(fields, cubes);
  const auto share = take_share(fault, fields, spelling_of(fault).fields + 1);
  fault.part =
      parse_address(spelling_of(fault).part,
                    fmt::format("{}", fmt::join(fields.begin() + 1, fields.end(), ":")), cubes);
  fault.share = parse_share(fault, share, is_repair);
  return fault;
} catch (const BadInput& error) {
  throw BadInput("fault '{}': {}", text, error.what());
}

std::string to_string(const Fault& fault, const Footprint& slice) {
  return spell(fault, own_address(fault.part, slice));
}

std::string to_string(const Fault& fault) {
  return std::string(kPhysical) + spell(fault, address(fault.part));
}

std::string describe(const Part& part, const Footprint& slice) {
  return fmt::format("{}:{}", name(part.kind), own_address(part, slice));
}

std::string fault_name(Link link, const Topology& topology) {
  return "link:" + topology.describe(link);
}

}  // namespace podemu
