#pragma once

#include <string>
#include <vector>

#include "ici/topology.h"
#include "runtime/checkpoint/sharding.h"
#include "runtime/program/builder.h"

namespace podemu {

struct MeshAxis {
  std::string name;
  int64_t size = 1;
};

// Reads data=2,model=4. One size may be -1, for all remaining chips. Throws BadInput.
std::vector<MeshAxis> parse_mesh(std::string_view text, int chips);

// Throws BadInput unless the sizes multiply to the number of chips.
void require_covers(const std::vector<MeshAxis>& axes, const Topology& topology);

// Named axes laid along a slice's physical rings. From the last axis to the first, each takes whole
// physical axes if some have just its size. The others then share out what is left, x first. So
// every group is a box of the torus, in which each chip comes after a neighbour.
class Mesh {
 public:
  // Throws as require_covers does.
  Mesh(const Topology& topology, std::vector<MeshAxis> axes);

  using Axes = std::vector<std::string>;

  int64_t size(const Axes& axes) const;
  // A chip's row-major number among the chips that differ from it only along `axes`.
  int64_t index(ChipId chip, const Axes& axes) const;
  // The same in a program, as a u32 scalar.
  Value index(ProgramBuilder& builder, const Axes& axes) const;
  // Those sets of chips, each in the order of that number.
  Groups groups(const Axes& axes) const;
  // All chips, in the order of a flattened array of the mesh's shape.
  std::vector<ChipId> chips() const;
  // A dimension that is shared out by that number.
  std::shared_ptr<const Split> split(const Axes& axes) const;

 private:
  size_t position_of(const std::string& axis) const;

  std::vector<MeshAxis> axes_;
  std::vector<Dims> coordinates_;  // By chip.
};

}  // namespace podemu
