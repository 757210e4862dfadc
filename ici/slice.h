#pragma once

#include <filesystem>
#include <string_view>

#include "ici/topology.h"

namespace podemu {

inline constexpr int kChipsInPod = 4096;
inline constexpr std::string_view kDefaultSlice = "2x2x2";

// Reads 2x2x4 (a mesh inside a cube), 4x4x8 (a torus of whole cubes), 4x4x8-twisted, v4-256, or
// 3x5x2-torus (a torus of any shape, which is not real hardware). Throws BadInput.
Topology parse_slice(std::string_view text);

// The same chips, with the cables of a wiring file. Unless `text` ends in -torus, they must be
// cables that the switches can make.
Topology parse_slice(std::string_view text, const std::filesystem::path& wiring);

}  // namespace podemu
