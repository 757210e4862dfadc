#include "ici/files/wiring_file.h"

#include <fmt/ranges.h>

#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "ici/distances.h"
#include "ici/files/csv_file.h"
#include "ici/switches.h"

namespace podemu {
namespace {

CsvFormat format() { return {"wiring", {"chip", "port", "peer", "peer_port", "switch"}, 4}; }

Link parse_end(const Topology& slice, const std::string& chip, const std::string& port) {
  const std::optional<Port> number = parse_port(port);
  if (!number) throw BadInput("'{}' is not a port; use x+, x-, y+, y-, z+ or z-", excerpt(port));
  return Link::of(chip_in(chip, slice), *number);
}

void require_switchable(const Topology& slice, const Cable& cable) {
  const std::optional<Switch> near = switch_of(slice, cable.one_end);
  const std::optional<Switch> far = switch_of(slice, cable.other_end);
  if (near && near == far) return;
  const auto place = [](const std::optional<Switch>& optical) {
    return optical ? "on switch " + to_string(*optical) : "on no switch";
  };
  throw BadInput(
      "the switches cannot join {} ({}) to {} ({}); join two ports of one switch, or for a wiring "
      "that is not real hardware use the slice {}-torus",
      slice.describe(cable.one_end), place(near), slice.describe(cable.other_end), place(far),
      fmt::join(slice.extent(), "x"));
}

}  // namespace

Topology read_wiring(const std::filesystem::path& path, const Topology& slice, bool is_free_form) {
  std::vector<Cable> cables;
  std::map<Link, Link> far_ends;
  const auto add = [&](const Cable& cable) {
    for (const Link end : {cable.one_end, cable.other_end}) {
      const auto known = far_ends.find(end);
      if (known == far_ends.end()) continue;
      throw BadInput("the port {} of chip {} already has a cable, to chip {}; a port takes one",
                     port_in_file(end.port()), end.chip.value, known->second.chip.value);
    }
    far_ends.insert({{cable.one_end, cable.other_end}, {cable.other_end, cable.one_end}});
    cables.push_back(cable);
  };
  for (const Cable& cable : is_free_form ? std::vector<Cable>() : slice.cables()) {
    if (!switch_of(slice, cable.one_end)) add(cable);
  }
  CsvFile(path, format()).for_each_row([&](const CsvFile::Cells& row) {
    const Cable cable{parse_end(slice, row[0], row[1]), parse_end(slice, row[2], row[3])};
    const auto known = far_ends.find(cable.one_end);
    if (known != far_ends.end() && known->second == cable.other_end) return;
    if (cable.one_end.chip == cable.other_end.chip)
      throw BadInput("chip {} is joined to itself; remove the row", cable.one_end.chip.value);
    if (!is_free_form) require_switchable(slice, cable);
    add(cable);
  });

  Topology wired(fmt::format("{}-custom", fmt::join(slice.extent(), "x")), slice.extent(), cables,
                 !is_free_form);
  if (const std::optional<ChipId> lost = unreachable_chip(wired, {})) {
    throw BadInput("{} leaves slice {} in two parts: no route joins chips 0,0,0 and {}; add cables",
                   path.string(), slice.name(), wired.describe(*lost));
  }
  return wired.fingerprint() == slice.fingerprint() ? slice : wired;
}

void write_wiring(const std::filesystem::path& path, const Topology& topology) {
  CsvWriter file(path, format(), topology.name());
  for (const Cable& cable : topology.cables()) {
    const std::optional<Switch> optical = switch_of(topology, cable.one_end);
    file.row(fmt::format("{},{},{},{},{}", cable.one_end.chip.value,
                         port_in_file(cable.one_end.port()), cable.other_end.chip.value,
                         port_in_file(cable.other_end.port()), optical ? to_string(*optical) : ""));
  }
  file.finish();
}

std::string port_in_file(Port port) {
  const std::string name = port_name(port);
  return {name[1], name[0]};
}

}  // namespace podemu
