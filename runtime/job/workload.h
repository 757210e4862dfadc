#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/checkpoint/sharding.h"
#include "runtime/job/feed.h"
#include "runtime/program/program.h"

namespace podemu {

// What a workload of one collective counts as moved, as nccl-tests does.
struct Payload {
  Bytes size;
  double bus_factor = 1;
};

// What a job computes. Its state is the results of `start`, and those are the parameters of `step`,
// followed by any that are fed.
struct Workload {
  std::string name;
  Program start;  // Takes no parameters, and no emulated time.
  Program step;
  std::optional<int> loss;  // The result of `step` that is a scalar loss, read from chip 0.
  double flops = 0;         // Useful ones in a step, over all chips, for the MFU.
  std::string summary;

  // Takes the results of the last step, and gives the number of wrong elements on the whole slice.
  std::optional<Program> check;
  std::optional<Payload> payload;

  // By parameter. With these, a checkpoint opens on another slice or mesh, and a standby finds
  // replicas. An array without one is each chip's own.
  std::map<int, Sharding> shardings;
  // All that the values depend on, but slice and mesh. If it is empty, checkpoints carry a hash of
  // the programs instead, and open only for the very same ones.
  std::string identity;

  Feed feed;
  std::vector<std::string> notices;  // For the report.
  bool has_named_ops = false;        // Then the report says which labels take the time.
};

}  // namespace podemu
