#pragma once

#include "runtime/job/feeder.h"
#include "runtime/job/pod_values.h"

namespace podemu {

// The values of a workload: one state, and one program that changes it.
class ChipValues final : public PodValues {
 public:
  ChipValues(const Job& job, Pod& pod, std::filesystem::path folder);

  int64_t restore(const std::shared_ptr<const Stage>& stage, int64_t last_step) override;
  bool save(const Moment& now) override { return write(now, state()); }
  void replace(const std::vector<ChipId>& chips) override;
  std::vector<IdCounts> feed(const std::shared_ptr<const Stage>& stage, int64_t number) override;
  std::optional<double> step(const Grant& grant, int64_t number, const Regrant& regrant) override;
  // It also checks the results if the workload can, and then frees the chips' buffers.
  RunFacts finish(const LinkBytes& priced, const std::shared_ptr<const Routes>& routes) override;

 private:
  State state() const { return {stage_->holdings()->arrays(), state_}; }
  void load(const std::shared_ptr<const Stage>& stage);
  std::vector<Handle> first_state();
  std::vector<Handle> everything() const;  // That the digest is of.
  void free_all();

  int start_program_ = 0;
  int step_program_ = 0;
  std::vector<Handle> state_;
  std::vector<Handle> fed_;
  std::vector<Handle> results_;
  Feeder feeder_;
  std::vector<std::vector<Tensor>> inputs_;  // For the next step, by chip.
  Clock::time_point step_began_;
};

}  // namespace podemu
