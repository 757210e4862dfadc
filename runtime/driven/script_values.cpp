#include "runtime/driven/script_values.h"

#include <ranges>

#include "base/errors.h"
#include "chips.pb.h"

namespace podemu {

std::vector<Handle> ScriptValues::handles() const {
  return std::views::values(arrays_) | std::ranges::to<std::vector>();
}

int64_t ScriptValues::restore(const std::shared_ptr<const Stage>& stage, int64_t last_step) {
  if (stage_) count_usage(1);
  pod_.free(handles());
  arrays_.clear();
  if (take_shape(stage)) programs_.clear();
  const std::optional<Manifest> manifest = newest(last_step);
  saved_step_ = manifest ? manifest->moment.step : 0;
  next_call_ = script_.first_of(saved_step_);
  const std::shared_ptr<const Holdings> held = script_.holdings_before(next_call_);
  for (const auto [number, array] :
       std::views::zip(script_.arrays_before(next_call_), held->arrays()))
    arrays_[number] = pod_.put_zeros(array.shard);
  if (manifest) read(*manifest, {held->arrays(), handles()});
  count_usage(-1);
  return saved_step_;
}

bool ScriptValues::save(const Moment& now) {
  if (!write(now, {script_.holdings_before(next_call_)->arrays(), handles()})) return false;
  // A job goes back further than its newest checkpoint only if that is damaged.
  if (const std::vector<int64_t> kept = folder().steps(); kept.size() > 1)
    pod_.idle_during([&] { script_.forget_data_before(script_.first_of(kept.back())); });
  return true;
}

void ScriptValues::replace(const std::vector<ChipId>& chips) {
  count_usage(1);
  copy_from_replicas(chips, {script_.holdings_before(next_call_)->arrays(), handles()});
  count_usage(-1);
}

int ScriptValues::program_of(DriverFunction& function) {
  if (const auto known = programs_.find(&function); known != programs_.end()) return known->second;
  return programs_[&function] =
             pod_.load(function.stage(stage_)->workload().step, job_.options().precision);
}

// Gives all of the call's arguments.
std::vector<Handle> ScriptValues::put_inputs(const Script::Entry& call) {
  std::vector<Handle> arguments;
  std::vector<Handle> inputs;
  std::vector<const StateArray*> layouts;
  for (const auto [array, layout] : std::views::zip(call.arguments, call.function->parameters)) {
    arguments.push_back(array > 0 ? arrays_.at(array) : pod_.new_handle(layout->array.shard));
    if (array > 0) continue;
    inputs.push_back(arguments.back());
    layouts.push_back(&layout->array);
  }
  if (inputs.empty()) return arguments;

  std::vector<std::vector<Tensor>> shards(stage_->topology().chips());
  const auto cut = [&] {
    const auto data = call.data_size.count > 0 ? script_.data_of(next_call_)
                                               : std::make_shared<std::string_view>();
    check(std::ssize(*data) == call.data_size.count, "a call's data are logged whole");
    const auto* next = reinterpret_cast<const std::byte*>(data->data());
    for (const StateArray* layout : layouts) {
      for (ChipId chip; chip.value < std::ssize(shards); ++chip.value)
        shards[chip.value].push_back(layout->cut(next, chip));
      next += layout->whole().bytes().count;
    }
  };
  try {
    call.data_size < kMiB ? cut() : pod_.idle_during(cut);
  } catch (const std::system_error& error) {
    throw JobFailure("the job cannot go back as far as call {}, whose inputs have gone: {}",
                     next_call_, error.what());
  }
  pod_.refill(inputs, std::move(shards));
  return arguments;
}

std::optional<double> ScriptValues::step(const Grant& grant, int64_t number,
                                         const Regrant& regrant) {
  const Script::Entry& call = script_.entry(next_call_);
  DriverFunction& function = *call.function;
  pod_.set_step(number);
  const int program = program_of(function);
  const Clock::time_point started = Clock::now();
  const std::vector<Handle> arguments = put_inputs(call);
  const Executable& executable = function.stage(stage_)->step();
  std::vector<Handle> results;
  std::vector<Handle> made;
  for (const auto [shape, parameter] :
       std::views::zip(executable.results, executable.replaced_parameters)) {
    results.push_back(parameter ? arguments[*parameter]
                                : made.emplace_back(pod_.new_handle(shape)));
  }

  // A call that is broken off leaves the arrays as they were, for a standby to copy.
  if (!execute(program, arguments, results, grant, regrant)) {
    for (const auto [array, handle] : std::views::zip(call.arguments, arguments)) {
      if (array <= 0) made.push_back(handle);
    }
    pod_.free(made);
    return std::nullopt;
  }
  std::vector<Handle> spent;
  spent.reserve(call.frees.size());
  for (const int64_t array : call.frees) spent.push_back(arrays_.extract(array).mapped());
  int64_t next = call.first_array;
  for (const auto [array, handle, takes_over] :
       std::views::zip(call.arguments, arguments, function.takes_over)) {
    if (array == v1::CallRequest::KEPT_INPUT) arrays_[next++] = handle;
    if (array == v1::CallRequest::INPUT && !takes_over) spent.push_back(handle);
    if (array > 0 && takes_over) arrays_.erase(array);
  }
  for (const Handle handle : results) arrays_[next++] = handle;
  pod_.free(spent);
  ++next_call_;
  step_time_ += Clock::now() - started;
  if (call.ends_step) time_step(std::exchange(step_time_, {}));
  return std::nullopt;
}

Tensor ScriptValues::fetch(int64_t array) {
  const StateArray& layout = script_.layout_of(array);
  if (layout.tables) throw BadInput("tables cannot be fetched whole; look up their rows");
  const int chips = stage_->topology().chips();
  const std::vector<ChipId> holders = layout.sources_among(whole_slice(chips)[0], chips);
  std::vector<Tensor> shards = pod_.get_from(arrays_.at(array), holders);
  if (shards.size() == 1) return std::move(shards[0]);
  Tensor whole;
  pod_.idle_during([&] { whole = layout.join(holders, shards); });
  return whole;
}

RunFacts ScriptValues::finish(const LinkBytes& priced,
                              const std::shared_ptr<const Routes>& /*routes*/) {
  return facts_so_far(priced, handles());
}

}  // namespace podemu
