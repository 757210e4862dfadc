#include "ocs/pod/part.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr std::array<std::string_view, 5> kKindNames{"link", "chip", "host", "cube", "ocs"};
constexpr std::array<std::string_view, 5> kExamples{"41:1,2,3:+x", "41:1,2,3", "41:7", "41", "x5"};
constexpr std::array<size_t, 5> kFields{3, 2, 2, 1, 1};
constexpr ChipMask kFirstHost = 0b11'0011;

int host_of(int place) {
  const Coord at = coord_of(place);
  return at[0] / 2 + 2 * (at[1] / 2 + 2 * at[2]);
}

int first_place_of(int host) { return place_at({host % 2 * 2, host / 2 % 2 * 2, host / 4}); }

int below(int limit, std::string_view text, std::string_view what) {
  const int64_t number = parse_count(text).value_or(limit);
  if (number >= limit) throw BadInput("{} from 0 to {}, not '{}'", what, limit - 1, excerpt(text));
  return static_cast<int>(number);
}

int parse_place(std::string_view text) {
  const auto fields = split(text, ',');
  if (fields.size() != kAxes) throw BadInput("'{}' is not a chip of a cube; write X,Y,Z", text);
  Coord at{};
  for (int axis = 0; axis < kAxes; ++axis)
    at[axis] = below(kCubeSide, fields[axis], "within a cube, coordinates run");
  return place_at(at);
}

// Copper has two names. This gives the one from its + end.
Part canonical(const Part& part) {
  if (part.kind != Part::Kind::Cable || part.port % 2 == 0 || SwitchPort::of(part.chip, part.port))
    return part;
  Coord at = coord_of(part.chip.place);
  --at[axis_of(part.port)];
  return Part::cable({part.chip.cube, place_at(at)}, part.port ^ 1);
}

}  // namespace

Part Part::around(PodChip chip, Kind kind) {
  if (kind == Kind::Host) chip.place = first_place_of(host_of(chip.place));
  if (kind == Kind::Cube) chip.place = 0;
  return {kind, chip};
}

ChipMask Part::chips() const {
  if (kind == Kind::Switch) return 0;
  if (kind == Kind::Cube) return kWholeCube;
  return (kind == Kind::Host ? kFirstHost : 1) << chip.place;
}

bool Part::contains(const Part& other) const {
  if (kind == Kind::Cable || kind == Kind::Switch) return canonical(*this) == canonical(other);
  return other.is_in_cube() && other.chip.cube == chip.cube && (other.chips() & ~chips()) == 0;
}

std::string_view name(Part::Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

std::string address(const Part& part) {
  if (part.kind == Part::Kind::Switch) return to_string(part.optical);
  if (part.kind == Part::Kind::Cube) return std::to_string(part.chip.cube);
  if (part.kind == Part::Kind::Host)
    return fmt::format("{}:{}", part.chip.cube, host_of(part.chip.place));
  return fmt::format("{}:{}{}", part.chip.cube, fmt::join(coord_of(part.chip.place), ","),
                     part.kind == Part::Kind::Cable ? ":" + port_name(part.port) : "");
}

Part parse_address(Part::Kind kind, std::string_view text, int cubes) {
  const auto fields = split(text, ':');
  if (kind == Part::Kind::Switch) {
    if (const std::optional<Switch> optical = parse_switch(trim(text))) return Part::of(*optical);
    throw BadInput("a switch is an axis and a position from 0 to 15, like ocs:x5");
  }
  const std::optional<Port> port = kind == Part::Kind::Cable ? parse_port(fields.back()) : Port{0};
  if (fields.size() != kFields[static_cast<size_t>(kind)] || !port) {
    throw BadInput("a {0} of the pod is written like pod/{0}:{1}, its cube first", name(kind),
                   kExamples[static_cast<size_t>(kind)]);
  }
  const int cube = below(cubes, fields[0], "this pod's cubes run");
  if (kind == Part::Kind::Cube) return {kind, {cube, 0}};
  if (kind == Part::Kind::Host)
    return {kind, {cube, first_place_of(below(kHostsInCube, fields[1], "a cube's hosts run"))}};
  return {kind, {cube, parse_place(fields[1])}, *port};
}

std::string to_string(const Part& part) {
  return fmt::format("{}{}:{}", kPhysical, name(part.kind), address(part));
}

Part parse_part(std::string_view text, int cubes) {
  const std::string lower = lowercase(trim(text));
  const std::string_view bare =
      std::string_view(lower).substr(lower.starts_with(kPhysical) ? kPhysical.size() : 0);
  const size_t colon = bare.find(':');
  const auto* kind = std::ranges::find(kKindNames, trim(bare.substr(0, colon)));
  if (!lower.starts_with(kPhysical) || colon == std::string_view::npos ||
      kind == kKindNames.end()) {
    throw BadInput(
        "'{}' is not a part of the pod; write one like pod/cube:41, pod/host:41:7, "
        "pod/chip:41:1,2,3, "
        "pod/link:41:1,2,3:+x or pod/ocs:x5",
        excerpt(text));
  }
  return parse_address(static_cast<Part::Kind>(kind - kKindNames.begin()), bare.substr(colon + 1),
                       cubes);
}

std::optional<SwitchPort> SwitchPort::of(PodChip chip, Port port) {
  const std::optional<Switch> optical = switch_at(coord_of(chip.place), port);
  if (!optical) return std::nullopt;
  return SwitchPort{*optical, 2 * chip.cube + port % 2};
}

Part SwitchPort::fibre() const {
  Coord at{};
  at[optical.axis] = number % 2 == 0 ? kCubeSide - 1 : 0;
  at[optical.axis == 0 ? 1 : 0] = optical.position % kCubeSide;
  at[optical.axis == 2 ? 1 : 2] = optical.position / kCubeSide;
  return Part::cable({number / 2, place_at(at)}, 2 * optical.axis + number % 2);
}

}  // namespace podemu
