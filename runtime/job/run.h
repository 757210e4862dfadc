#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "ocs/job_status.h"
#include "runtime/job/job.h"

namespace podemu {

struct RunOptions {
  std::string name;                  // For podctl; made up if it is empty.
  std::chrono::nanoseconds pace{0};  // The least host time that a step takes.
  std::chrono::milliseconds hang_timeout = std::chrono::minutes(1);
  std::string controller;  // The endpoint of the job's controller, if it has one already.
  std::function<bool()> should_stop = [] { return false; };  // Asked between steps.
};

// Computes a job on emulated chips: in this process, or in all those that mpirun started, each of
// which must call it. Only the lead process gets the report.
std::optional<Report> run(const Job& job, const RunOptions& options = {});

// Jobs for one slice, the largest last, that run one after the other on the same chips.
using Series = std::vector<const Job*>;
// Gives the reports of those that began.
std::vector<Report> run(const Series& jobs, const RunOptions& options = {});

// What run does in a process that is not the lead. It needs no job, since the lead sends that.
void follow_lead(const RunOptions& options);

// What the controller is told of a job that is about to start. Throws BadInput.
JobStatus initial_status(const Job& job, const RunOptions& options, int processes);

}  // namespace podemu
