#include "runtime/driven/table_work.h"

#include <ranges>

#include "base/errors.h"
#include "chip/passing_threads.h"
#include "chips.pb.h"
#include "runtime/course/holdings.h"
#include "runtime/hlo/module.h"
#include "runtime/program/embeddings.h"

namespace podemu {
namespace {

EmbeddingSpec spec_of(const v1::TableWork& request) {
  EmbeddingSpec spec{.name = request.name(),
                     .samples = request.samples(),
                     .optimizer = {parse_optimizer(request.optimizer())},
                     .unit = parse_embedding_unit(request.unit()),
                     .seed = request.seed()};
  for (const v1::TableWork::Table& table : request.tables()) {
    spec.tables.push_back({table.name(), table.rows(), table.width(), table.ids_per_sample(),
                           parse_combiner(table.combiner()), parse_table_sharding(table.sharding()),
                           table.deviation()});
  }
  return spec;
}

std::shared_ptr<const Split> split_by_device(const std::vector<ChipId>& chips) {
  const std::optional<Dims> devices = hlo::devices_by_chip(chips);
  if (!devices) throw BadInput("the mesh of embedding tables must have each chip once");
  return std::make_shared<Split>(Split{std::ssize(chips), *devices});
}

}  // namespace

TableWork::TableWork(const v1::TableWork& request, const std::vector<ChipId>& chips) {
  const int count = static_cast<int>(chips.size());
  const Embeddings embeddings(spec_of(request), count);
  layout = std::make_shared<TableLayout>(embeddings.layout());
  ProgramBuilder start(count);
  ProgramBuilder step(count);
  if (request.kind() == v1::TableWork::CREATE) {
    step.output(embeddings.create(step));
  } else {
    start.output(embeddings.create(start));
    const Value tables = embeddings.tables(step);
    const Lookup lookup = embeddings.lookup(tables, embeddings.bags(step, request.is_weighted()));
    if (request.kind() == v1::TableWork::LOOKUP) {
      step.output(lookup.pooled);
    } else {
      const Value gradient = step.parameter(lookup.pooled.shape);
      const Value rate = step.parameter({DType::F32, {}});
      embeddings.update(lookup, gradient, rate, step.parameter({DType::F32, {}}));
    }
    // Each call is priced from its own ids, so empty bags will do for the typical ones.
    workload.feed.batch = [shapes = step.program().parameters](int64_t, ChipId) {
      std::vector<Tensor> zeros;
      for (const Shape& shape : shapes | std::views::drop(1))
        zeros.push_back({shape, std::vector<std::byte>(shape.bytes().count)});
      return zeros;
    };
  }
  workload.name = request.name();
  workload.start = start.program();
  workload.step = step.program();

  const std::shared_ptr<const Split> by_device = split_by_device(chips);
  const auto placed = [&](const Shape& shard) -> StateArray {
    if (shard.type == DType::Tables) return tables_array(0, shard, *layout);
    return {0, shard, shard.rank() == 0 ? Sharding() : Sharding{"", {by_device}}};
  };
  for (const Shape& shard : workload.step.parameters) parameters.push_back(placed(shard));
  for (const ProgramResult& result : workload.step.results)
    results.push_back(placed(workload.step.nodes[result.node].shape));
}

IdCounts count_driver_ids(const TableLayout& layout, const StateArray& ids, const std::byte* data,
                          const Hardware& hardware) {
  constexpr int64_t kWorthAThread = 1 << 16;
  const int64_t room = layout.room_for_ids();
  const auto* all_ids = reinterpret_cast<const int64_t*>(data);
  const auto* all_offsets = reinterpret_cast<const int32_t*>(all_ids + room * layout.chips());
  std::vector<BagArrays> bags;
  for (const int64_t device : ids.sharding.splits[0]->of_chip) {
    bags.push_back({&layout, all_ids + device * room, all_offsets + device * (layout.bags() + 1)});
    bags.back().require_valid(static_cast<int>(device));  // To name the sample as the driver does.
  }
  PassingThreads threads(room * layout.chips() / kWorthAThread);
  return count_ids(bags, hardware, threads);
}

}  // namespace podemu
