#pragma once

#include <filesystem>
#include <optional>

#include "runtime/checkpoint/folder.h"
#include "runtime/course/values.h"
#include "runtime/exec/pod.h"
#include "runtime/job/feeder.h"
#include "runtime/job/job.h"

namespace podemu {

// A job's values on a pod's chips, and its checkpoints in a folder.
class ChipValues final : public Values {
 public:
  // The folder is made when it is first needed. Throws BadInput if it exists and is not the job's.
  ChipValues(const Job& job, Pod& pod, std::filesystem::path folder);

  std::optional<Moment> find_checkpoint(int64_t last_step) override;
  int64_t restore(const std::shared_ptr<const Stage>& stage, int64_t last_step) override;
  bool save(const Moment& now) override;
  void replace(const std::vector<ChipId>& chips) override;
  std::vector<IdCounts> feed(const std::shared_ptr<const Stage>& stage, int64_t number) override;
  std::optional<double> step(const Grant& grant, int64_t number, const Regrant& regrant) override;
  void stay_in_touch_during(const std::function<void()>& work) override { pod_.idle_during(work); }
  std::vector<std::string> take_remarks() override { return std::exchange(remarks_, {}); }

  bool has_saved(int64_t step) const { return saved_step_ == step; }

  // Checks that the links carried `priced`, and the results if the workload can, and then frees
  // the chips' buffers. `routes` are those of the last step.
  RunFacts finish(const LinkBytes& priced, const std::shared_ptr<const Routes>& routes);

 private:
  CheckpointFolder& folder();
  std::optional<Manifest> newest(int64_t last_step);
  void load(const std::shared_ptr<const Stage>& stage);
  void read(const Manifest& manifest);
  std::vector<Handle> first_state();
  void require_equal_replicas();
  void count_usage(int sign);
  std::vector<Handle> everything() const;  // That the digest is of.
  void free_all();

  const Job& job_;
  Pod& pod_;
  std::filesystem::path path_;
  std::optional<CheckpointFolder> folder_;
  std::vector<std::string> remarks_;
  int64_t saved_step_ = 0;

  std::shared_ptr<const Stage> stage_;
  int start_program_ = 0;
  int step_program_ = 0;
  std::vector<Handle> state_;
  std::vector<Handle> fed_;
  std::vector<Handle> results_;
  Feeder feeder_;
  std::vector<std::vector<Tensor>> inputs_;  // For the next step, by chip.
  std::chrono::steady_clock::time_point step_began_;

  RunFacts facts_;
  LinkBytes carried_;
  std::vector<double> host_times_;
  int64_t steps_timed_ = 0;
  bool has_broken_off_ = false;
};

}  // namespace podemu
