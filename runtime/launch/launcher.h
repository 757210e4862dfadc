#pragma once

#include <string>
#include <vector>

#include "runtime/job/run.h"

namespace podemu {

struct LaunchOptions {
  std::optional<int> processes;  // That have chips.
  // With one, the chips go to its hosts. The lead stays here, beside the user's files, and has
  // none.
  std::filesystem::path hostfile;
  std::vector<std::string> arguments;  // That make this program run the job.

  // Their number, or else the default. Throws BadInput.
  int processes_for(const Topology& topology) const;
};

struct Launched {
  int exit_status = 0;
  std::string output;  // What the lead printed. mpirun would not notice if it could not be written.
};

// Runs the job in processes under mpirun, and again whenever one of them dies, on the hosts that
// are left. It holds the job's controller, unless the job has one. Returns once every one of them
// has gone.
Launched launch(const Series& jobs, const RunOptions& options, const LaunchOptions& how);

// In a process that launch or `podemu serve` started: takes the job over, and ties a rank's life to
// mpirun's. Elsewhere it does nothing.
void adopt_launcher(RunOptions& options);
// Each new lead reads the data again. Throws BadInput unless it is what the launcher read.
void require_launchers_data(const Job& job);

// What launch starts on the hosts of a hostfile.
void follow_launched_lead(std::chrono::milliseconds hang_timeout);

}  // namespace podemu
