#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ici/switches.h"

// The physical parts of a pod, and their addresses.

namespace podemu {

inline constexpr int kCubesInPod = 64;
inline constexpr int kChipsInCube = kCubeSide * kCubeSide * kCubeSide;
inline constexpr int kHostsInCube = 16;
inline constexpr int kSwitches = kAxes * kSwitchesPerAxis;

// Some chips of one cube, a bit for each place.
using ChipMask = uint64_t;
inline constexpr ChipMask kWholeCube = ~ChipMask{0};

constexpr int place_at(const Coord& at) { return at[0] + kCubeSide * (at[1] + kCubeSide * at[2]); }
constexpr Coord coord_of(int place) {
  return {place % kCubeSide, place / kCubeSide % kCubeSide, place / kCubeSide / kCubeSide};
}

struct PodChip {
  int cube = 0;
  int place = 0;

  auto operator<=>(const PodChip&) const = default;
};

struct Part {
  // A cable is named by a port that it is plugged into: copper by either end, a fibre by its chip.
  enum class Kind : uint8_t { Cable, Chip, Host, Cube, Switch };

  Kind kind = Kind::Cube;
  PodChip chip;  // The first of a host or cube.
  Port port = 0;
  Switch optical;

  static Part cable(PodChip chip, Port port) { return {Kind::Cable, chip, port}; }
  // The chip, host or cube that `chip` belongs to. A host is a block of 2x2x1.
  static Part around(PodChip chip, Kind kind);
  static Part of(Switch optical) { return {.kind = Kind::Switch, .optical = optical}; }

  bool is_in_cube() const { return kind != Kind::Switch; }
  ChipMask chips() const;
  // Whether the other is this part, or within it. A chip's cables count as within it.
  bool contains(const Part& other) const;

  bool operator==(const Part&) const = default;
};

std::string_view name(Part::Kind kind);  // link, chip, host, cube or ocs

// 41:1,2,3:+x, 41:1,2,3, 41:7, 41 or x5.
std::string address(const Part& part);
Part parse_address(Part::Kind kind, std::string_view text, int cubes);  // Throws BadInput.

// pod/host:41:7.
std::string to_string(const Part& part);
Part parse_part(std::string_view text, int cubes);  // Throws BadInput.

inline constexpr std::string_view kPhysical = "pod/";

// One end of an optical link. Each cube has two on each switch, and the last eight are spare.
struct SwitchPort {
  static constexpr int kOnASwitch = 136;

  Switch optical;
  int number = 0;

  // Where the plan has this chip's fibre. None if the port is on copper.
  static std::optional<SwitchPort> of(PodChip chip, Port port);
  // The reverse. For a spare port, the cube is beyond the pod's.
  Part fibre() const;
  int index() const {
    return (optical.axis * kSwitchesPerAxis + optical.position) * kOnASwitch + number;
  }
};

}  // namespace podemu
