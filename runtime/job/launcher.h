#pragma once

#include <string>
#include <vector>

#include "runtime/job/run.h"

namespace podemu {

// A process for each chip, up to 64. Larger slices are packed into one, with a line saying so.
int default_processes(const Topology& topology);

struct Launched {
  int exit_status = 0;
  std::string output;  // What the lead printed. mpirun would not notice if it could not be written.
};

// Holds the job's controller, and runs this program again with `arguments` in `processes` processes
// under mpirun. Returns once every one of them has gone.
Launched launch(const Series& jobs, const RunOptions& options, int processes,
                const std::vector<std::string>& arguments);

// In a process that launch started: takes over the launcher's name and controller for the job, and
// ties this process's life to mpirun's. Elsewhere it does nothing.
void adopt_launcher(RunOptions& options);

}  // namespace podemu
