#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace podemu {

inline constexpr int kAxes = 3;
inline constexpr int kLinksPerChip = 2 * kAxes;

// x + X * (y + Y * z), as the real machine numbers its devices.
struct ChipId {
  int32_t value = 0;

  auto operator<=>(const ChipId&) const = default;
  void serialize(auto& archive) { archive(value); }
};

using Coord = std::array<int, kAxes>;

// One direction of a cable, named by where it starts: two chips can be joined by two cables.
struct Link {
  ChipId chip;
  int8_t axis = 0;
  int8_t sign = 1;

  // Links are numbered chip by chip, for tables.
  int index() const { return chip.value * kLinksPerChip + axis * 2 + (sign < 0 ? 1 : 0); }
  static Link at(int index) {
    return {{index / kLinksPerChip},
            static_cast<int8_t>(index % kLinksPerChip / 2),
            static_cast<int8_t>(index % 2 == 0 ? 1 : -1)};
  }

  auto operator<=>(const Link&) const = default;
  void serialize(auto& archive) { archive(chip, axis, sign); }
};

// The chips of a slice and the table of links between them.
class Topology {
 public:
  // An axis of length 1 has no links. One of length 2 has two cables if it wraps.
  Topology(std::string name, Coord extent, bool wraps);

  const std::string& name() const { return name_; }
  const Coord& extent() const { return extent_; }
  bool wraps() const { return wraps_; }
  int chips() const { return static_cast<int>(coords_.size()); }
  int link_slots() const { return chips() * kLinksPerChip; }

  const Coord& coord(ChipId chip) const { return coords_[chip.value]; }
  bool contains(const Coord& coord) const;
  ChipId chip_at(const Coord& coord) const;

  bool has(Link link) const { return peers_[link.index()].value >= 0; }
  ChipId peer(Link link) const { return peers_[link.index()]; }
  Link reverse(Link link) const { return {peer(link), link.axis, static_cast<int8_t>(-link.sign)}; }

  std::string describe(ChipId chip) const;  // 1,0,0
  std::string describe(Link link) const;    // 1,0,0:+y

 private:
  std::string name_;
  Coord extent_;
  bool wraps_;
  std::vector<Coord> coords_;
  std::vector<ChipId> peers_;
};

}  // namespace podemu
