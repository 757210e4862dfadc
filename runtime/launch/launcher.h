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

// Runs this program again with `arguments` in `processes` processes under mpirun, and again
// whenever one of them dies. It holds the job's controller, unless the job has one. Returns once
// every one of them has gone.
Launched launch(const Series& jobs, const RunOptions& options, int processes,
                const std::vector<std::string>& arguments);

// In a process that launch or `podemu serve` started: takes the job over, and ties a rank's life to
// mpirun's. Elsewhere it does nothing.
void adopt_launcher(RunOptions& options);

}  // namespace podemu
