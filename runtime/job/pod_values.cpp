#include "runtime/job/pod_values.h"

#include <algorithm>
#include <set>

#include "base/errors.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLossFile = "losses.safetensors";
constexpr const char* kLosses = "loss of each step";

std::map<std::string, Shape> whole_shapes(const std::vector<StateArray>& arrays) {
  std::map<std::string, Shape> shapes;
  for (const StateArray& array : arrays) {
    if (array.tables) {
      shapes.merge(table_shapes(*array.tables));
    } else {
      shapes[array.sharding.name] = array.whole();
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

PodValues::PodValues(const Job& job, Pod& pod, fs::path folder)
    : job_(job), pod_(pod), path_(std::move(folder)), carried_(job.topology()) {
  facts_.relayed.resize(job.topology().chips());
  facts_.hosts = pod.hosts();
  facts_.instruction_set = pod.instruction_set();
  if (std::error_code unreadable; fs::exists(path_, unreadable)) this->folder();
}

CheckpointFolder& PodValues::folder() {
  return folder_ ? *folder_ : folder_.emplace(path_, job_.fingerprint());
}

std::optional<Manifest> PodValues::newest(int64_t last_step) {
  std::optional<Manifest> manifest;
  if (folder_ && last_step > 0)
    pod_.idle_during([&] { manifest = folder().newest(last_step, remarks_); });
  return manifest;
}

std::optional<Moment> PodValues::find_checkpoint(int64_t last_step) {
  const std::optional<Manifest> manifest = newest(last_step);
  return manifest ? std::optional(manifest->moment) : std::nullopt;
}

// Only the steps count, so this is called with -1 as they begin, and with 1 as they break off.
void PodValues::count_usage(int sign) {
  const PodUsage usage = pod_.usage();
  carried_.add(usage.traffic.links, sign);
  facts_.network.add(usage.traffic.network, sign);
  for (size_t chip = 0; chip < facts_.relayed.size(); ++chip)
    facts_.relayed[chip] += usage.traffic.relayed[chip] * sign;
  facts_.step_cpu.total_seconds += usage.cpu.total_seconds * sign;
  facts_.step_cpu.matrix_seconds += usage.cpu.matrix_seconds * sign;
}

void PodValues::read(const Manifest& manifest, const State& state) {
  const fs::path place = folder().path_of(manifest.moment.step);
  if (manifest.arrays != whole_shapes(state.arrays)) {
    throw BadInput("the arrays in {} do not fit slice {}; resume as it was saved: {}",
                   place.string(), stage_->topology().name(), manifest.sum_order);
  }
  std::vector<FileSum> shards = manifest.files;
  std::erase_if(shards, [](const FileSum& file) { return file.name == kLossFile; });
  pod_.restore({{place, state.arrays, state.handles}, shards});
  if (!stage_->workload().loss) return;
  Tensor losses{{DType::F32, {manifest.moment.step}}};
  losses.data.resize(losses.shape.bytes().count);
  BlockReader(place, {{kLossFile}}).read(kLosses, {0}, losses.shape, losses.data.data());
  facts_.losses = losses.values();
}

// Only one of them is kept, so a sharding that is not true would change the results.
void PodValues::require_equal_replicas(const State& state) {
  std::map<std::vector<std::shared_ptr<const Split>>, std::vector<const StateArray*>> alike;
  for (const StateArray& array : state.arrays) alike[array.sharding.splits].push_back(&array);
  const int chips = stage_->topology().chips();
  for (const auto& [splits, arrays] : alike) {
    const std::vector<std::optional<ChipId>> sources = arrays.front()->sources(chips);
    if (std::ssize(std::set(sources.begin(), sources.end())) == chips) continue;
    std::vector<Handle> handles;
    for (const StateArray* array : arrays) handles.push_back(state.handles[array->parameter]);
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

bool PodValues::write(const Moment& now, const State& state) {
  if (now.step == 0) return true;
  require_equal_replicas(state);
  try {
    Manifest manifest{job_.fingerprint(), now, sum_order(*stage_, pod_), whole_shapes(state.arrays),
                      pod_.instruction_set()};
    const fs::path draft = folder().open_draft();
    manifest.files = pod_.save({draft, state.arrays, state.handles});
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

void PodValues::compare_sum_order(const Manifest& manifest) {
  if (manifest.sum_order == sum_order(*stage_, pod_)) return;
  remarks_.push_back(
      fmt::format("from here on sums have another order, so results agree only within "
                  "rounding.\n  Before: {}\n  Now:    {}",
                  manifest.sum_order, sum_order(*stage_, pod_)));
}

bool PodValues::take_shape(const std::shared_ptr<const Stage>& stage) {
  if (stage_ == stage) return false;
  if (stage != job_.stage() || stage_) {
    LinkBytes traffic;
    pod_.idle_during([&] { traffic = stage->healthy_step_bytes(); });
    pod_.rewire(stage->topology(), traffic);
  }
  stage_ = stage;
  return true;
}

void PodValues::copy_from_replicas(const std::vector<ChipId>& chips, const State& state) {
  require_equal_replicas(state);
  pod_.wipe(chips);
  for (const StateArray& array : state.arrays) {
    const auto sources = array.sources(stage_->topology().chips(), chips);
    for (const ChipId chip : chips)
      pod_.copy(state.handles[array.parameter], sources[chip.value].value(), chip);
  }
}

bool PodValues::execute(int program, const std::vector<Handle>& arguments,
                        const std::vector<Handle>& results, const Grant& grant,
                        const Regrant& regrant) {
  bool is_broken_off = false;
  const auto give = [&](int64_t ops) {
    const Grant* rest = regrant.give(ops);
    is_broken_off = rest == nullptr;
    return rest;
  };
  pod_.execute(program, arguments, grant, results, {regrant.is_wanted, give});
  has_broken_off_ = has_broken_off_ || is_broken_off;
  return !is_broken_off;
}

// An endless job keeps only its latest times.
void PodValues::time_step(Clock::duration time) {
  constexpr size_t kTimesKept = 1 << 16;
  if (host_times_.size() < kTimesKept) host_times_.emplace_back();
  host_times_[steps_timed_++ % kTimesKept] = std::chrono::duration<double>(time).count();
}

RunFacts PodValues::facts_so_far(const LinkBytes& priced, const std::vector<Handle>& everything) {
  pod_.set_step(std::nullopt);
  count_usage(1);
  // What a step had sent before it was broken off is not priced.
  check(has_broken_off_ ? std::ranges::equal(carried_.counts, priced.counts, std::greater_equal{})
                        : carried_ == priced,
        "the links carried the bytes that were priced");
  RunFacts facts = facts_;
  count_usage(-1);
  facts.digest = pod_.digest(everything);
  if (std::vector<double> times = host_times_; !times.empty()) {
    const auto middle = times.begin() + std::ssize(times) / 2;
    std::ranges::nth_element(times, middle);
    facts.host_step_seconds = *middle;
  }
  return facts;
}

}  // namespace podemu
