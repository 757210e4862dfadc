#include "runtime/program/mesh.h"

#include <algorithm>
#include <numeric>

#include "base/errors.h"

namespace podemu {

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
  Coord used{1, 1, 1};
  for (size_t axis = axes_.size(); axis-- > 0;) {
    int64_t placed = 1;
    for (int physical = 0; physical < kAxes; ++physical) {
      const int64_t taken =
          std::gcd(axes_[axis].size / placed, topology.extent()[physical] / used[physical]);
      for (int chip = 0; chip < topology.chips(); ++chip) {
        coordinates_[chip][axis] +=
            topology.coord({chip})[physical] / used[physical] % taken * placed;
      }
      placed *= taken;
      used[physical] *= static_cast<int>(taken);
    }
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
  return gather(builder.constant(Tensor::of({DType::U32, {std::ssize(indices)}}, indices)),
                builder.partition_id());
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
