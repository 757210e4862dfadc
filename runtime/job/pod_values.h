#pragma once

#include <filesystem>
#include <optional>

#include "runtime/checkpoint/folder.h"
#include "runtime/course/values.h"
#include "runtime/exec/pod.h"
#include "runtime/job/job.h"

namespace podemu {

// Values on a pod's chips, with their checkpoints in a folder, whatever the programs are.
class PodValues : public Values {
 public:
  // The folder is made when it is first needed. Throws BadInput if it exists and is not the job's.
  PodValues(const Job& job, Pod& pod, std::filesystem::path folder);

  std::optional<Moment> find_checkpoint(int64_t last_step) final;
  void stay_in_touch_during(const std::function<void()>& work) final { pod_.idle_during(work); }
  std::vector<std::string> take_remarks() final { return std::exchange(remarks_, {}); }

  bool has_saved(int64_t step) const { return saved_step_ == step; }
  // Checks that the links carried `priced`. `routes` are those of the last step.
  virtual RunFacts finish(const LinkBytes& priced, const std::shared_ptr<const Routes>& routes) = 0;

 protected:
  using Clock = std::chrono::steady_clock;

  struct State {
    const std::vector<StateArray>& arrays;
    const std::vector<Handle>& handles;  // By the arrays' parameters.
  };

  // Says whether it is new. Then the chips have no programs and no buffers.
  bool take_shape(const std::shared_ptr<const Stage>& stage);
  CheckpointFolder& folder();
  std::optional<Manifest> newest(int64_t last_step);
  void read(const Manifest& manifest, const State& state);
  bool write(const Moment& now, const State& state);
  // These chips lose all that they hold, and get the state's arrays again.
  void copy_from_replicas(const std::vector<ChipId>& chips, const State& state);
  // Says whether it got to its end.
  bool execute(int program, const std::vector<Handle>& arguments,
               const std::vector<Handle>& results, const Grant& grant, const Regrant& regrant);
  void count_usage(int sign);
  void time_step(Clock::duration time);
  bool has_stepped() const { return steps_timed_ > 0; }
  RunFacts facts_so_far(const LinkBytes& priced, const std::vector<Handle>& everything);
  // Remarks on it, if the sums will have another order than they had there.
  void compare_sum_order(const Manifest& manifest);

  const Job& job_;
  Pod& pod_;
  std::shared_ptr<const Stage> stage_;
  int64_t saved_step_ = 0;
  RunFacts facts_;

 private:
  void require_equal_replicas(const State& state);

  std::filesystem::path path_;
  std::optional<CheckpointFolder> folder_;
  std::vector<std::string> remarks_;
  LinkBytes carried_;
  std::vector<double> host_times_;
  int64_t steps_timed_ = 0;
  bool has_broken_off_ = false;
};

}  // namespace podemu
