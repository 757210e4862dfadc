#include "runtime/course/batch.h"

#include "base/errors.h"
#include "chip/passing_threads.h"

namespace podemu {
namespace {

void require_shapes(const Workload& workload, std::span<const Shape> wanted,
                    const std::vector<Tensor>& given) {
  if (given.size() != wanted.size()) {
    throw BadInput("workload {}: its feed must give the last {} parameters of `step`, and gave {}",
                   workload.name, wanted.size(), given.size());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].shape == wanted[i] && std::ssize(given[i].data) == wanted[i].bytes().count)
      continue;
    throw BadInput("workload {}: array {} of its feed must be {}, and is {} in {} bytes",
                   workload.name, i, to_string(wanted[i]), to_string(given[i].shape),
                   given[i].data.size());
  }
}

}  // namespace

FedBatch make_batch(const Workload& workload, const Executable& step, const Hardware& hardware,
                    int64_t number) {
  const size_t first = workload.start.results.size();
  const std::span<const Shape> shapes = std::span(step.parameters).subspan(first);
  const int chips = workload.step.chips;
  Bytes size;
  for (const Shape& shape : shapes) size += shape.bytes() * chips;
  constexpr Bytes kWorthAThread = kKiB * 512;
  PassingThreads threads(size.count / kWorthAThread.count);

  FedBatch batch{std::vector<std::vector<Tensor>>(chips)};
  threads.parallel_for(chips, [&](int64_t chip) {
    batch.inputs[chip] = workload.feed.batch(number, {static_cast<int32_t>(chip)});
    require_shapes(workload, shapes, batch.inputs[chip]);
  });
  for (const LookupSite& site : step.lookups) {
    std::vector<BagArrays> bags;
    bags.reserve(chips);
    for (const std::vector<Tensor>& inputs : batch.inputs) {
      bags.push_back(BagArrays::of(*site.layout, inputs[site.parameters.ids - first],
                                   inputs[site.parameters.offsets - first]));
    }
    try {
      batch.counts.push_back(count_ids(bags, hardware, threads));
    } catch (const BadInput& error) {
      throw BadInput("in step {}, {}", number, error.what());
    }
  }
  return batch;
}

std::vector<IdCounts> typical_counts(const Workload& workload, const Executable& step,
                                     const Hardware& hardware) {
  if (step.lookups.empty()) return {};
  if (!workload.feed.distribution) return make_batch(workload, step, hardware, 0).counts;
  std::vector<IdCounts> counts;
  counts.reserve(step.lookups.size());
  for (const LookupSite& site : step.lookups) {
    counts.push_back(expect_ids(*site.layout, hardware, [&](int table) {
      return workload.feed.distribution(site.layout->spec(), table);
    }));
  }
  return counts;
}

}  // namespace podemu
