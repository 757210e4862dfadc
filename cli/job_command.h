#pragma once

#include <deque>

#include "cli/fabric_flags.h"
#include "cli/workload_flags.h"
#include "runtime/job/job.h"

namespace podemu {

// podemu run WORKLOAD, and podemu predict WORKLOAD. `predict` takes the flags of `run` too, so that
// changing one word turns one into the other.
class JobCommand {
 public:
  void add_to(CLI::App& command);

  // `arguments` are for the processes that it may start. Returns the exit status.
  int run(const CLI::App& command, const std::vector<std::string>& arguments) const;
  void predict(const CLI::App& command) const;

 private:
  // One for each size of a range.
  std::deque<Job> make_jobs(const CLI::App& command) const;
  void print(const std::vector<Report>& reports) const;

  FabricFlags fabric_;
  WorkloadFlags workload_;
  std::optional<std::string> steps_;
  std::string precision_ = "default";
  std::vector<std::string> heals_;
  std::string recovery_ = "auto";
  std::optional<int> processes_;
  std::string pace_ = "0s";
  std::string hang_timeout_ = "60s";
  std::string name_;
  bool json_ = false;
  bool quiet_ = false;
};

}  // namespace podemu
