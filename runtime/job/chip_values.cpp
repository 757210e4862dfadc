#include "runtime/job/chip_values.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/errors.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr const char* kLossFile = "losses.safetensors";
constexpr const char* kLosses = "loss of each step";

std::map<std::string, Shape> whole_shapes(const Stage& stage) {
  std::map<std::string, Shape> shapes;
  for (const StateArray& array : stage.arrays()) {
    if (array.tables) {
      shapes.merge(table_shapes(*array.tables));
    } else {
      shapes[array.sharding.name] = {array.shard.type, array.whole()};
    }
  }
  return shapes;
}

// All that decides the last bits, and that a job may change when it resumes.
std::string sum_order(const Stage& stage, const Pod& pod) {
  std::map<std::string_view, int> counts;
  for (const Step& step : stage.step().steps) {
    if (step.schedule && runs_on_grid(step.schedule->collective().kind))
      ++counts[name(step.schedule->collective().algorithm)];
  }
  std::string text = fmt::format("{} on {}, {}", stage.workload().summary, stage.topology().name(),
                                 name(pod.instruction_set()));
  for (const auto& [algorithm, count] : counts) text += fmt::format(", {} by {}", count, algorithm);
  return text;
}

}  // namespace

ChipValues::ChipValues(const Job& job, Pod& pod, fs::path folder)
    : job_(job),
      pod_(pod),
      path_(std::move(folder)),
      feeder_(job.options()),
      carried_(job.topology()) {
  facts_.relayed.resize(job.topology().chips());
  facts_.hosts = pod.hosts();
  facts_.instruction_set = pod.instruction_set();
  if (std::error_code unreadable; fs::exists(path_, unreadable)) this->folder();
}

CheckpointFolder& ChipValues::folder() {
  return folder_ ? *folder_ : folder_.emplace(path_, job_.fingerprint());
}

std::optional<Manifest> ChipValues::newest(int64_t last_step) {
  std::optional<Manifest> manifest;
  if (folder_ && last_step > 0)
    pod_.idle_during([&] { manifest = folder().newest(last_step, remarks_); });
  return manifest;
}

std::optional<Moment> ChipValues::find_checkpoint(int64_t last_step) {
  const std::optional<Manifest> manifest = newest(last_step);
  return manifest ? std::optional(manifest->moment) : std::nullopt;
}

// Only the steps count, so this is called with -1 as they begin, and with 1 as they break off.
void ChipValues::count_usage(int sign) {
  const PodUsage usage = pod_.usage();
  carried_.add(usage.traffic.links, sign);
  facts_.network.add(usage.traffic.network, sign);
  for (size_t chip = 0; chip < facts_.relayed.size(); ++chip)
    facts_.relayed[chip] += usage.traffic.relayed[chip] * sign;
  facts_.step_cpu.total_seconds += usage.cpu.total_seconds * sign;
  facts_.step_cpu.matrix_seconds += usage.cpu.matrix_seconds * sign;
}

void ChipValues::load(const std::shared_ptr<const Stage>& stage) {
  if (stage_ == stage) return;
  if (stage != job_.stage() || stage_) {
    LinkBytes traffic;
    pod_.idle_during([&] { traffic = stage->healthy_step_bytes(); });
    pod_.rewire(stage->topology(), traffic);
  }
  stage_ = stage;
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
  if (manifest) read(*manifest);
  saved_step_ = manifest ? manifest->moment.step : 0;
  if (is_resuming && manifest && manifest->sum_order != sum_order(*stage, pod_)) {
    remarks_.push_back(
        fmt::format("from here on sums have another order, so results agree only within "
                    "rounding.\n  Before: {}\n  Now:    {}",
                    manifest->sum_order, sum_order(*stage, pod_)));
  }
  count_usage(-1);
  return manifest ? manifest->moment.step : 0;
}

void ChipValues::read(const Manifest& manifest) {
  const fs::path place = folder().path_of(manifest.moment.step);
  if (manifest.arrays != whole_shapes(*stage_)) {
    throw BadInput("the arrays in {} do not fit slice {}; resume as it was saved: {}",
                   place.string(), stage_->topology().name(), manifest.sum_order);
  }
  std::vector<FileSum> shards = manifest.files;
  std::erase_if(shards, [](const FileSum& file) { return file.name == kLossFile; });
  pod_.restore({{place, stage_->arrays(), state_}, shards});
  if (!stage_->workload().loss) return;
  Tensor losses{{DType::F32, {manifest.moment.step}}};
  losses.data.resize(losses.shape.bytes().count);
  BlockReader(place, {{kLossFile}}).read(kLosses, {0}, losses.shape, losses.data.data());
  facts_.losses = losses.values();
}

// Only one of them is kept, so a sharding that is not true would change the results.
void ChipValues::require_equal_replicas() {
  std::map<std::vector<std::shared_ptr<const Split>>, std::vector<const StateArray*>> alike;
  for (const StateArray& array : stage_->arrays()) alike[array.sharding.splits].push_back(&array);
  const int chips = stage_->topology().chips();
  for (const auto& [splits, arrays] : alike) {
    const std::vector<std::optional<ChipId>> sources = arrays.front()->sources(chips);
    if (std::ssize(std::set(sources.begin(), sources.end())) == chips) continue;
    std::vector<Handle> handles;
    for (const StateArray* array : arrays) handles.push_back(state_[array->parameter]);
    const std::vector<uint64_t> hashes = pod_.hashes(handles);
    for (int chip = 0; chip < chips; ++chip) {
      const int source = sources[chip].value_or(ChipId{}).value;
      if (hashes[chip] == hashes[source]) continue;
      throw JobFailure(
          "chips {} and {} should be replicas of '{}' or an array sharded like it, but "
          "they differ; correct the workload's shardings",
          source, chip, arrays.front()->sharding.name);
    }
  }
}

bool ChipValues::save(const Moment& now) {
  if (now.step == 0) return true;
  require_equal_replicas();
  try {
    Manifest manifest{job_.fingerprint(), now, sum_order(*stage_, pod_), whole_shapes(*stage_),
                      pod_.instruction_set()};
    const fs::path draft = folder().open_draft();
    manifest.files = pod_.save({draft, stage_->arrays(), state_});
    pod_.idle_during([&] {
      if (stage_->workload().loss) {
        const Tensor losses = Tensor::of({DType::F32, {now.step}}, facts_.losses);
        manifest.files.push_back(
            write_blocks(draft / kLossFile, {{kLosses, {0}, losses.shape, losses.data.data()}}));
      }
      folder().commit(manifest);
    });
    saved_step_ = now.step;
    return true;
  } catch (const std::runtime_error& error) {
    if (folder_) folder_->discard_draft();
    ++facts_.failed_saves;
    remarks_.push_back(
        fmt::format("the checkpoint of step {} could not be saved, and the earlier ones stand: {}",
                    now.step, error.what()));
    return false;
  }
}

void ChipValues::replace(const std::vector<ChipId>& chips) {
  require_equal_replicas();
  count_usage(1);
  pod_.wipe(chips);
  std::vector<bool> is_copied(state_.size());
  for (const StateArray& array : stage_->arrays()) {
    is_copied[array.parameter] = true;
    const auto sources = array.sources(stage_->topology().chips(), chips);
    for (const ChipId chip : chips)
      pod_.copy(state_[array.parameter], sources[chip.value].value(), chip);
  }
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
  bool is_broken_off = false;
  const auto give = [&](int64_t ops) {
    const Grant* rest = regrant.give(ops);
    is_broken_off = rest == nullptr;
    return rest;
  };
  results_ = pod_.execute(step_program_, arguments, grant, results_, {regrant.is_wanted, give});
  has_broken_off_ = has_broken_off_ || is_broken_off;
  if (is_broken_off) return std::nullopt;
  std::optional<double> loss;
  if (const std::optional<int> result = stage_->workload().loss) {
    loss = facts_.losses.emplace_back(pod_.get(results_[*result], {0}).values()[0]);
    if (!std::isfinite(*loss))
      throw JobFailure("the loss of step {} is {}; lower the learning rate{}", number, *loss,
                       stage_->step().lookups.empty() ? "" : ", or that of the embeddings");
  }
  // An endless job keeps only its latest times.
  constexpr size_t kTimesKept = 1 << 16;
  if (host_times_.size() < kTimesKept) host_times_.emplace_back();
  host_times_[steps_timed_++ % kTimesKept] =
      std::chrono::duration<double>(Clock::now() - started).count();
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
  for (const Handle handle : everything()) pod_.free(handle);
  for (const Handle handle : std::exchange(fed_, {})) pod_.free(handle);
  state_.clear();
  results_.clear();
}

RunFacts ChipValues::finish(const LinkBytes& priced, const std::shared_ptr<const Routes>& routes) {
  pod_.set_step(std::nullopt);
  count_usage(1);
  // What a step had sent before it was broken off is not priced.
  check(has_broken_off_ ? std::ranges::equal(carried_.counts, priced.counts, std::greater_equal{})
                        : carried_ == priced,
        "the links carried the bytes that were priced");
  facts_.digest = pod_.digest(everything());
  if (!host_times_.empty()) {
    const auto middle = host_times_.begin() + std::ssize(host_times_) / 2;
    std::ranges::nth_element(host_times_, middle);
    facts_.host_step_seconds = *middle;
  }
  if (const std::optional<Program>& checker = stage_->workload().check;
      checker && steps_timed_ > 0) {
    // The check is no part of the job, but its traffic too must keep off dead links.
    const auto tables = std::make_shared<Tables>(Tables{routes});
    const std::vector<Handle> verdict = pod_.execute(pod_.load(*checker), results_, {{tables}});
    const double wrong = pod_.get(verdict.at(0), {0}).values().at(0);
    if (wrong != 0)
      throw JobFailure("{} elements of the result are wrong; please report it", wrong);
    facts_.was_checked = true;
  }
  if (const auto& deliver = stage_->workload().feed.last_results) {
    if (steps_timed_ == 0)
      throw JobFailure(
          "the checkpoint leaves no step to do, and so there are no results; give more --steps");
    deliver([this](int result, ChipId chip) { return pod_.get(results_[result], chip); });
  }
  free_all();
  return std::move(facts_);
}

}  // namespace podemu
