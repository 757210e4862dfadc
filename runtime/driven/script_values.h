#pragma once

#include <map>

#include "runtime/driven/script.h"
#include "runtime/job/pod_values.h"

namespace podemu {

// The arrays of a driver's script, on the chips. A `step` here is the script's next call.
class ScriptValues final : public PodValues {
 public:
  ScriptValues(const Job& job, Pod& pod, std::filesystem::path folder, Script& script)
      : PodValues(job, pod, std::move(folder)), script_(script) {}

  int64_t restore(const std::shared_ptr<const Stage>& stage, int64_t last_step) override;
  bool save(const Moment& now) override;
  void replace(const std::vector<ChipId>& chips) override;
  std::vector<IdCounts> feed(const std::shared_ptr<const Stage>& /*stage*/,
                             int64_t /*number*/) override {
    return {};
  }
  std::optional<double> step(const Grant& grant, int64_t number, const Regrant& regrant) override;
  // It leaves the arrays as they are, and may be called between any two calls.
  RunFacts finish(const LinkBytes& priced, const std::shared_ptr<const Routes>& routes) override;

  const std::shared_ptr<const Stage>& stage() const { return stage_; }
  // Once all calls have been made. Throws BadInput.
  Tensor fetch(int64_t array);

 private:
  int program_of(DriverFunction& function);
  std::vector<Handle> put_inputs(const Script::Entry& call);
  std::vector<Handle> handles() const;  // In the order of the holdings.

  Script& script_;
  int64_t next_call_ = 0;
  std::map<int64_t, Handle> arrays_;
  std::map<const DriverFunction*, int> programs_;
  Clock::duration step_time_{};  // Of the calls since the last step ended.
};

}  // namespace podemu
