#include "runtime/course/stage.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "chip/sparse/row_store.h"
#include "runtime/course/batch.h"

namespace podemu {
namespace {

Workload prepared(Workload workload, const Topology& topology, const JobOptions& options) {
  for (Program* program : {&workload.start, &workload.step})
    *program = prepare(*program, topology, options.hardware.ici, options.algorithm);
  return workload;
}

void require_coherent(const Workload& workload, const Executable& start, const Executable& step) {
  const int64_t given = std::ssize(start.results);
  const bool is_fed = given < std::ssize(step.parameters);
  if (!start.parameters.empty() || given > std::ssize(step.parameters) ||
      is_fed != bool{workload.feed.batch} ||
      !std::equal(start.results.begin(), start.results.end(), step.parameters.begin())) {
    throw BadInput(
        "workload {}: `start` must take nothing, and give exactly the parameters of `step`, in "
        "order, but for the last ones if there is a feed",
        workload.name);
  }
  if (std::ranges::any_of(step.replaced_parameters,
                          [&](std::optional<int> it) { return it >= given; }))
    throw BadInput("workload {}: a parameter that is fed cannot be updated", workload.name);
  for (const LookupSite& site : step.lookups) {
    if (std::min(site.parameters.ids, site.parameters.offsets) >= given &&
        site.parameters.tables < given)
      continue;
    throw BadInput(
        "workload {}: the tables '{}' must come from `start`, and their ids and offsets from the "
        "feed",
        workload.name, excerpt(site.layout->spec().name));
  }
  const auto loss = static_cast<size_t>(workload.loss.value_or(0));
  if (workload.loss && (loss >= step.results.size() || step.results[loss].elements() != 1)) {
    throw BadInput("workload {}: its loss must be the number of a scalar result of `step`",
                   workload.name);
  }
}

void require_hosts_fit(const Hardware& hardware, const Executable& step) {
  std::map<int, Bytes> sizes;  // By parameter.
  for (const LookupSite& site : step.lookups) {
    if (site.layout->spec().unit != EmbeddingUnit::Host) continue;
    sizes[site.parameters.tables] = step.parameters[site.parameters.tables].bytes() *
                                    std::min(site.layout->chips(), hardware.host.chips);
  }
  Bytes needed;
  for (const auto& [parameter, size] : sizes) needed += size;
  if (needed <= hardware.host.memory) return;
  throw BadInput(
      "the tables need {} on a TPU host, which has {}; use a larger slice or smaller tables, or "
      "--assume host-memory=SIZE",
      to_string(needed), to_string(hardware.host.memory));
}

// Ids are counted only for a workload that is known to be sound, and to fit.
std::vector<IdCounts> checked_counts(const Workload& workload, const Executable& start,
                                     const Executable& step, const Hardware& hardware) {
  require_coherent(workload, start, step);
  require_hbm_fits(hardware, step.hbm_at_peak());
  require_hbm_fits(hardware, start.hbm_at_peak());
  require_hosts_fit(hardware, step);
  return typical_counts(workload, step, hardware);
}

// `checked` holds the splits that are known to be sound, since many arrays share each.
void require_fits(const StateArray& array, int chips, std::set<const Split*>& checked) {
  const auto is_sound = [&](const std::shared_ptr<const Split>& split) {
    if (!split || !checked.insert(split.get()).second) return true;
    const std::set<int64_t> blocks(split->of_chip.begin(), split->of_chip.end());
    return std::ssize(split->of_chip) == chips && std::ssize(blocks) == split->blocks &&
           *blocks.begin() == 0 && *blocks.rbegin() == split->blocks - 1;
  };
  if (std::ssize(array.sharding.splits) <= array.shard.rank() &&
      std::ranges::all_of(array.sharding.splits, is_sound))
    return;
  throw BadInput(
      "the sharding of '{}' must have at most one split a dimension, each of which gives every "
      "chip "
      "a block, and every block a chip",
      array.sharding.name);
}

// An array without a sharding is each chip's own, as if the chips were its first dimension.
std::vector<StateArray> state_arrays(const Workload& workload, const Executable& step, int chips) {
  const std::shared_ptr<const Split> by_chip = split_by_chip(chips);
  std::vector<StateArray> arrays;
  std::set<const Split*> checked{by_chip.get()};
  std::set<std::string> names;
  for (const std::optional<int> parameter : step.replaced_parameters) {
    if (!parameter) continue;
    StateArray& array = arrays.emplace_back(StateArray{*parameter, step.parameters[*parameter]});
    if (array.shard.type == DType::Tables) {
      const auto site = std::ranges::find(
          step.lookups, *parameter, [](const LookupSite& it) { return it.parameters.tables; });
      if (site == step.lookups.end())
        throw BadInput("workload {}: only Embeddings::update can change tables", workload.name);
      array = tables_array(*parameter, array.shard, *site->layout);
    } else if (const auto given = workload.shardings.find(*parameter);
               given != workload.shardings.end()) {
      array.sharding = given->second;
    } else {
      array.shard.dims.insert(array.shard.dims.begin(), 1);
      array.sharding = {fmt::format("parameter {}", *parameter), {by_chip}};
    }
    require_fits(array, chips, checked);
    if (!names.insert(array.sharding.name).second)
      throw BadInput("two shardings are called '{}'; give each a name", array.sharding.name);
  }
  return arrays;
}

}  // namespace

Stage::Stage(Workload workload, Topology topology, const JobOptions& options)
    : options_(options),
      topology_(std::move(topology)),
      workload_(prepared(std::move(workload), topology_, options)),
      start_(compile(workload_.start, topology_, options.precision)),
      step_(compile(workload_.step, topology_, options.precision)),
      pricer_(options.hardware, topology_, options.routing, step_,
              checked_counts(workload_, start_, step_, options.hardware)),
      holdings_(std::make_shared<Holdings>(state_arrays(workload_, step_, topology_.chips()),
                                           topology_.chips(), options.hardware)) {}

Picoseconds Stage::healthy_step_time() const {
  if (!healthy_step_time_) healthy_step_time_ = pricer_.steady_step_time(*pricer_.fabric({}));
  return *healthy_step_time_;
}

LinkBytes Stage::healthy_step_bytes() const {
  const std::shared_ptr<const PricedFabric> fabric = pricer_.fabric({});
  LinkBytes bytes(topology_);
  for (const Step& op : step_.steps) {
    if (op.uses_links()) bytes.add(fabric->prices[op.schedule_number].bytes);
  }
  return bytes;
}

int64_t Stage::ops_before_update() const {
  const auto is_state = [&](int number) {
    const Buffer& buffer = step_.buffers[number];
    return buffer.home == Buffer::Home::Parameter ||
           (buffer.home == Buffer::Home::Result && step_.replaced_parameters[buffer.place]);
  };
  return std::ranges::find_if(
             step_.steps,
             [&](const Step& op) { return std::ranges::any_of(op.outputs, is_state); }) -
         step_.steps.begin();
}

HostNeed Stage::host_need() const {
  Executable fitted = step_;
  fitted.arena_size = fit_exchanges(fitted, pricer_.typical_load().traffics);
  const Executable checker =
      workload_.check ? compile(*workload_.check, topology_, options_.precision) : Executable();
  HostNeed need;
  Bytes scratch;
  Bytes arena;
  for (const Executable* executable : {&start_, &std::as_const(fitted), &checker}) {
    scratch = std::max(scratch, executable->scratch_size);
    arena = std::max(arena, executable->arena_size);
    for (const Step& step : executable->steps) {
      if (step.kernel)
        need.for_each_thread = std::max(need.for_each_thread, step.kernel->host_scratch());
    }
  }
  need.for_each_chip = scratch + arena;
  // Large tables take memory only as their rows are updated.
  std::map<int, Bytes> tables;  // By parameter.
  for (const LookupSite& site : step_.lookups)
    tables[site.parameters.tables] = RowStore::fixed_size(*site.layout);
  for (const auto& [parameter, size] : tables) need.for_each_chip += size;
  const auto add = [&](const Shape& shape) {
    if (shape.type != DType::Tables) need.for_each_chip += shape.bytes();
  };
  std::ranges::for_each(step_.parameters, add);
  for (size_t i = 0; i < step_.results.size(); ++i) {
    if (!step_.replaced_parameters[i]) add(step_.results[i]);
  }
  return need;
}

}  // namespace podemu
