#include <algorithm>
#include <numeric>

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
  require_groups(groups, x.builder->chips());
  for (const std::vector<ChipId>& group : groups) {
    if (group.size() == groups[0].size()) continue;
    throw BadInput(
        "a collective's groups must be of one size, unless it is an all-reduce; these have {} and "
        "{} chips",
        groups[0].size(), group.size());
  }
  return std::ssize(groups[0]);
}

bool are_lone_chips(const Value& x, const Groups& groups) {
  require_groups(groups, x.builder->chips());
  return std::ssize(groups) == x.builder->chips();
}

Value communicate(op::Communicate op, const Value& x, const Dims& dims, const Groups& groups) {
  if (op.kind != CollectiveKind::AllReduce && op.kind != CollectiveKind::ReduceScatter) {
    op.reducer = Function::Maximum;
  } else if (!is_reducer(op.reducer) || !is_defined_on(op.reducer, x.type())) {
    throw BadInput("{}: {} cannot be reduced with {}", name(op.kind), name(x.type()),
                   name(op.reducer));
  }
  op.groups = x.builder->intern(groups);
  return x.builder->append(std::move(op), {x.type(), dims}, {x});
}

Dims with_rows(CollectiveKind kind, const Value& x, int64_t needed, int64_t rows) {
  if (x.shape.rank() == 0 || x.dims()[0] != needed) {
    throw BadInput("{}: these sizes need an array of {} rows, not {}; pad or slice it", name(kind),
                   needed, to_string(x.shape));
  }
  Dims dims = x.dims();
  dims[0] = rows;
  return dims;
}

int64_t row_length(const Value& x) {
  return product(pick(x.dims(), other_dims(x.shape.rank(), {0})));
}

constexpr int64_t kMostRows = int64_t{1} << 46;

Value with_uneven_blocks(op::Communicate op, const Value& x, const Groups& groups,
                         const Dims& rows) {
  if (std::ssize(rows) != group_size(x, groups) || std::ranges::min(rows) < 0 ||
      std::ranges::max(rows) > kMostRows) {
    throw BadInput("{}: give a count of rows, from 0 up, for each of a group's {} chips",
                   name(op.kind), groups[0].size());
  }
  const int64_t most = std::ranges::max(rows);
  const int64_t all = std::reduce(rows.begin(), rows.end());
  const Dims dims = op.kind == CollectiveKind::AllGather ? with_rows(op.kind, x, most, all)
                                                         : with_rows(op.kind, x, all, most);
  for (const int64_t count : rows) op.blocks.push_back(count * row_length(x));
  return communicate(std::move(op), x, dims, groups);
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
  if (are_lone_chips(x, groups)) return x;
  return communicate({CollectiveKind::AllReduce, reducer}, x, x.dims(), groups);
}

Value all_gather(const Value& x, const Groups& groups, int64_t dimension) {
  constexpr CollectiveKind kKind = CollectiveKind::AllGather;
  const int64_t size = group_size(x, groups);
  const Dims dims = joined({size}, x.dims());
  return from_blocks(kKind, size == 1 ? reshape(x, dims) : communicate({kKind}, x, dims, groups),
                     dimension);
}

Value reduce_scatter(const Value& x, const Groups& groups, int64_t dimension, Function reducer) {
  constexpr CollectiveKind kKind = CollectiveKind::ReduceScatter;
  const int64_t size = group_size(x, groups);
  const Value blocks = into_blocks(kKind, x, dimension, size);
  if (size == 1) return x;
  return communicate({kKind, reducer}, blocks, Dims(blocks.dims().begin() + 1, blocks.dims().end()),
                     groups);
}

Value all_to_all(const Value& x, const Groups& groups, int64_t split, int64_t join) {
  constexpr CollectiveKind kKind = CollectiveKind::AllToAll;
  const int64_t size = group_size(x, groups);
  const Value blocks = into_blocks(kKind, x, split, size);
  return from_blocks(
      kKind, size == 1 ? blocks : communicate({kKind}, blocks, blocks.dims(), groups), join);
}

void require_groups(const Groups& groups, int chips) {
  std::vector<bool> seen(chips);
  const auto is_valid = [&](const std::vector<ChipId>& group) {
    return !group.empty() &&
           std::ranges::all_of(group, [&](ChipId chip) { return is_new(chip, seen); });
  };
  if (!std::ranges::all_of(groups, is_valid) || std::count(seen.begin(), seen.end(), false) > 0)
    throw BadInput("a collective's groups must hold each of the chips 0 to {} once",
                   seen.size() - 1);
}

void require_pairs(std::string_view op, const Groups& pairs, int chips) {
  std::vector<bool> sources(chips);
  std::vector<bool> targets(chips);
  for (const std::vector<ChipId>& pair : pairs) {
    if (pair.size() != 2 || !is_new(pair[0], sources) || !is_new(pair[1], targets)) {
      throw BadInput(
          "{}: give pairs of chips from 0 to {}, with no chip twice a source or twice a target", op,
          chips - 1);
    }
  }
}

Value permute(const Value& x, const Groups& source_target_pairs) {
  require_pairs("permute", source_target_pairs, x.builder->chips());
  return communicate({CollectiveKind::Permute}, x, x.dims(), source_target_pairs);
}

Value all_gather_v(const Value& x, const Groups& groups, const Dims& rows_by_rank) {
  return with_uneven_blocks({CollectiveKind::AllGather}, x, groups, rows_by_rank);
}

Value reduce_scatter_v(const Value& x, const Groups& groups, const Dims& rows_by_rank,
                       Function reducer) {
  return with_uneven_blocks({CollectiveKind::ReduceScatter, reducer}, x, groups, rows_by_rank);
}

Value all_to_all_v(const Value& x, std::vector<Shipment> rows_by_pair) {
  op::Communicate op{.kind = CollectiveKind::AllToAllV, .shipments = std::move(rows_by_pair)};
  std::ranges::sort(op.shipments);
  Dims sent(x.builder->chips());
  Dims received(x.builder->chips());
  for (size_t i = 0; i < op.shipments.size(); ++i) {
    const auto [from, to, rows] = op.shipments[i];
    const bool is_repeated =
        i > 0 && op.shipments[i - 1].from == from && op.shipments[i - 1].to == to;
    if (std::min(from, to).value < 0 || std::max(from, to).value >= std::ssize(sent) ||
        is_repeated || rows < 0 || rows > kMostRows) {
      throw BadInput(
          "{}: chip {} cannot send {} rows to chip {}; give each pair of the chips 0 to {} at most "
          "once, with a count from 0 up",
          name(op.kind), from.value, rows, to.value, sent.size() - 1);
    }
    sent[from.value] += rows;
    received[to.value] += rows;
  }
  const Dims dims = with_rows(op.kind, x, std::ranges::max(sent), std::ranges::max(received));
  for (Shipment& shipment : op.shipments) shipment.count *= row_length(x);
  return communicate(std::move(op), x, dims, {});
}

Value replicated(const Value& x, const Groups& groups) {
  if (are_lone_chips(x, groups)) return x;
  return x.builder->append(op::GradientGate{x.builder->intern(groups)}, x.shape, {x});
}

Gradient backward(const op::Communicate& op, const Backward& node, size_t /*which*/) {
  Groups groups = node.result.builder->program().groups[op.groups];
  op::Communicate back{.kind = op.kind, .blocks = op.blocks, .shipments = op.shipments};
  if (op.kind == CollectiveKind::AllGather) {
    back.kind = CollectiveKind::ReduceScatter;
  } else if (op.kind == CollectiveKind::Permute || op.kind == CollectiveKind::RemoteDma) {
    back.kind = CollectiveKind::Permute;
    for (std::vector<ChipId>& pair : groups) std::swap(pair[0], pair[1]);
  } else if (op.kind == CollectiveKind::AllToAllV) {
    for (Shipment& shipment : back.shipments) std::swap(shipment.from, shipment.to);
    std::ranges::sort(back.shipments);
  } else if (op.kind != CollectiveKind::AllToAll && op.reducer != Function::Add) {
    throw BadInput("gradients: {} with {} has none; put stop_gradient round it", name(op.kind),
                   name(op.reducer));
  } else if (op.kind == CollectiveKind::ReduceScatter) {
    back.kind = CollectiveKind::AllGather;
  }
  return communicate(std::move(back), node.gradient, node.operands[0].dims(), groups);
}

}  // namespace podemu
