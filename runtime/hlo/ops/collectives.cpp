#include <algorithm>
#include <ranges>

#include "runtime/hlo/devices.h"
#include "runtime/hlo/importer.h"

namespace podemu::hlo {
namespace {

const Module& module_of(const Site& site) { return site.importer.session().module; }

// Without a channel, its numbers are those of replicas.
bool is_among_replicas(const Site& site) { return !site.attributes().has("channel_id"); }

bool stays_on_its_chip(const Site& site) {
  return module_of(site).chips() == 1 || (module_of(site).replicas == 1 && is_among_replicas(site));
}

Groups each_alone(int chips) {
  Groups groups;
  for (ChipId chip; chip.value < chips; ++chip.value) groups.push_back({chip});
  return groups;
}

Groups on_chips(const Site& site, Groups groups) {
  for (ChipId& device : groups | std::views::join) device = module_of(site).chip_of(device);
  return groups;
}

Groups groups_of(const Site& site) {
  const int chips = site.builder().chips();
  const bool may_be_global =
      site.instruction.opcode != "all-to-all" && site.instruction.opcode != "collective-broadcast";
  if (stays_on_its_chip(site) ||
      (module_of(site).partitions == 1 && !is_among_replicas(site) && !may_be_global))
    return each_alone(chips);
  // It lists replicas, each of which stands for all its partitions.
  if (module_of(site).replicas == 1 && may_be_global &&
      site.attributes()["use_global_device_ids"] != "true")
    return on_chips(site, whole_slice(chips));
  return on_chips(site, read_groups(site.attributes(), chips));
}

Function reducer_of(const Site& site) {
  const std::optional<Function> reducer = reducer_in(site.callee());
  if (!reducer)
    throw BadInput(
        "chips can only add, multiply, take a minimum or maximum, or combine bits; all-gather and "
        "then reduce");
  return *reducer;
}

Values for_each_array(const Site& site, auto collective) {
  const Groups groups = groups_of(site);
  Values arrays = site.arrays();
  for (Value& array : arrays) array = collective(array, groups);
  return arrays;
}

// Without a dimension, it has an operand for each chip of a group.
Values all_to_all_of(const Site& site) {
  const Groups groups = groups_of(site);
  if (site.attributes().has("dimensions"))
    return {all_to_all(site[0], groups, site.dimension(), site.dimension())};
  const Dims dims = site[0].dims();
  Values pieces = site.arrays();
  for (Value& piece : pieces) piece = reshape(piece, joined({1}, dims));
  const Value arrived = all_to_all(concatenate(pieces, 0), groups);
  for (const auto [rank, piece] : std::views::enumerate(pieces))
    piece =
        reshape(slice(arrived, joined({rank}, Dims(dims.size())), joined({rank + 1}, dims)), dims);
  return pieces;
}

Values permute_of(const Site& site) {
  const std::string_view pairs = site.attributes().required("source_target_pairs");
  if (!stays_on_its_chip(site))
    return {permute(site[0], on_chips(site, read_lists(pairs, site.builder().chips())))};
  return {read_lists(pairs, 1).empty() ? site.builder().filled(site[0].shape, 0) : site[0]};
}

// The chips that have it double in each round. Those in no group get zeros.
Values broadcast_of(const Site& site) {
  const Groups groups = groups_of(site);
  ProgramBuilder& builder = site.builder();
  std::vector<double> ranks(builder.chips(), -1);
  size_t largest = 0;
  for (const std::vector<ChipId>& group : groups) {
    largest = std::max(largest, group.size());
    for (const auto [rank, chip] : std::views::enumerate(group))
      ranks[chip.value] = static_cast<double>(rank);
  }
  const Value table = builder.constant(Tensor::of({DType::S32, {builder.chips()}}, ranks));
  const Value rank = gather(table, builder.partition_id());
  Value x = select(equal(rank, 0), site[0], 0);
  for (size_t have = 1; have < largest; have *= 2) {
    Groups pairs;
    for (const std::vector<ChipId>& group : groups) {
      for (size_t from = 0; from < have && from + have < group.size(); ++from)
        pairs.push_back({group[from], group[from + have]});
    }
    const Value arrived = permute(x, pairs);
    x = select(less(rank, static_cast<double>(have)), x, arrived);
  }
  return {x};
}

Values own_number(const Site& site, int64_t count) {
  ProgramBuilder& builder = site.builder();
  if (count == 1) return {builder.scalar(DType::U32, 0)};
  const std::vector<ChipId>& chips = module_of(site).device_chips;
  if (std::ranges::is_sorted(chips)) return {builder.partition_id()};
  const Dims devices = devices_by_chip(chips).value();
  const Value table = builder.constant(
      Tensor::of({DType::U32, {std::ssize(devices)}}, {devices.begin(), devices.end()}));
  return {gather(table, builder.partition_id())};
}

Values all_reduce_of(const Site& site) {
  return for_each_array(site, [&](const Value& x, const Groups& groups) {
    return all_reduce(x, groups, reducer_of(site));
  });
}

Values all_gather_of(const Site& site) {
  return for_each_array(site, [&](const Value& x, const Groups& groups) {
    return all_gather(x, groups, site.dimension());
  });
}

Values reduce_scatter_of(const Site& site) {
  return for_each_array(site, [&](const Value& x, const Groups& groups) {
    return reduce_scatter(x, groups, site.dimension(), reducer_of(site));
  });
}

// The asynchronous forms are done at their start, since our own passes place the waits. A start
// gives its operands, its results, and scalars for the runtime.
template <Rule kWhole>
Values start_of(const Site& site) {
  Values all = site.arrays();
  all.append_range(kWhole(site));
  while (all.size() < site.instruction.type.arrays.size())
    all.push_back(site.builder().filled(site.shape(all.size()), 0));
  return all;
}

Values done_of(const Site& site) {
  const size_t results = site.instruction.type.arrays.size();
  return site.arrays() | std::views::drop(results) | std::views::take(results) |
         std::ranges::to<Values>();
}

}  // namespace

Rules collective_rules() {
  return {
      {"all-reduce", all_reduce_of},
      {"all-reduce-start", all_reduce_of},
      {"all-reduce-done", [](const Site& site) { return site.arrays(); }},
      {"all-gather", all_gather_of},
      {"all-gather-start", start_of<all_gather_of>},
      {"all-gather-done", done_of},
      {"reduce-scatter", reduce_scatter_of},
      {"all-to-all", all_to_all_of},
      {"collective-permute", permute_of},
      {"collective-permute-start", start_of<permute_of>},
      {"collective-permute-done", done_of},
      {"collective-broadcast", broadcast_of},
      {"partition-id",
       [](const Site& site) { return own_number(site, module_of(site).partitions); }},
      {"replica-id", [](const Site& site) { return own_number(site, module_of(site).replicas); }}};
}

}  // namespace podemu::hlo
