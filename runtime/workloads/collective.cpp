#include "runtime/workloads/collective.h"

#include <algorithm>

#include "base/errors.h"
#include "base/log.h"
#include "runtime/program/mesh.h"
#include "runtime/program/random.h"

namespace podemu {
namespace {

// Each chip's data follows from a formula, so that what it should end up with does too.
class TestData {
 public:
  TestData(ProgramBuilder& builder, DType type, uint64_t seed)
      : builder_(builder), type_(type), key_(random_key(builder, seed, 0)) {}

  Value positions(int64_t count) const { return builder_.iota({DType::U32, {count}}, 0); }

  // The inputs of chips `first` up to `end`, summed. The sum telescopes, so it needs no loop, and
  // it is exact in any order: every partial sum is a whole number that the type can hold.
  Value sum_of(const Value& first, const Value& end, const Value& position) const {
    return convert(level(end, position) - level(first, position), type_);
  }

  Value of(const Value& chip, const Value& position) const {
    return sum_of(chip, chip + 1, position);
  }

 private:
  Value level(const Value& chip, const Value& position) const {
    // bf16 holds whole numbers only up to 256, and a sum on 4,096 chips has 2,048 separate runs.
    const int bits = type_ == DType::BF16 ? (builder_.chips() <= 32 ? 4 : 1) : 12;
    return convert(random_bits(random_bits(key_, chip), position) >> (32 - bits), DType::S32);
  }

  ProgramBuilder& builder_;
  DType type_;
  Value key_;
};

Groups ring_shift(const Topology& topology) {
  const auto* longer =
      std::ranges::find_if(topology.extent(), [](int length) { return length > 1; });
  const auto axis = (longer - topology.extent().begin()) % kAxes;
  Groups pairs;
  for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
    Coord next = topology.coord(chip);
    next[axis] = (next[axis] + 1) % topology.extent()[axis];
    pairs.push_back({chip, topology.chip_at(next)});
  }
  return pairs;
}

Value communicate(CollectiveKind kind, const Value& input, const Groups& groups) {
  switch (kind) {
    case CollectiveKind::AllReduce:
      return all_reduce(input, groups);
    case CollectiveKind::AllGather:
      return all_gather(input, groups);
    case CollectiveKind::ReduceScatter:
      return reduce_scatter(input, groups);
    case CollectiveKind::AllToAll:
      return all_to_all(input, groups);
    default:
      return permute(input, groups);
  }
}

Value expected_output(CollectiveKind kind, ProgramBuilder& builder, const TestData& data,
                      int64_t elements, const Groups& groups) {
  const int chips = builder.chips();
  const int64_t block = elements / chips;
  const Value me = builder.partition_id();
  const Value none = builder.scalar(DType::U32, 0);
  const Value all = builder.scalar(DType::U32, chips);
  const Value own_block = me * static_cast<double>(block % (int64_t{1} << 32));
  if (kind == CollectiveKind::AllReduce) return data.sum_of(none, all, data.positions(elements));
  if (kind == CollectiveKind::ReduceScatter)
    return data.sum_of(none, all, own_block + data.positions(block));
  if (kind == CollectiveKind::Permute) {
    std::vector<double> sources(chips);
    for (const std::vector<ChipId>& pair : groups) sources[pair[1].value] = pair[0].value;
    return data.of(gather(builder.constant(Tensor::of({DType::U32, {chips}}, sources)), me),
                   data.positions(elements));
  }
  const Shape blocks{DType::U32, {chips, block}};
  const Value position = builder.iota(blocks, 1);
  return reshape(data.of(builder.iota(blocks, 0),
                         kind == CollectiveKind::AllToAll ? own_block + position : position),
                 {elements});
}

}  // namespace

Workload collective_workload(const Topology& topology, CollectiveKind kind, Bytes size, DType type,
                             uint64_t seed) {
  const int chips = topology.chips();
  const bool in_blocks = kind != CollectiveKind::AllReduce && kind != CollectiveKind::Permute;
  const Bytes unit{width(type) * (in_blocks ? chips : 1)};
  const int64_t elements = size.count / unit.count * unit.count / width(type);
  if (type == DType::Pred &&
      (kind == CollectiveKind::AllReduce || kind == CollectiveKind::ReduceScatter)) {
    throw BadInput("{} adds, and pred cannot be added; use a number type such as u8", name(kind));
  }
  if (size.count % unit.count != 0) {
    log("{} bytes are rounded down to {}, a multiple of {}", size.count, elements * width(type),
        unit.count);
  }
  const Groups everyone = Mesh(topology, {{"all", chips}}).groups({"all"});
  const Groups groups = kind == CollectiveKind::Permute ? ring_shift(topology) : everyone;
  const int64_t input_elements = kind == CollectiveKind::AllGather ? elements / chips : elements;

  ProgramBuilder start(chips);
  const TestData inputs(start, type, seed);
  start.output(inputs.of(start.partition_id(), inputs.positions(input_elements)));

  ProgramBuilder step(chips);
  step.label("input");
  const Value input = step.parameter({type, {input_elements}});
  step.label("output");
  const Value output = communicate(kind, input, groups);
  step.output(output);

  ProgramBuilder check(chips);
  const Value result = check.parameter(output.shape);
  const Value wrong = not_equal(
      result, expected_output(kind, check, TestData(check, type, seed), elements, groups));
  check.output(all_reduce(sum(convert(wrong, DType::F32), {0}), everyone));

  return {.name = std::string(name(kind)),
          .start = start.program(),
          .step = step.program(),
          .summary =
              fmt::format("{} of {} a chip", to_string(Bytes{elements * width(type)}), name(type)),
          .check = check.program()};
}

}  // namespace podemu
