#include "runtime/program/mesh.h"

#include <algorithm>
#include <numeric>

#include "base/errors.h"
#include "base/text.h"
#include "ici/collectives/group_layout.h"
#include "ici/slice.h"

namespace podemu {
namespace {

// For each mesh axis, its length along each physical one.
std::vector<Coord> boxes_of(const std::vector<MeshAxis>& axes, const Topology& topology) {
  Coord left = topology.extent();
  std::vector<Coord> boxes(axes.size(), Coord{1, 1, 1});
  const auto size_of = [](const Coord& box) { return int64_t{box[0]} * box[1] * box[2]; };
  const auto wanted = [&](size_t axis) {
    return static_cast<int>(axes[axis].size / size_of(boxes[axis]));
  };
  const auto take = [&](size_t axis, int physical, int length) {
    boxes[axis][physical] *= length;
    left[physical] /= length;
  };
  // In a twisted torus only the long axes are rings, and the short ones join rings only with them.
  const int longest = std::ranges::max(left);
  for (size_t axis = axes.size(); topology.is_twisted() && axis-- > 0;) {
    for (int physical = 0; physical < kAxes; ++physical) {
      if (left[physical] == longest && wanted(axis) % longest == 0) take(axis, physical, longest);
    }
  }
  for (size_t axis = axes.size(); axis-- > 0;) {
    for (unsigned subset = 0; subset < 1U << kAxes && wanted(axis) > 1; ++subset) {
      Coord box{};
      for (int physical = 0; physical < kAxes; ++physical)
        box[physical] = (subset >> physical & 1U) != 0 ? left[physical] : 1;
      if (size_of(box) != wanted(axis)) continue;
      for (int physical = 0; physical < kAxes; ++physical) take(axis, physical, box[physical]);
    }
  }
  for (size_t axis = axes.size(); axis-- > 0;) {
    for (int physical = 0; physical < kAxes; ++physical)
      take(axis, physical, std::gcd(wanted(axis), left[physical]));
  }
  return boxes;
}

}  // namespace

std::vector<MeshAxis> parse_mesh(std::string_view text, int chips) {
  std::vector<MeshAxis> axes;
  std::optional<size_t> rest;
  int64_t left = chips;
  for (const std::string_view field : split(text, ',')) {
    const auto setting = split(field, '=');
    const bool takes_rest = setting.back() == "-1" && !rest;
    const MeshAxis axis{lowercase(setting[0]),
                        takes_rest ? 1 : parse_count(setting.back()).value_or(0)};
    if (setting.size() != 2 || axis.size < 1 || axis.size > kChipsInPod ||
        std::ranges::count(axes, axis.name, &MeshAxis::name) > 0) {
      throw BadInput(
          "mesh '{}': cannot use '{}'; give each axis at most once, with a size from 1 to {}, like "
          "data=2,fsdp=8,tensor=4",
          text, field, kChipsInPod);
    }
    if (takes_rest) rest = axes.size();
    left /= axis.size;
    axes.push_back(axis);
  }
  if (rest) axes[*rest].size = std::max<int64_t>(1, left);
  return axes;
}

void require_covers(const std::vector<MeshAxis>& axes, const Topology& topology) {
  double chips = 1;
  std::string spelled;
  for (const MeshAxis& axis : axes) {
    chips *= static_cast<double>(std::max<int64_t>(axis.size, 0));
    spelled += fmt::format("{}{}={}", spelled.empty() ? "" : ",", axis.name, axis.size);
  }
  if (chips != topology.chips()) {
    throw BadInput(
        "the mesh {} has {} chips, and slice {} has {}; choose sizes whose product is {}", spelled,
        chips, topology.name(), topology.chips(), topology.chips());
  }
}

Mesh::Mesh(const Topology& topology, std::vector<MeshAxis> axes)
    : axes_(std::move(axes)), coordinates_(topology.chips(), Dims(axes_.size())) {
  require_covers(axes_, topology);
  const std::vector<Coord> boxes = boxes_of(axes_, topology);
  Coord used{1, 1, 1};
  for (size_t axis = axes_.size(); axis-- > 0;) {
    const Coord& box = boxes[axis];
    const std::vector<int> ring = ring_through(box);
    std::vector<int> places(ring.size());
    for (int place = 0; place < std::ssize(ring); ++place) places[ring[place]] = place;
    for (int chip = 0; chip < topology.chips(); ++chip) {
      int cell = 0;
      for (int physical = kAxes; physical-- > 0;)
        cell = cell * box[physical] +
               topology.coord({chip})[physical] / used[physical] % box[physical];
      coordinates_[chip][axis] = places[cell];
    }
    for (int physical = 0; physical < kAxes; ++physical) used[physical] *= box[physical];
  }
}

size_t Mesh::position_of(const std::string& axis) const {
  const auto found = std::ranges::find(axes_, axis, &MeshAxis::name);
  if (found == axes_.end()) throw BadInput("the mesh has no axis called '{}'", axis);
  return found - axes_.begin();
}

int64_t Mesh::size(const Axes& axes) const {
  int64_t size = 1;
  for (const std::string& axis : axes) {
    if (std::ranges::count(axes, axis) > 1)
      throw BadInput("the mesh axis '{}' is named twice", axis);
    size *= axes_[position_of(axis)].size;
  }
  return size;
}

int64_t Mesh::index(ChipId chip, const Axes& axes) const {
  int64_t index = 0;
  for (const std::string& axis : axes) {
    const size_t position = position_of(axis);
    index = index * axes_[position].size + coordinates_[chip.value][position];
  }
  return index;
}

Value Mesh::index(ProgramBuilder& builder, const Axes& axes) const {
  if (size(axes) == 1) return builder.scalar(DType::U32, 0);
  std::vector<double> indices(coordinates_.size());
  for (int chip = 0; chip < std::ssize(indices); ++chip)
    indices[chip] = static_cast<double>(index(ChipId{chip}, axes));
  const Value own_id = builder.partition_id();
  return gather(builder.constant(Tensor::of({DType::U32, {std::ssize(indices)}}, indices)), own_id);
}

std::shared_ptr<const Split> Mesh::split(const Axes& axes) const {
  auto split = std::make_shared<Split>(Split{size(axes)});
  for (ChipId chip; chip.value < std::ssize(coordinates_); ++chip.value)
    split->of_chip.push_back(index(chip, axes));
  return split;
}

std::vector<ChipId> Mesh::chips() const {
  Axes all;
  for (const MeshAxis& axis : axes_) all.push_back(axis.name);
  return groups(all).front();
}

Groups Mesh::groups(const Axes& axes) const {
  Axes others;
  for (const MeshAxis& axis : axes_) {
    if (std::ranges::find(axes, axis.name) == axes.end()) others.push_back(axis.name);
  }
  Groups groups(size(others), std::vector<ChipId>(size(axes)));
  for (ChipId chip; chip.value < std::ssize(coordinates_); ++chip.value) {
    groups[index(chip, others)][index(chip, axes)] = chip;
  }
  return groups;
}

}  // namespace podemu
