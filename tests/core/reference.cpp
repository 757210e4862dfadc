#include "reference.h"

#include <cmath>
#include <numeric>

#include "base/errors.h"

namespace podemu::test {
namespace {

Dims coordinates_of(int64_t index, const Dims& dims) {
  Dims at(dims.size());
  for (size_t dim = dims.size(); dim-- > 0; index /= dims[dim]) at[dim] = index % dims[dim];
  return at;
}

int64_t index_of(const Dims& at, const Dims& dims) {
  int64_t index = 0;
  for (size_t dim = 0; dim < dims.size(); ++dim) index = index * dims[dim] + at[dim];
  return index;
}

double wrapped(int64_t value, DType type) {
  if (type == DType::Pred) return static_cast<double>(value & 1);
  const int64_t span = int64_t{1} << (8 * width(type));
  const int64_t low = value & (span - 1);
  return static_cast<double>(is_signed_integer(type) && low >= span / 2 ? low - span : low);
}

int64_t integer_function(Function function, int64_t a, int64_t b, DType type) {
  const int64_t bits = 8 * width(type);
  const bool shifts_out = b < 0 || b >= bits;
  switch (function) {
    case Function::Negate:
      return -a;
    case Function::Abs:
      return std::abs(a);
    case Function::Not:
      return ~a;
    case Function::Add:
      return a + b;
    case Function::Subtract:
      return a - b;
    case Function::Multiply:
      return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
    case Function::Divide:
      return b == 0 ? -1 : a / b;
    case Function::Remainder:
      return b == 0 ? a : a % b;
    case Function::And:
      return a & b;
    case Function::Or:
      return a | b;
    case Function::Xor:
      return a ^ b;
    case Function::ShiftLeft:
      return shifts_out ? 0 : a << b;
    case Function::ShiftRightLogical:
      return shifts_out ? 0 : (a & ((int64_t{1} << bits) - 1)) >> b;
    default:
      return a;
  }
}

double float_function(Function function, double a, double b) {
  switch (function) {
    case Function::Negate:
      return -a;
    case Function::Abs:
      return std::abs(a);
    case Function::Floor:
      return std::floor(a);
    case Function::Exp:
      return std::exp(a);
    case Function::Log:
      return std::log(a);
    case Function::Tanh:
      return std::tanh(a);
    case Function::Logistic:
      return 1 / (1 + std::exp(-a));
    case Function::Sqrt:
      return std::sqrt(a);
    case Function::Rsqrt:
      return 1 / std::sqrt(a);
    case Function::Add:
      return a + b;
    case Function::Subtract:
      return a - b;
    case Function::Multiply:
      return a * b;
    case Function::Divide:
      return a / b;
    case Function::Remainder:
      return std::fmod(a, b);
    default:
      return a;
  }
}

double evaluate(Function function, DType type, double a, double b = 0, double c = 0) {
  switch (function) {
    case Function::Maximum:
      return std::isnan(a) || a > b ? a : b;
    case Function::Minimum:
      return std::isnan(a) || a < b ? a : b;
    case Function::Equal:
      return a == b ? 1 : 0;
    case Function::NotEqual:
      return a != b ? 1 : 0;
    case Function::Less:
      return a < b ? 1 : 0;
    case Function::LessEqual:
      return a <= b ? 1 : 0;
    case Function::Select:
      return a != 0 ? b : c;
    default:
      break;
  }
  if (is_float(type)) return float_function(function, a, b);
  if (function == Function::Convert && type == DType::Pred) return a != 0 ? 1 : 0;
  return wrapped(integer_function(function, static_cast<int64_t>(a), static_cast<int64_t>(b), type),
                 type);
}

// Gives the element at `at` of one node on one chip.
struct Element {
  const Program& program;
  const std::vector<OnChips>& inputs;
  const std::vector<OnChips>& values;
  const Node& node;
  int chip;
  int64_t index;
  Dims at;

  const Dims& dims(size_t operand) const {
    return program.nodes[node.operands[operand]].shape.dims;
  }
  const Numbers& all(size_t operand) const { return values[node.operands[operand]][chip]; }
  double read(size_t operand, const Dims& where) const {
    return all(operand)[index_of(where, dims(operand))];
  }
  double same(size_t operand) const {
    return operand < node.operands.size() ? all(operand)[index] : 0;
  }
  int64_t start(size_t first, size_t dim, const Dims& window) const {
    return std::clamp<int64_t>(static_cast<int64_t>(all(first + dim)[0]), 0,
                               dims(0)[dim] - window[dim]);
  }

  double operator()(const op::Parameter& op) const { return inputs[op.index][chip][index]; }
  double operator()(const op::Constant& op) const { return op.value.values()[index]; }
  double operator()(const op::Iota& op) const { return static_cast<double>(at[op.dimension]); }
  double operator()(const op::PartitionId& /*op*/) const { return chip; }
  double operator()(const op::GradientGate& /*op*/) const { return same(0); }
  double operator()(const op::Reshape& /*op*/) const { return same(0); }
  double operator()(const op::Broadcast& op) const { return read(0, pick(at, op.positions)); }
  double operator()(const op::Elementwise& op) const {
    return evaluate(op.function, node.shape.type, same(0), same(1), same(2));
  }

  double operator()(const op::Transpose& op) const {
    Dims from(at.size());
    for (size_t dim = 0; dim < at.size(); ++dim) from[op.order[dim]] = at[dim];
    return read(0, from);
  }

  double operator()(const op::Slice& op) const {
    Dims from = at;
    for (size_t dim = 0; dim < at.size(); ++dim)
      from[dim] = op.starts[dim] + at[dim] * op.steps[dim];
    return read(0, from);
  }

  double operator()(const op::Concatenate& op) const {
    Dims from = at;
    size_t piece = 0;
    for (; from[op.dimension] >= dims(piece)[op.dimension]; ++piece)
      from[op.dimension] -= dims(piece)[op.dimension];
    return read(piece, from);
  }

  double operator()(const op::DynamicSlice& /*op*/) const {
    Dims from = at;
    for (size_t dim = 0; dim < at.size(); ++dim) from[dim] += start(1, dim, node.shape.dims);
    return read(0, from);
  }

  double operator()(const op::DynamicUpdateSlice& /*op*/) const {
    Dims from = at;
    for (size_t dim = 0; dim < at.size(); ++dim) {
      from[dim] -= start(2, dim, dims(1));
      if (from[dim] < 0 || from[dim] >= dims(1)[dim]) return same(0);
    }
    return read(1, from);
  }

  double operator()(const op::Gather& /*op*/) const {
    const int64_t length = product(dims(0)) / dims(0)[0];
    const int64_t row =
        std::clamp<int64_t>(static_cast<int64_t>(all(1)[index / length]), 0, dims(0)[0] - 1);
    return all(0)[row * length + index % length];
  }

  double operator()(const op::ScatterAdd& /*op*/) const {
    const int64_t length = product(dims(0)) / dims(0)[0];
    double total = same(0);
    for (int64_t i = 0; i < std::ssize(all(1)); ++i) {
      if (static_cast<int64_t>(all(1)[i]) == at[0])
        total =
            evaluate(Function::Add, node.shape.type, total, all(2)[i * length + index % length]);
    }
    return total;
  }

  // The element of an operand whose dimensions `first` are at `here`, and whose others are at
  // `rest`.
  double read_split(size_t operand, const Dims& first, const Dims& here, const Dims& rest) const {
    Dims from(dims(operand).size());
    const Dims order = joined(first, other_dims(std::ssize(from), first));
    const Dims where = joined(here, rest);
    for (size_t i = 0; i < order.size(); ++i) from[order[i]] = where[i];
    return read(operand, from);
  }

  double operator()(const op::Reduce& op) const {
    const Dims sizes = pick(dims(0), op.dimensions);
    double total = 0;
    for (int64_t i = 0; i < product(sizes); ++i) {
      const double term = read_split(0, op.dimensions, coordinates_of(i, sizes), at);
      total = i == 0 ? term : evaluate(op.reducer, node.shape.type, total, term);
    }
    return total;
  }

  double operator()(const op::Dot& op) const {
    const DotDims& d = op.dims;
    const Dims sizes = pick(dims(0), d.left_contracted);
    const auto left_first = at.begin() + std::ssize(d.left_batch);
    const auto right_first = at.begin() + std::ssize(dims(0)) - std::ssize(sizes);
    double total = 0;
    for (int64_t i = 0; i < product(sizes); ++i) {
      const Dims shared = joined({at.begin(), left_first}, coordinates_of(i, sizes));
      total +=
          read_split(0, joined(d.left_batch, d.left_contracted), shared,
                     {left_first, right_first}) *
          read_split(1, joined(d.right_batch, d.right_contracted), shared, {right_first, at.end()});
    }
    return total;
  }

  double operator()(const op::Wait& /*op*/) const { return 0; }
  double operator()(const auto& /*op*/) const {
    bug("embeddings have a reference of their own, and the other ops have JAX");
  }

  double shipped(const op::Communicate& op) const {
    int64_t rest = index;
    for (auto arriving = op.shipments.begin(); arriving != op.shipments.end(); ++arriving) {
      if (arriving->to.value != chip) continue;
      if (rest >= arriving->count) {
        rest -= arriving->count;
        continue;
      }
      for (auto earlier = op.shipments.begin(); earlier != arriving; ++earlier)
        rest += earlier->from == arriving->from ? earlier->count : 0;
      return values[node.operands[0]][arriving->from.value][rest];
    }
    return 0;
  }

  double operator()(const op::Communicate& op) const {
    if (op.kind == CollectiveKind::AllToAllV) return shipped(op);
    const OnChips& sent = values[node.operands[0]];
    for (const std::vector<ChipId>& group : program.groups[op.groups]) {
      if (op.kind >= CollectiveKind::Permute) {
        if (group[1].value == chip) return sent[group[0].value][index];
        continue;
      }
      const int64_t rank = std::ranges::find(group, ChipId{chip}) - group.begin();
      if (rank == std::ssize(group)) continue;
      const int64_t block = node.shape.elements() / std::ssize(group);
      if (op.kind == CollectiveKind::AllGather) {
        size_t owner = 0;
        int64_t rest = index;
        for (; !op.blocks.empty() && rest >= op.blocks[owner]; ++owner) rest -= op.blocks[owner];
        return op.blocks.empty() ? sent[group[index / block].value][index % block]
                                 : sent[group[owner].value][rest];
      }
      if (op.kind == CollectiveKind::AllToAll)
        return sent[group[index / block].value][rank * block + index % block];
      int64_t place =
          op.kind == CollectiveKind::AllReduce ? index : rank * node.shape.elements() + index;
      if (!op.blocks.empty()) {
        if (index >= op.blocks[rank]) return 0;
        place = std::reduce(op.blocks.begin(), op.blocks.begin() + rank, index);
      }
      double total = sent[group[0].value][place];
      for (size_t i = 1; i < group.size(); ++i)
        total = evaluate(op.reducer, node.shape.type, total, sent[group[i].value][place]);
      return total;
    }
    return 0;
  }
};

}  // namespace

std::vector<OnChips> interpret(const Program& program, const std::vector<OnChips>& inputs) {
  std::vector<OnChips> values;
  values.reserve(program.nodes.size());
  for (const Node& node : program.nodes) {
    OnChips value(program.chips, Numbers(node.shape.elements()));
    for (int64_t index = 0; index < node.shape.elements(); ++index) {
      Element element{
          program, inputs, values, node, 0, index, coordinates_of(index, node.shape.dims)};
      for (; element.chip < program.chips; ++element.chip)
        value[element.chip][index] = std::visit(element, node.op);
    }
    values.push_back(std::move(value));
  }
  std::vector<OnChips> results;
  results.reserve(program.results.size());
  for (const ProgramResult& result : program.results) results.push_back(values[result.node]);
  return results;
}

}  // namespace podemu::test
