#include "runtime/job/chip_values.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"

namespace podemu {

ChipValues::ChipValues(const Job& job, Pod& pod, std::filesystem::path folder)
    : PodValues(job, pod, std::move(folder)), feeder_(job.options()) {}

void ChipValues::load(const std::shared_ptr<const Stage>& stage) {
  if (!take_shape(stage)) return;
  step_program_ = pod_.load(stage->workload().step, job_.options().precision);
  start_program_ = pod_.load(stage->workload().start, job_.options().precision);
}

std::vector<Handle> ChipValues::first_state() {
  std::vector<Handle> state = pod_.execute(start_program_, {});
  const auto& given = stage_->workload().feed.first_state;
  for (int result = 0; given && result < std::ssize(state); ++result) {
    std::vector<std::vector<Tensor>> shards(stage_->topology().chips());
    pod_.idle_during([&] {
      for (ChipId chip; chip.value < std::ssize(shards); ++chip.value)
        shards[chip.value].push_back(given(result, chip));
    });
    pod_.refill({state[result]}, std::move(shards));
  }
  return state;
}

int64_t ChipValues::restore(const std::shared_ptr<const Stage>& stage, int64_t last_step) {
  const bool is_resuming = stage_ == nullptr;
  if (stage_) count_usage(1);
  free_all();
  load(stage);
  state_ = first_state();
  const Executable& step = stage->step();
  for (size_t i = state_.size(); i < step.parameters.size(); ++i)
    fed_.push_back(pod_.put_zeros(step.parameters[i]));
  for (size_t i = 0; i < step.results.size(); ++i) {
    const std::optional<int> parameter = step.replaced_parameters[i];
    results_.push_back(parameter ? state_[*parameter] : pod_.put_zeros(step.results[i]));
  }
  facts_.losses.clear();
  const std::optional<Manifest> manifest = newest(last_step);
  if (manifest) read(*manifest, state());
  saved_step_ = manifest ? manifest->moment.step : 0;
  if (is_resuming && manifest) compare_sum_order(*manifest);
  count_usage(-1);
  return manifest ? manifest->moment.step : 0;
}

void ChipValues::replace(const std::vector<ChipId>& chips) {
  count_usage(1);
  copy_from_replicas(chips, state());
  std::vector<bool> is_copied(state_.size());
  for (const StateArray& array : state().arrays) is_copied[array.parameter] = true;
  if (std::ranges::count(is_copied, false) > 0) {
    std::vector<Handle> fresh = first_state();
    for (size_t i = 0; i < fresh.size(); ++i) {
      if (!is_copied[i]) std::swap(state_[i], fresh[i]);
      pod_.free(fresh[i]);
    }
  }
  count_usage(-1);
}

std::vector<IdCounts> ChipValues::feed(const std::shared_ptr<const Stage>& stage, int64_t number) {
  step_began_ = Clock::now();
  if (!stage->workload().feed.batch) return {};
  FedBatch batch;
  pod_.idle_during([&] { batch = feeder_.take(stage, number); });
  inputs_ = std::move(batch.inputs);
  return std::move(batch.counts);
}

std::optional<double> ChipValues::step(const Grant& grant, int64_t number, const Regrant& regrant) {
  // What the ids cost the lead is part of a step.
  const Clock::time_point started = fed_.empty() ? Clock::now() : step_began_;
  pod_.set_step(number);
  if (!fed_.empty()) pod_.refill(fed_, std::move(inputs_));
  std::vector<Handle> arguments = state_;
  arguments.insert(arguments.end(), fed_.begin(), fed_.end());
  if (!execute(step_program_, arguments, results_, grant, regrant)) return std::nullopt;
  std::optional<double> loss;
  if (const std::optional<int> result = stage_->workload().loss) {
    loss = facts_.losses.emplace_back(pod_.get(results_[*result], {0}).values()[0]);
    if (!std::isfinite(*loss))
      throw JobFailure("the loss of step {} is {}; lower the learning rate{}", number, *loss,
                       stage_->step().lookups.empty() ? "" : ", or that of the embeddings");
  }
  time_step(Clock::now() - started);
  return loss;
}

std::vector<Handle> ChipValues::everything() const {
  std::vector<Handle> everything = state_;
  for (const Handle handle : results_) {
    if (std::ranges::count(state_, handle) == 0) everything.push_back(handle);
  }
  return everything;
}

void ChipValues::free_all() {
  pod_.free(everything());
  pod_.free(std::exchange(fed_, {}));
  state_.clear();
  results_.clear();
}

RunFacts ChipValues::finish(const LinkBytes& priced, const std::shared_ptr<const Routes>& routes) {
  RunFacts facts = facts_so_far(priced, everything());
  if (const std::optional<Program>& checker = stage_->workload().check; checker && has_stepped()) {
    // The check is no part of the job, but its traffic too must keep off dead links.
    const auto tables = std::make_shared<Tables>(Tables{routes});
    const std::vector<Handle> verdict = pod_.execute(pod_.load(*checker), results_, {{tables}});
    const double wrong = pod_.get(verdict.at(0), {0}).values().at(0);
    if (wrong != 0)
      throw JobFailure("{} elements of the result are wrong; please report it", wrong);
    facts.was_checked = true;
  }
  if (const auto& deliver = stage_->workload().feed.last_results) {
    if (!has_stepped())
      throw JobFailure(
          "the checkpoint leaves no step to do, and so there are no results; give more --steps");
    deliver([this](int result, ChipId chip) { return pod_.get(results_[result], chip); });
  }
  free_all();
  return facts;
}

}  // namespace podemu
