#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ocs/drill/expectation.h"
#include "ocs/faults/journal.h"
#include "ocs/pod/pod_spec.h"

namespace podemu {

// A rehearsal, as docs/drills.md describes it. Whatever falls on one job's own clock is among that
// job's settings, so that it fires at just that point.
struct Drill {
  struct Job {
    std::string name;
    std::vector<Setting> settings;
    bool is_deferred = false;  // An action submits it.
  };

  // What the drill does as an operator would, once all of its jobs are at their gates.
  struct Action {
    std::string verb;
    std::string target;
    std::string job;
    std::map<std::string, std::string>
        gates;  // By job: a trigger to hold at, `waiting` or `ended`.
  };

  std::string name;
  std::optional<PodSpec> pod;
  std::vector<Job> jobs;
  std::vector<Action> actions;
  std::vector<Expectation> expectations;
};

Drill read_drill(const std::filesystem::path& file);  // Throws BadInput.

// A drill that gives a run again. `spec` is what it was started with, and `report_digest` is empty
// unless it has ended.
std::string drill_text(const std::vector<Setting>& spec, const std::vector<Setting>& history,
                       const std::string& report_digest);

}  // namespace podemu
