#include "runtime/workloads/collective.h"

#include <algorithm>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/workloads/test_data.h"

namespace podemu {
namespace {

// By chip. The members of a group hold the data of consecutive sources, in the order of their
// ranks.
struct Sources {
  std::vector<int64_t> own;
  std::vector<int64_t> first;
  std::vector<int64_t> end;

  Sources(const Groups& groups, int chips) : own(chips), first(chips), end(chips) {
    int64_t next = 0;
    for (const std::vector<ChipId>& group : groups) {
      const int64_t start = next;
      for (const ChipId chip : group) {
        own[chip.value] = next++;
        first[chip.value] = start;
        end[chip.value] = start + std::ssize(group);
      }
    }
  }
};

Groups next_along_first_axis(const Topology& topology) {
  const auto* longer =
      std::ranges::find_if(topology.extent(), [](int length) { return length > 1; });
  const auto axis = static_cast<int>((longer - topology.extent().begin()) % kAxes);
  Groups pairs;
  for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
    Coord next = topology.coord(chip);
    next[axis] = (next[axis] + 1) % topology.extent()[axis];
    pairs.push_back({chip, topology.is_twisted() ? topology.peer(chip, port_along(axis, 1))
                                                 : topology.chip_at(next)});
  }
  return pairs;
}

Groups next_in_rank(const Groups& groups) {
  Groups pairs;
  for (const std::vector<ChipId>& group : groups) {
    for (size_t rank = 0; rank < group.size(); ++rank)
      pairs.push_back({group[rank], group[(rank + 1) % group.size()]});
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

Value expected_output(CollectiveKind kind, const TestData& data, int64_t elements,
                      const Sources& sources, const Groups& groups) {
  if (kind == CollectiveKind::Permute) {
    std::vector<int64_t> senders(sources.own.size());
    for (const std::vector<ChipId>& pair : groups)
      senders[pair[1].value] = sources.own[pair[0].value];
    return data.of(data.on_this_chip(senders), data.positions(elements));
  }
  const int64_t members = std::ssize(groups[0]);
  const int64_t block = elements / members;
  const Value first = data.on_this_chip(sources.first);
  const Value end = data.on_this_chip(sources.end);
  const Value own_block =
      (data.on_this_chip(sources.own) - first) * static_cast<double>(block % (int64_t{1} << 32));
  if (kind == CollectiveKind::AllReduce) return data.sum_of(first, end, data.positions(elements));
  if (kind == CollectiveKind::ReduceScatter)
    return data.sum_of(first, end, own_block + data.positions(block));
  const Shape blocks{DType::U32, {members, block}};
  const Value position = first.builder->iota(blocks, 1);
  return reshape(data.of(first + first.builder->iota(blocks, 0),
                         kind == CollectiveKind::AllToAll ? own_block + position : position),
                 {elements});
}

// As nccl-tests has it.
double bus_factor(CollectiveKind kind, double members) {
  if (kind == CollectiveKind::Permute) return 1;
  return (members - 1) / members * (kind == CollectiveKind::AllReduce ? 2 : 1);
}

}  // namespace

Workload collective_workload(const Topology& topology, CollectiveKind kind, Bytes size, DType type,
                             uint64_t seed, const std::optional<Groups>& given_groups) {
  const int chips = topology.chips();
  const Groups members = given_groups.value_or(whole_slice(chips));
  require_groups(members, chips);
  const int64_t largest = std::ssize(std::ranges::max(members, {}, &std::vector<ChipId>::size));
  const bool in_blocks = kind != CollectiveKind::AllReduce && kind != CollectiveKind::Permute;
  const Bytes unit{width(type) * (in_blocks ? largest : 1)};
  const int64_t elements = size.count / unit.count * unit.count / width(type);
  if (type == DType::Pred &&
      (kind == CollectiveKind::AllReduce || kind == CollectiveKind::ReduceScatter)) {
    throw BadInput("{} adds, and pred cannot be added; use a number type such as u8", name(kind));
  }
  Groups groups = members;
  if (kind == CollectiveKind::Permute)
    groups = given_groups ? next_in_rank(members) : next_along_first_axis(topology);
  const Sources sources(members, chips);
  const int64_t input_elements = kind == CollectiveKind::AllGather ? elements / largest : elements;

  ProgramBuilder start(chips);
  const TestData inputs(start, type, seed);
  start.output(inputs.of(inputs.on_this_chip(sources.own), inputs.positions(input_elements)));

  ProgramBuilder step(chips);
  step.label("input");
  const Value input = step.parameter({type, {input_elements}});
  step.label("output");
  const Value output = communicate(kind, input, groups);
  step.output(output);

  const Bytes used{elements * width(type)};
  if (used != size)
    log("{} bytes are rounded down to {}, a multiple of {}", size.count, used.count, unit.count);
  return {
      .name = std::string(name(kind)),
      .start = start.program(),
      .step = step.program(),
      .summary = fmt::format("{} of {} a chip{}", to_string(used), name(type),
                             given_groups ? ", in " + counted(std::ssize(members), "group") : ""),
      .check = checking_program(chips, output.shape, seed,
                                [&](const TestData& data) {
                                  return expected_output(kind, data, elements, sources, groups);
                                }),
      .payload = Payload{used, bus_factor(kind, static_cast<double>(largest))},
      .identity = fmt::format("{} bytes of {}, seed {}", size.count, name(type), seed)};
}

}  // namespace podemu
