#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ici/collectives/collective.h"

namespace podemu {

inline constexpr std::string_view kTrafficPatterns = "tornado, transpose, complement or hotspot";

bool is_traffic_pattern(std::string_view name);

// The usual hard cases for a network, in each of which every chip sends `count` to one other.
std::optional<std::vector<Shipment>> traffic_pattern(std::string_view name,
                                                     const Topology& topology, int64_t count);

}  // namespace podemu
