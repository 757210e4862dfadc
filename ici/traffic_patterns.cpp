#include "ici/traffic_patterns.h"

namespace podemu {
namespace {

std::optional<ChipId> target_in(std::string_view pattern, const Topology& topology, ChipId chip) {
  const Coord& extent = topology.extent();
  Coord at = topology.coord(chip);
  if (pattern == "hotspot") return ChipId{0};
  if (pattern == "complement") return ChipId{topology.chips() - 1 - chip.value};
  if (pattern == "transpose") return ChipId{at[2] + extent[2] * (at[1] + extent[1] * at[0])};
  if (pattern != "tornado") return std::nullopt;
  for (int axis = 0; axis < kAxes; ++axis)
    at[axis] = (at[axis] + (extent[axis] - 1) / 2) % extent[axis];
  return topology.chip_at(at);
}

}  // namespace

bool is_traffic_pattern(std::string_view name) {
  return traffic_pattern(name, Topology::mesh("", {1, 1, 1}), 1).has_value();
}

std::optional<std::vector<Shipment>> traffic_pattern(std::string_view name,
                                                     const Topology& topology, int64_t count) {
  std::vector<Shipment> shipments;
  for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
    const std::optional<ChipId> target = target_in(name, topology, chip);
    if (!target) return std::nullopt;
    shipments.push_back({chip, *target, count});
  }
  return shipments;
}

}  // namespace podemu
