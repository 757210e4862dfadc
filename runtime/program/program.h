#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "chip/mxu/product.h"
#include "chip/sparse/embedding_spec.h"
#include "chip/tensor.h"
#include "chip/vector/function.h"
#include "ici/collectives/collective.h"

namespace podemu {

struct Program;

// Which dimensions of a dot's operands pair up. Its result has the batch dimensions, then the left
// operand's free ones, then the right operand's.
struct DotDims {
  Dims left_contracted;
  Dims right_contracted;
  Dims left_batch;
  Dims right_batch;

  bool operator==(const DotDims&) const = default;
  void serialize(auto& archive) {
    archive(left_contracted, right_contracted, left_batch, right_batch);
  }
};

// What a node does, with the semantics of the HLO op of that name. Whatever its own shape already
// says is not repeated here. Each op's shape rule and gradient stand together in ops/.
namespace op {

template <class Self>
struct Plain {
  bool operator==(const Plain&) const = default;
  void serialize(auto& /*archive*/) {}
};

struct Parameter {
  int index = 0;
  bool operator==(const Parameter&) const = default;
  void serialize(auto& archive) { archive(index); }
};

struct Constant {
  Tensor value;
  bool operator==(const Constant&) const = default;
  void serialize(auto& archive) { archive(value); }
};

struct Iota {
  int64_t dimension = 0;
  bool operator==(const Iota&) const = default;
  void serialize(auto& archive) { archive(dimension); }
};

struct Elementwise {
  Function function = Function::Convert;
  bool operator==(const Elementwise&) const = default;
  void serialize(auto& archive) { archive(function); }
};

struct Broadcast {
  Dims positions;  // Of the operand's dimensions in the result.
  bool operator==(const Broadcast&) const = default;
  void serialize(auto& archive) { archive(positions); }
};

struct Transpose {
  Dims order;
  bool operator==(const Transpose&) const = default;
  void serialize(auto& archive) { archive(order); }
};

struct Slice {
  Dims starts;
  Dims steps;
  bool operator==(const Slice&) const = default;
  void serialize(auto& archive) { archive(starts, steps); }
};

struct Concatenate {
  int64_t dimension = 0;
  bool operator==(const Concatenate&) const = default;
  void serialize(auto& archive) { archive(dimension); }
};

struct Reduce {
  Function reducer = Function::Add;
  Dims dimensions;  // Ascending.
  bool operator==(const Reduce&) const = default;
  void serialize(auto& archive) { archive(reducer, dimensions); }
};

struct Dot {
  DotDims dims;
  std::optional<Precision> precision;  // The job's, if none.
  bool operator==(const Dot&) const = default;
  void serialize(auto& archive) { archive(dims, precision); }
};

// It works on blocks along dimension 0; the builder arranges other dimensions round it.
struct Communicate {
  CollectiveKind kind = CollectiveKind::AllReduce;
  Function reducer = Function::Add;
  int groups = 0;  // In Program::groups.
  Algorithm algorithm = Algorithm::Auto;
  std::vector<int64_t> blocks;  // These two as in Collective.
  std::vector<Shipment> shipments;
  int semaphore = 0;  // Of a DMA or a signal.
  bool operator==(const Communicate&) const = default;
  void serialize(auto& archive) {
    archive(kind, reducer, groups, algorithm, blocks, shipments, semaphore);
  }
};

// Holds the chip until its semaphore has counted as much as the operands, DMAs and signals, send
// it.
struct Wait {
  int semaphore = 0;
  bool operator==(const Wait&) const = default;
  void serialize(auto& archive) { archive(semaphore); }
};

// The identity. Its gradient is all-reduced over `groups`, or stopped if there are none.
struct GradientGate {
  std::optional<int> groups;
  bool operator==(const GradientGate&) const = default;
  void serialize(auto& archive) { archive(groups); }
};

// One stage of a lookup in embedding tables, or of their update.
struct Sparse {
  // Their numbers, which tell one lookup from another.
  struct Parameters {
    int tables = 0;
    int ids = 0;
    int offsets = 0;
    bool operator==(const Parameters&) const = default;
    void serialize(auto& archive) { archive(tables, ids, offsets); }
  };

  SparseStage stage = SparseStage::Create;
  EmbeddingSpec spec;
  std::vector<SparseRole> roles;  // By operand.
  Parameters parameters;
  bool operator==(const Sparse&) const = default;
  void serialize(auto& archive) { archive(stage, spec, roles, parameters); }
};

struct Reverse {
  Dims dimensions;
  bool operator==(const Reverse&) const = default;
  void serialize(auto& archive) { archive(dimensions); }
};

// Splits a dimension in two: the windows, which may overlap, and the places in one.
struct Windows {
  int64_t dimension = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  bool operator==(const Windows&) const = default;
  void serialize(auto& archive) { archive(dimension, stride, dilation); }
};

// Its first operand, stored, and after all the others. What follows from it is not merged with what
// follows from that.
struct Barrier {
  int number = 0;
  bool operator==(const Barrier&) const = default;
  void serialize(auto& archive) { archive(number); }
};

// The operand lies at these starts and steps of the result.
struct Pad {
  Dims starts;
  Dims steps;
  bool operator==(const Pad&) const = default;
  void serialize(auto& archive) { archive(starts, steps); }
};

// These three are as in chip/indexed.h.
struct GatherBoxes {
  Dims sizes;
  int64_t unit = 1;
  bool operator==(const GatherBoxes&) const = default;
  void serialize(auto& archive) { archive(sizes, unit); }
};

struct ScatterBoxes {
  Dims sizes;
  int64_t unit = 1;
  std::optional<Function> reducer;
  bool operator==(const ScatterBoxes&) const = default;
  void serialize(auto& archive) { archive(sizes, unit, reducer); }
};

struct Sort {
  int keys = 1;
  bool operator==(const Sort&) const = default;
  void serialize(auto& archive) { archive(keys); }
};

// These two run programs that have no collectives, each chip for itself. The last operand is the
// chip's id.

// The other operands are the body's parameters. It updates the first ones, which are the results.
// The very first says whether to go on.
struct Loop {
  std::shared_ptr<const Program> body;
  std::optional<int64_t> trips;  // For the timeline, if they are known.
  bool operator==(const Loop&) const = default;
  void serialize(auto& archive) { archive(body, trips); }
};

// The first operand picks a program, or if it is out of range the last. The others are its
// parameters.
struct Branch {
  std::vector<std::shared_ptr<const Program>> programs;
  bool operator==(const Branch&) const = default;
  void serialize(auto& archive) { archive(programs); }
};

// A node stands for its op's first result. One of these follows it at once for each of the others.
struct OtherResult {
  int number = 1;
  bool operator==(const OtherResult&) const = default;
  void serialize(auto& archive) { archive(number); }
};

using PartitionId = Plain<struct PartitionIdTag>;
using Reshape = Plain<struct ReshapeTag>;
using DynamicSlice = Plain<struct DynamicSliceTag>;
using DynamicUpdateSlice = Plain<struct DynamicUpdateSliceTag>;
using Gather = Plain<struct GatherTag>;
using ScatterAdd = Plain<struct ScatterAddTag>;

}  // namespace op

// Checkpoints of users' programs hash the numbers of these, so new ones go at the end.
using Op = std::variant<op::Parameter, op::Constant, op::Iota, op::PartitionId, op::Elementwise,
                        op::Broadcast, op::Reshape, op::Transpose, op::Slice, op::Concatenate,
                        op::DynamicSlice, op::DynamicUpdateSlice, op::Gather, op::ScatterAdd,
                        op::Reduce, op::Dot, op::Communicate, op::Wait, op::GradientGate,
                        op::Sparse, op::Reverse, op::Windows, op::Barrier, op::Pad, op::GatherBoxes,
                        op::ScatterBoxes, op::Sort, op::Loop, op::Branch, op::OtherResult>;

struct Node {
  Op op;
  Shape shape;
  std::vector<int> operands;  // Earlier nodes.
  std::string label;          // For messages.

  void serialize(auto& archive) { archive(op, shape, operands, label); }
};

struct ProgramResult {
  int node = 0;
  std::optional<int> replaces;  // A parameter whose buffer it takes over.

  void serialize(auto& archive) { archive(node, replaces); }
};

// One graph that every chip of a slice runs on its own data. Make one with ProgramBuilder.
struct Program {
  int chips = 1;
  std::vector<Node> nodes;
  std::vector<Groups> groups;
  std::vector<Shape> parameters;
  std::vector<ProgramResult> results;

  void serialize(auto& archive) { archive(chips, nodes, groups, parameters, results); }
};

}  // namespace podemu
