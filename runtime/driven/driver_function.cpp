#include "runtime/driven/driver_function.h"

#include "base/errors.h"
#include "base/text.h"
#include "chips.pb.h"
#include "runtime/driven/table_work.h"
#include "runtime/hlo/import.h"
#include "runtime/workloads/hlo/hlo_workload.h"
#include "runtime/workloads/hlo/signature.h"

namespace podemu {

const ArrayLayout* ArrayLayouts::find(const StateArray& array) {
  std::vector<Dims> origins;
  for (ChipId chip; chip.value < chips_; ++chip.value) origins.push_back(array.origin(chip));
  const ArrayLayout fresh{static_cast<int>(known_.size()), array};
  return &known_
              .try_emplace({array.shard.type, array.shard.dims, std::move(origins),
                            array.tables ? array.tables->name : ""},
                           fresh)
              .first->second;
}

DriverFunction::DriverFunction(const v1::LoadRequest& request,
                               const std::shared_ptr<const Stage>& base, const JobOptions& options,
                               ArrayLayouts& layouts)
    : name(excerpt(request.name())), options_(&options) {
  std::vector<ChipId> chips;
  for (const int chip : request.chips()) chips.push_back({chip});
  if (request.has_table_work()) {
    if (std::ssize(chips) != base->topology().chips())
      throw BadInput("the mesh of embedding tables must have all of the slice's chips");
    TableWork work(request.table_work(), chips);
    for (const StateArray& array : work.parameters) parameters.push_back(layouts.find(array));
    for (const StateArray& array : work.results) results.push_back(layouts.find(array));
    if (!parameters.empty()) tables = work.layout;
    workload_ = std::move(work.workload);
  } else {
    read_hlo(request.file(), std::move(chips), base->topology(), layouts);
  }
  const Executable& program = stage(base)->step();
  takes_over.resize(parameters.size());
  for (const std::optional<int> parameter : program.replaced_parameters) {
    if (parameter) takes_over[*parameter] = true;
  }
  hbm_peak = total_size(program.hbm_at_peak());
}

void DriverFunction::read_hlo(const std::string& file, std::vector<ChipId> chips,
                              const Topology& topology, ArrayLayouts& layouts) {
  hlo::Module module = hlo::Module::read(file);
  hlo::require_chips(module, topology.chips());
  module.place_devices(std::move(chips));
  const Signature signature(module);
  workload_ = hlo_workload(topology, module, signature, {}, 0);

  const auto layout_of = [&](const Signature::Array& array) {
    if (array.sharding) return layouts.find(array.placed());
    throw BadInput("XLA does not say how the chips share {}; give jit its sharding", array.label);
  };
  for (const Signature::Array& array : signature.parameters) parameters.push_back(layout_of(array));
  for (const Signature::Array& array : signature.results) results.push_back(layout_of(array));
}

const std::shared_ptr<const Stage>& DriverFunction::stage(
    const std::shared_ptr<const Stage>& base) {
  if (base_ == base) return stage_;
  stage_ =
      options_ == nullptr ? base : std::make_shared<Stage>(workload_, base->topology(), *options_);
  base_ = base;
  return stage_;
}

}  // namespace podemu
