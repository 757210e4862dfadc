#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "runtime/job/job.h"

namespace podemu {

// How a job runs. None of it changes the report.
struct RunOptions {
  std::string name;                  // For podctl; made up if it is empty.
  std::chrono::nanoseconds pace{0};  // The least host time that a step takes.
  std::chrono::milliseconds hang_timeout = std::chrono::minutes(1);
  std::string controller;  // A socket, or HOST:PORT. Without one, the job has a pod of its own.
  std::string listen = "auto";  // For the controller of that pod, as --listen takes it.
  std::function<bool()> should_stop = [] { return false; };  // Asked between steps.

  // The job resumes from here, and leaves a checkpoint as it ends. Otherwise its checkpoints go to
  // `scratch_dir`, or to a folder that goes with the job.
  std::filesystem::path checkpoint_dir;
  std::filesystem::path scratch_dir;
  std::chrono::milliseconds repair_timeout = std::chrono::minutes(10);
  int priority = 0;
  std::vector<Setting> spec;  // Its flags, for `podctl export`.

  // For a driven workload: where its driver waits for it.
  std::filesystem::path drivers_folder;

  int enrolled_as = 0;        // If a launcher or `podemu serve` has told the controller of it.
  bool is_submitted = false;  // Then its processes end whenever it has no chips.
  bool lead_has_chips = true;

  const std::filesystem::path& checkpoint_folder() const {
    return checkpoint_dir.empty() ? scratch_dir : checkpoint_dir;
  }
};

// Computes a job on emulated chips: in this process, or in all those that mpirun started, each of
// which must call it. Only the lead process gets the report, and none if it is cancelled while it
// has no chips.
std::optional<Report> run(const Job& job, const RunOptions& options = {});

// Jobs for one slice, the largest last, that run one after the other on the same chips.
using Series = std::vector<const Job*>;
// Gives the reports of those that began.
std::vector<Report> run(const Series& jobs, const RunOptions& options = {});

// What run does in a process that is not the lead. It needs no job, since the lead sends that.
void follow_lead(const RunOptions& options);

}  // namespace podemu
