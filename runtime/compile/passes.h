#pragma once

#include <vector>

#include "chip/layout.h"
#include "chip/vector/fusion.h"
#include "runtime/compile/executable.h"

// The passes that compile() runs, in their order.

namespace podemu {

// Throws BadInput if a DMA's result is read before a wait has ordered it, or is never awaited.
void check_semaphores(const Program& program);

// Drops what no result needs, and computes equal things once.
Program simplify(const Program& program);

// Where each chip keeps only its own block of an all-reduce, makes that a reduce-scatter.
Program form_reduce_scatters(Program program);

// Gives each collective that has none the `forced` algorithm, or else the quickest.
void choose_algorithms(Program& program, const Topology& topology, const LinkSpeed& speed,
                       Algorithm forced);
Collective collective_of(const op::Communicate& op, const Shape& input, const Shape& output);

// An operand: the array that a node computes, read through a layout.
struct Access {
  int node = 0;
  Layout layout;

  bool operator==(const Access&) const = default;
};

struct FlatNode {
  Op op;
  Shape shape;
  std::vector<Access> operands;
  std::string label;
  // A reduce reads its operand as a table of this many columns, and sums either along or down it.
  int64_t columns = 0;
  bool down_columns = false;
  bool is_fenced = false;  // It does not fuse into its readers.
};

// A graph without views. Each result is a computed node of its own.
struct FlatGraph {
  std::vector<FlatNode> nodes;
  std::vector<int> results;
};

// Folds transposes, broadcasts, slices and reshapes into the layouts of their readers, and adds a
// copy where a reader needs a dense array or no layout will do.
FlatGraph fold_views(const Program& program);

// The nodes that run as one step.
struct Cluster {
  std::vector<int> nodes;  // Ascending. A cheap node may be in several clusters.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::optional<Fusion> fusion;  // Otherwise it has one node, which the vector unit cannot run.
};

// In the order in which they run.
std::vector<Cluster> fuse(const FlatGraph& graph);

// Gives each cluster its kernel or schedule, and each array a buffer of its own.
Executable lower(const Program& program, const Topology& topology, Precision precision);

// A collective runs beside at most this many matrix products on each side of its place. That is
// about a transformer layer; more would keep more of its buffers in HBM.
inline constexpr int kOverlappedProducts = 6;

// Starts collectives early and awaits them late, so that they run beside compute.
void overlap_collectives(Executable& executable);

// Lets buffers share memory: in place, by donation, and when their lives do not overlap.
void plan_buffers(Executable& executable);
// Puts each buffer of a home into the lowest gap from `start` that is free for its whole life.
// Gives the end of the last.
Bytes assign_offsets(std::vector<Buffer>& buffers, Buffer::Home home, int64_t start = 0);

}  // namespace podemu
