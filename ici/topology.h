#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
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

// A chip's links are numbered +x, -x, +y, -y, +z, -z.
using Port = uint8_t;
constexpr Port port_along(int axis, int sign) { return axis * 2 + (sign < 0 ? 1 : 0); }
constexpr int axis_of(Port port) { return port / 2; }
std::string port_name(Port port);                       // +y
std::optional<Port> parse_port(std::string_view text);  // +y or y+, in any letter case

// One direction of a cable, named by where it starts: two chips can be joined by two cables.
struct Link {
  ChipId chip;
  int8_t axis = 0;
  int8_t sign = 1;

  Port port() const { return port_along(axis, sign); }
  static Link of(ChipId chip, Port port) {
    return {chip, static_cast<int8_t>(axis_of(port)), static_cast<int8_t>(port % 2 == 0 ? 1 : -1)};
  }

  // Links are numbered chip by chip, for tables.
  int index() const { return chip.value * kLinksPerChip + port(); }
  static Link at(int index) { return of({index / kLinksPerChip}, index % kLinksPerChip); }

  auto operator<=>(const Link&) const = default;
  void serialize(auto& archive) { archive(chip, axis, sign); }
};

struct Cable {
  Link one_end;
  Link other_end;
};

// For each axis, how far its + wrap links also move along the other axes.
using Twist = std::array<Coord, kAxes>;

// The chips of a slice and the table of links between them. Whether that is a mesh or a torus is
// read off the table, so a wiring from a file is treated like the same one by name.
class Topology {
 public:
  enum class Form : uint8_t { Mesh, Torus, Irregular };

  Topology() = default;
  // No port may have two cables.
  Topology(std::string name, Coord extent, const std::vector<Cable>& cables, bool is_real);
  // An axis of length 1 has no links. One of length 2 has two cables in a torus.
  static Topology mesh(std::string name, Coord extent);
  static Topology torus(std::string name, Coord extent, const Twist& twist, bool is_real);

  const std::string& name() const { return name_; }
  bool is_real() const { return is_real_; }  // Whether a pod can make it.
  Form form() const { return form_; }
  bool is_torus() const { return form_ == Form::Torus; }
  bool is_twisted() const { return is_torus() && twist_ != Twist{}; }

  const Coord& extent() const { return extent_; }
  int chips() const { return static_cast<int>(coords_.size()); }
  int link_slots() const { return chips() * kLinksPerChip; }

  const Coord& coord(ChipId chip) const { return coords_[chip.value]; }
  bool contains(const Coord& coord) const;
  ChipId chip_at(const Coord& coord) const;

  bool has(Link link) const { return far_ends_[link.index()] >= 0; }
  ChipId peer(Link link) const { return peers_[link.index()]; }
  // Negative if the port has no cable.
  ChipId peer(ChipId chip, Port port) const { return peers_[chip.value * kLinksPerChip + port]; }
  Link reverse(Link link) const { return Link::at(far_ends_[link.index()]); }
  // Whether the link leads to the next chip in its direction, as all links of a mesh do.
  bool is_straight(Link link) const;
  std::vector<Cable> cables() const;
  // Equal only for equal chips and cables.
  std::pair<Coord, std::vector<int32_t>> fingerprint() const { return {extent_, far_ends_}; }

  // A torus looks the same from every chip, so each chip also stands for the shift that takes chip
  // 0 to it. `offset` is the shift between two chips. In other forms it is just `to`.
  ChipId offset(ChipId from, ChipId to) const {
    return is_torus() ? offsets_[offsets_.size() / 2 + keys_[to.value] - keys_[from.value]] : to;
  }
  // The chip to which `offset` leads.
  ChipId shifted(ChipId from, ChipId offset) const {
    return is_torus() ? this->offset(this->offset(offset, {0}), from) : offset;
  }

  std::string describe(ChipId chip) const;  // 1,0,0
  std::string describe(Link link) const;    // 1,0,0:+y
  // X,Y,Z or an id. Throws BadInput.
  ChipId parse_chip(std::string_view text) const;

  void serialize(auto& archive) {
    archive(name_, is_real_, form_, extent_, twist_, coords_, far_ends_, peers_, keys_, offsets_);
  }

 private:
  Topology(std::string name, Coord extent, bool is_real);

  ChipId wrapped(Coord coord) const;
  std::vector<Cable> regular_cables(bool wraps) const;
  void connect(const std::vector<Cable>& cables);
  bool has_exactly(const std::vector<Cable>& cables) const;
  bool find_twist();
  void tabulate_offsets();

  std::string name_;
  bool is_real_ = true;
  Form form_ = Form::Irregular;
  Coord extent_{};
  Twist twist_{};
  std::vector<Coord> coords_;
  std::vector<int32_t> far_ends_;  // By link.
  std::vector<ChipId> peers_;
  std::vector<int32_t> keys_;    // By chip. Differences of keys tell differences of coordinates.
  std::vector<ChipId> offsets_;  // By difference of keys, with zero in the middle.
};

}  // namespace podemu
