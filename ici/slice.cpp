#include "ici/slice.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ici/files/wiring_file.h"
#include "ici/switches.h"

namespace podemu {
namespace {

constexpr std::array<Coord, 6> kMeshes{
    {{1, 1, 1}, {1, 1, 2}, {2, 2, 1}, {2, 2, 2}, {2, 2, 4}, {2, 4, 4}}};
constexpr std::array<Coord, 10> kNamedShapes{{{2, 2, 1},
                                              {2, 2, 2},
                                              {2, 2, 4},
                                              {2, 4, 4},
                                              {4, 4, 4},
                                              {4, 4, 8},
                                              {4, 8, 8},
                                              {8, 8, 8},
                                              {8, 8, 16},
                                              {8, 16, 16}}};

constexpr std::string_view kLegalShapes =
    "use 1x1x1, 1x1x2, 2x2x1, 2x2x2, 2x2x4, 2x4x4, or whole cubes such as 4x4x4 and 4x4x8";

int64_t chips_in(const Coord& extent) { return int64_t{extent[0]} * extent[1] * extent[2]; }

// v4-N counts TensorCores, two to a chip.
Coord named_extent(std::string_view cores, std::string_view text) {
  const int64_t count = parse_count(cores).value_or(0);
  for (const Coord& extent : kNamedShapes) {
    if (2 * chips_in(extent) == count) return extent;
  }
  if (count == int64_t{2} * kChipsInPod) return {16, 16, 16};
  throw BadInput(
      "slice '{}' has no standard shape; use a power of two from v4-8 to v4-8192, or a "
      "shape such as 4x4x12",
      text);
}

Coord written_extent(std::string_view shape, bool any_rank, std::string_view text) {
  const auto fields = split(shape, 'x');
  Coord extent{1, 1, 1};
  bool valid = any_rank ? fields.size() <= kAxes : fields.size() == kAxes;
  for (size_t axis = 0; valid && axis < fields.size(); ++axis) {
    const int64_t length = parse_count(fields[axis]).value_or(0);
    extent[axis] = static_cast<int>(std::min<int64_t>(length, kChipsInPod + 1));
    valid = length > 0;
  }
  if (!valid) throw BadInput("'{}' is not a slice; {}", text, kLegalShapes);
  if (chips_in(extent) > kChipsInPod) {
    throw BadInput("slice '{}' is larger than a pod; use at most {} chips", text, kChipsInPod);
  }
  return extent;
}

// The wrap links of each axis of length k also move by k along each axis of length 2k.
Twist twist_of(const Coord& extent, std::string_view text) {
  const int k = std::ranges::max(extent) / 2;
  const auto is = [&](int length) { return std::ranges::count(extent, length); };
  if (k < 2 || is(k) == 0 || is(k) + is(2 * k) + is(1) != kAxes) {
    throw BadInput(
        "slice '{}' cannot be twisted; use k x k x 2k or k x 2k x 2k, like 4x4x8-twisted or "
        "4x8x8-twisted",
        text);
  }
  Twist twist{};
  for (int axis = 0; axis < kAxes; ++axis) {
    for (int moved = 0; moved < kAxes; ++moved)
      twist[axis][moved] = extent[axis] == k && extent[moved] == 2 * k ? k : 0;
  }
  return twist;
}

struct Spelling {
  Coord extent;
  bool is_twisted;
  bool is_free_form;
};

Spelling read_spelling(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  std::string_view shape = lower;
  const auto strip = [&](std::string_view suffix) {
    const bool has_it = shape.ends_with(suffix);
    if (has_it) shape.remove_suffix(suffix.size());
    return has_it;
  };
  const bool is_free_form = strip("-torus");
  const bool is_twisted = strip("-twisted");
  return {shape.starts_with("v4-") ? named_extent(shape.substr(3), text)
                                   : written_extent(shape, is_free_form, text),
          is_twisted, is_free_form};
}

}  // namespace

Topology parse_slice(std::string_view text) {
  const Spelling slice = read_spelling(text);
  const Twist twist = slice.is_twisted ? twist_of(slice.extent, text) : Twist{};
  const std::string name =
      fmt::format("{}{}", fmt::join(slice.extent, "x"), slice.is_twisted ? "-twisted" : "");
  if (is_whole_cubes(slice.extent)) return Topology::torus(name, slice.extent, twist, true);
  if (slice.is_free_form) return Topology::torus(name + "-torus", slice.extent, twist, false);
  if (!slice.is_twisted && std::ranges::find(kMeshes, slice.extent) != kMeshes.end())
    return Topology::mesh(name, slice.extent);
  throw BadInput(
      "a v4 pod cannot make the slice '{}'; {}. For a torus that is not real hardware, "
      "write {}-torus",
      text, kLegalShapes, name);
}

Topology parse_slice(std::string_view text, const std::filesystem::path& wiring) {
  return read_wiring(wiring, parse_slice(text), read_spelling(text).is_free_form);
}

}  // namespace podemu
