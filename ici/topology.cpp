#include "ici/topology.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {

std::string port_name(Port port) { return {"+-"[port % 2], "xyz"[axis_of(port)]}; }

std::optional<Port> parse_port(std::string_view text) {
  if (text.size() != 2) return std::nullopt;
  // Signs come before letters.
  const char sign = std::min(text[0], text[1]);
  const int axis = std::tolower(static_cast<unsigned char>(std::max(text[0], text[1]))) - 'x';
  if ((sign != '+' && sign != '-') || axis < 0 || axis >= kAxes) return std::nullopt;
  return port_along(axis, sign == '+' ? 1 : -1);
}

Topology::Topology(std::string name, Coord extent, bool is_real)
    : name_(std::move(name)), is_real_(is_real), extent_(extent) {
  for (int z = 0; z < extent[2]; ++z) {
    for (int y = 0; y < extent[1]; ++y) {
      for (int x = 0; x < extent[0]; ++x) coords_.push_back({x, y, z});
    }
  }
}

Topology::Topology(std::string name, Coord extent, const std::vector<Cable>& cables, bool is_real)
    : Topology(std::move(name), extent, is_real) {
  connect(cables);
}

Topology Topology::mesh(std::string name, Coord extent) {
  Topology topology(std::move(name), extent, true);
  topology.connect(topology.regular_cables(false));
  return topology;
}

Topology Topology::torus(std::string name, Coord extent, const Twist& twist, bool is_real) {
  Topology topology(std::move(name), extent, is_real);
  topology.twist_ = twist;
  topology.connect(topology.regular_cables(true));
  return topology;
}

// Twisted axes go first, since they move the others.
ChipId Topology::wrapped(Coord coord) const {
  for (const bool twisted : {true, false}) {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (((twist_[axis][0] | twist_[axis][1] | twist_[axis][2]) != 0) != twisted) continue;
      while (coord[axis] < 0 || coord[axis] >= extent_[axis]) {
        const int sign = coord[axis] < 0 ? -1 : 1;
        coord[axis] -= sign * extent_[axis];
        for (int other = 0; other < kAxes; ++other) coord[other] += sign * twist_[axis][other];
      }
    }
  }
  return chip_at(coord);
}

std::vector<Cable> Topology::regular_cables(bool wraps) const {
  std::vector<Cable> cables;
  cables.reserve(link_slots() / 2);
  for (ChipId chip; chip.value < chips(); ++chip.value) {
    for (int8_t axis = 0; axis < kAxes; ++axis) {
      Coord next = coord(chip);
      ++next[axis];
      if (contains(next) || (wraps && extent_[axis] > 1))
        cables.push_back(
            {{chip, axis, 1}, {contains(next) ? chip_at(next) : wrapped(next), axis, -1}});
    }
  }
  return cables;
}

void Topology::connect(const std::vector<Cable>& cables) {
  far_ends_.assign(link_slots(), -1);
  peers_.assign(link_slots(), {-1});
  const auto plug = [&](Link near, Link far) {
    check(!has(near), "a port has one cable");
    far_ends_[near.index()] = far.index();
    peers_[near.index()] = far.chip;
  };
  for (const Cable& cable : cables) {
    plug(cable.one_end, cable.other_end);
    plug(cable.other_end, cable.one_end);
  }
  if (chips() > 1 && find_twist() && has_exactly(regular_cables(true))) {
    form_ = Form::Torus;
    tabulate_offsets();
  } else {
    twist_ = {};
    form_ = has_exactly(regular_cables(false)) ? Form::Mesh : Form::Irregular;
  }
}

bool Topology::has_exactly(const std::vector<Cable>& cables) const {
  return link_slots() - std::ranges::count(far_ends_, -1) == 2 * std::ssize(cables) &&
         std::ranges::all_of(cables, [&](const Cable& cable) {
           return far_ends_[cable.one_end.index()] == cable.other_end.index();
         });
}

// Reads the twist off one wrap link of each axis. An axis that others move must not be twisted too.
bool Topology::find_twist() {
  twist_ = {};
  for (int8_t axis = 0; axis < kAxes; ++axis) {
    Coord last{};
    last[axis] = extent_[axis] - 1;
    const Link wrap{chip_at(last), axis, 1};
    if (has(wrap)) twist_[axis] = coord(peer(wrap));
  }
  for (int axis = 0; axis < kAxes; ++axis) {
    for (int moved = 0; moved < kAxes; ++moved) {
      if (twist_[axis][moved] != 0 && twist_[moved] != Coord{}) return false;
    }
  }
  return true;
}

void Topology::tabulate_offsets() {
  for (const Coord& at : coords_)
    keys_.push_back(at[0] + (2 * extent_[0] - 1) * (at[1] + (2 * extent_[1] - 1) * at[2]));
  for (int z = 1 - extent_[2]; z < extent_[2]; ++z) {
    for (int y = 1 - extent_[1]; y < extent_[1]; ++y) {
      offsets_.push_back(wrapped({1 - extent_[0], y, z}));
      for (int x = 2 - extent_[0]; x < extent_[0]; ++x)
        offsets_.push_back(peer(offsets_.back(), port_along(0, 1)));
    }
  }
}

bool Topology::contains(const Coord& coord) const {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (coord[axis] < 0 || coord[axis] >= extent_[axis]) return false;
  }
  return true;
}

ChipId Topology::chip_at(const Coord& coord) const {
  return {coord[0] + extent_[0] * (coord[1] + extent_[1] * coord[2])};
}

bool Topology::is_straight(Link link) const {
  Coord next = coord(link.chip);
  next[link.axis] += link.sign;
  return contains(next) &&
         far_ends_[link.index()] == Link::of(chip_at(next), link.port() ^ 1).index();
}

std::vector<Cable> Topology::cables() const {
  std::vector<Cable> cables;
  for (int index = 0; index < link_slots(); ++index) {
    const int far = far_ends_[index];
    // From its + end, if it has one.
    if (far >= 0 && std::pair(index % 2, index) < std::pair(far % 2, far))
      cables.push_back({Link::at(index), Link::at(far)});
  }
  return cables;
}

std::string Topology::describe(ChipId chip) const {
  return fmt::format("{}", fmt::join(coord(chip), ","));
}

std::string Topology::describe(Link link) const {
  return describe(link.chip) + ":" + port_name(link.port());
}

ChipId Topology::parse_chip(std::string_view text) const {
  const auto fields = split(text, ',');
  Coord numbers{};
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto number = parse_count(fields[i]);
    if (!number || (fields.size() != 1 && fields.size() != kAxes))
      throw BadInput("'{}' is not a chip; write X,Y,Z or its id", excerpt(text));
    numbers[i] = static_cast<int>(std::min<int64_t>(*number, chips()));
  }
  if (fields.size() == 1 && numbers[0] < chips()) return {numbers[0]};
  if (fields.size() == kAxes && contains(numbers)) return chip_at(numbers);
  throw BadInput("slice {} has no chip {}; its chips run from 0,0,0 to {}, with ids 0 to {}", name_,
                 excerpt(text), describe(ChipId{chips() - 1}), chips() - 1);
}

}  // namespace podemu
