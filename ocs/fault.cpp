#include "ocs/fault.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ici/switches.h"

namespace podemu {
namespace {

using Fields = std::vector<std::string_view>;

std::string links_of(ChipId chip, const Topology& topology) {
  std::string links;
  for (Port port = 0; port < kLinksPerChip; ++port) {
    const Link link = Link::of(chip, port);
    if (topology.has(link)) links += (links.empty() ? "" : ", ") + fault_name(link, topology);
  }
  return links.empty() ? "it has none" : "it has " + links;
}

Fault on_cable(Fault::Kind kind, const Fields& fields, const Topology& topology) {
  const std::optional<Port> port = fields.size() >= 3 ? parse_port(fields[2]) : std::nullopt;
  if (!port || (kind == Fault::Kind::Link && fields.size() > 3))
    throw BadInput("a link is a chip and one of +x, -x, +y, -y, +z, -z, like link:1,0,0:+y");
  const Link link = Link::of(topology.parse_chip(fields[1]), *port);
  if (!topology.has(link)) {
    throw BadInput("in slice {}, chip {} has no {} link; {}", topology.name(),
                   topology.describe(link.chip), port_name(*port), links_of(link.chip, topology));
  }
  const Link back = topology.reverse(link);
  return {kind,
          fmt::format("{}:{}", fields[0], topology.describe(link)),
          {std::min(link, back), std::max(link, back)}};
}

void impair(Fault& fault, const Fields& fields) {
  // Below this share of its speed, a link is as good as dead.
  constexpr double kLeastShare = 1e-6;
  const double number = fields.size() == 4 ? parse_number(fields[3]).value_or(-1) : -1;
  if (fault.kind == Fault::Kind::SlowLink) {
    if (number < kLeastShare || number > 1) {
      throw BadInput(
          "end it with the share of speed left, from {} to 1, like {}:0.5; link: kills a link",
          kLeastShare, fault.name);
    }
    fault.impairment.speed = number;
  } else {
    if (number < 0 || number >= 1) {
      throw BadInput("end it with the share of packets lost, from 0 to below 1, like {}:1e-4",
                     fault.name);
    }
    fault.impairment.delivery = 1 - number;
  }
  fault.name += fmt::format(":{}", number);
}

Fault on_switch(const Fields& fields, const Topology& topology) {
  const std::optional<Switch> optical = fields.size() == 2 ? parse_switch(fields[1]) : std::nullopt;
  if (!optical) throw BadInput("a switch is an axis and a position from 0 to 15, like ocs:x5");
  Fault fault{Fault::Kind::Switch, "ocs:" + to_string(*optical), links_through(topology, *optical)};
  if (fault.links.empty()) {
    throw BadInput(
        "slice {} has no cable through that switch; only real slices of whole cubes, such as "
        "4x4x4, "
        "use the switches",
        topology.name());
  }
  return fault;
}

}  // namespace

Fault parse_fault(std::string_view text, const Topology& topology, bool is_repair) try {
  const Fields fields = split(text, ':');
  if (fields[0] == "ocs") return on_switch(fields, topology);
  if (fields[0] == "link") return on_cable(Fault::Kind::Link, fields, topology);
  if (fields[0] != "slow-link" && fields[0] != "lossy-link") {
    throw BadInput(
        "only links and switches can fail so far; write one like link:1,0,0:+y, ocs:x5, "
        "slow-link:1,0,0:+y:0.5 or lossy-link:1,0,0:+y:1e-4");
  }
  Fault fault = on_cable(fields[0] == "slow-link" ? Fault::Kind::SlowLink : Fault::Kind::LossyLink,
                         fields, topology);
  if (!is_repair || fields.size() > 3) impair(fault, fields);
  return fault;
} catch (const BadInput& error) {
  throw BadInput("fault '{}': {}", text, error.what());
}

std::string fault_name(Link link, const Topology& topology) {
  return "link:" + topology.describe(link);
}

}  // namespace podemu
