#include <algorithm>

#include "base/errors.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

// Marks `chip` as seen, and says whether it is a chip that had not been.
bool is_new(ChipId chip, std::vector<bool>& seen) {
  if (chip.value < 0 || chip.value >= std::ssize(seen) || seen[chip.value]) return false;
  seen[chip.value] = true;
  return true;
}

int64_t group_size(const Value& x, const Groups& groups) {
  std::vector<bool> seen(x.builder->chips());
  bool valid = !groups.empty() && groups.size() * groups[0].size() == seen.size();
  for (const std::vector<ChipId>& group : groups) {
    valid = valid && group.size() == groups[0].size() &&
            std::ranges::all_of(group, [&](ChipId chip) { return is_new(chip, seen); });
  }
  if (!valid) {
    throw BadInput(
        "a collective's groups must be of one size and hold each of the chips 0 to {} once",
        seen.size() - 1);
  }
  return std::ssize(groups[0]);
}

Value communicate(CollectiveKind kind, const Value& x, const Dims& dims, const Groups& groups,
                  Function reducer = Function::Add) {
  const bool combines = kind == CollectiveKind::AllReduce || kind == CollectiveKind::ReduceScatter;
  if (combines && (!is_reducer(reducer) || !is_defined_on(reducer, x.type()))) {
    throw BadInput("{}: {} cannot be reduced with {}", name(kind), name(x.type()), name(reducer));
  }
  return x.builder->append(
      op::Communicate{kind, combines ? reducer : Function::Maximum, x.builder->intern(groups)},
      {x.type(), dims}, {x});
}

// [a, n * b, c] to [n, a, b, c].
Value into_blocks(CollectiveKind kind, const Value& x, int64_t dimension, int64_t blocks) {
  require_dimensions(name(kind), {dimension}, x.shape);
  if (x.dims()[dimension] % blocks != 0) {
    throw BadInput("{}: dimension {} of {} does not divide among {} chips; pad it", name(kind),
                   dimension, to_string(x.shape), blocks);
  }
  Dims dims = x.dims();
  dims[dimension] /= blocks;
  dims.insert(dims.begin() + dimension, blocks);
  return transpose(reshape(x, dims),
                   joined({dimension}, other_dims(std::ssize(dims), {dimension})));
}

// [n, a, b, c] to [a, n * b, c].
Value from_blocks(CollectiveKind kind, const Value& blocks, int64_t dimension) {
  Dims dims(blocks.dims().begin() + 1, blocks.dims().end());
  require_dimensions(name(kind), {dimension}, {blocks.type(), dims});
  dims[dimension] *= blocks.dims()[0];
  const Dims order = joined({dimension}, other_dims(blocks.shape.rank(), {dimension}));
  return reshape(transpose(blocks, inverse_order(order)), dims);
}

}  // namespace

Value all_reduce(const Value& x, const Groups& groups, Function reducer) {
  if (group_size(x, groups) == 1) return x;
  return communicate(CollectiveKind::AllReduce, x, x.dims(), groups, reducer);
}

Value all_gather(const Value& x, const Groups& groups, int64_t dimension) {
  constexpr CollectiveKind kKind = CollectiveKind::AllGather;
  const int64_t size = group_size(x, groups);
  const Dims dims = joined({size}, x.dims());
  return from_blocks(kKind, size == 1 ? reshape(x, dims) : communicate(kKind, x, dims, groups),
                     dimension);
}

Value reduce_scatter(const Value& x, const Groups& groups, int64_t dimension, Function reducer) {
  constexpr CollectiveKind kKind = CollectiveKind::ReduceScatter;
  const int64_t size = group_size(x, groups);
  const Value blocks = into_blocks(kKind, x, dimension, size);
  if (size == 1) return x;
  return communicate(kKind, blocks, Dims(blocks.dims().begin() + 1, blocks.dims().end()), groups,
                     reducer);
}

Value all_to_all(const Value& x, const Groups& groups, int64_t split, int64_t join) {
  constexpr CollectiveKind kKind = CollectiveKind::AllToAll;
  const int64_t size = group_size(x, groups);
  const Value blocks = into_blocks(kKind, x, split, size);
  return from_blocks(kKind, size == 1 ? blocks : communicate(kKind, blocks, blocks.dims(), groups),
                     join);
}

Value permute(const Value& x, const Groups& source_target_pairs) {
  std::vector<bool> sources(x.builder->chips());
  std::vector<bool> targets(x.builder->chips());
  for (const std::vector<ChipId>& pair : source_target_pairs) {
    if (pair.size() != 2 || !is_new(pair[0], sources) || !is_new(pair[1], targets)) {
      throw BadInput(
          "permute: give pairs of chips from 0 to {}, with no chip twice a source or twice a "
          "target",
          sources.size() - 1);
    }
  }
  return communicate(CollectiveKind::Permute, x, x.dims(), source_target_pairs);
}

Value replicated(const Value& x, const Groups& groups) {
  if (group_size(x, groups) == 1) return x;
  return x.builder->append(op::GradientGate{x.builder->intern(groups)}, x.shape, {x});
}

Gradient backward(const op::Communicate& op, const Backward& node, size_t /*which*/) {
  Groups groups = node.result.builder->program().groups[op.groups];
  CollectiveKind kind = op.kind;
  if (kind == CollectiveKind::AllGather) {
    kind = CollectiveKind::ReduceScatter;
  } else if (kind == CollectiveKind::Permute) {
    for (std::vector<ChipId>& pair : groups) std::swap(pair[0], pair[1]);
  } else if (kind != CollectiveKind::AllToAll && op.reducer != Function::Add) {
    throw BadInput("gradients: {} with {} has none; put stop_gradient round it", name(kind),
                   name(op.reducer));
  } else if (kind == CollectiveKind::ReduceScatter) {
    kind = CollectiveKind::AllGather;
  }
  return communicate(kind, node.gradient, node.operands[0].dims(), groups);
}

}  // namespace podemu
