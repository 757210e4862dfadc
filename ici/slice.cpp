#include "ici/slice.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr int kCubeSide = 4;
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

}  // namespace

Topology parse_slice(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  std::string_view shape = lower;
  if (shape.ends_with("-twisted")) {
    throw BadInput("slice '{}': twisted tori are not modelled yet; leave out '-twisted'", text);
  }
  constexpr std::string_view kFreeForm = "-torus";
  const bool free_form = shape.ends_with(kFreeForm);
  if (free_form) shape.remove_suffix(kFreeForm.size());
  const Coord extent = shape.starts_with("v4-") ? named_extent(shape.substr(3), text)
                                                : written_extent(shape, free_form, text);
  const std::string name = fmt::format("{}", fmt::join(extent, "x"));

  if (std::ranges::all_of(extent, [](int length) { return length % kCubeSide == 0; })) {
    return {name, extent, true};
  }
  if (free_form) return {name + std::string(kFreeForm), extent, true};
  if (std::ranges::find(kMeshes, extent) != kMeshes.end()) return {name, extent, false};
  throw BadInput(
      "a v4 pod cannot make the slice '{}'; {}. For a torus that is not real hardware, "
      "write {}-torus",
      text, kLegalShapes, name);
}

}  // namespace podemu
