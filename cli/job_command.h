#pragma once

#include <deque>

#include "cli/fabric_flags.h"
#include "cli/workload_flags.h"
#include "runtime/launch/launcher.h"

namespace podemu {

// podemu run WORKLOAD, and podemu predict WORKLOAD. `predict` takes the flags of `run` too, so that
// changing one word turns one into the other.
class JobCommand {
 public:
  void add_to(CLI::App& command);
  // After parsing. If the workload is a job file, its keys stand in for the flags that were left
  // out.
  void read_job_file(CLI::App& command);

  // `arguments` are for the processes that it may start. Returns the exit status.
  int run(CLI::App& command, const std::vector<std::string>& arguments);
  void predict(CLI::App& command);

  // For a controller, which must know that a job is sound before it takes it. Prints its enrolment.
  void inspect(CLI::App& command);

 private:
  // One for each size of a range.
  std::deque<Job> make_jobs(const CLI::App& command) const;
  JobOptions job_options(const Topology& topology) const;
  RunOptions run_options(const CLI::App& command) const;
  // Otherwise the job runs in this process, and any that were started with it.
  bool needs_launcher(const RunOptions& options, const Topology& topology) const;
  void print(const std::vector<Report>& reports) const;

  FabricFlags fabric_;
  WorkloadFlags workload_;
  std::optional<std::string> steps_;
  std::string precision_ = "default";
  std::vector<std::string> heals_;
  std::vector<std::string> rewires_;
  std::vector<std::string> events_;
  std::string recovery_ = "auto";
  std::optional<std::string> checkpoint_every_;
  std::string checkpoint_dir_;
  std::string pod_;
  std::string controller_;
  int priority_ = 0;
  LaunchOptions launch_;
  std::string listen_ = "auto";
  std::string pace_ = "0s";
  std::string hang_timeout_ = "60s";
  std::string repair_timeout_ = "10min";
  std::string name_;
  std::string export_drill_;
  std::string drivers_folder_;
  std::string json_file_;
  bool json_ = false;
  bool quiet_ = false;
};

}  // namespace podemu
