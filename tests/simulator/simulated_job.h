#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "ocs/rpc/job_channel.h"
#include "runtime/course/course.h"
#include "runtime/job/chip_values.h"

namespace podemu::test {

// A few floats whose bits depend on the order of every sum. Some are replicated on all chips, some
// on pairs or on none, and some never change.
// Its lookups take another time in each step.
Workload mixing_workload(const Topology& topology, bool has_replicas, bool has_lookups = false);

// The processes of a job, in this one, to be given turns by hand.
class Processes {
 public:
  using Call = std::function<v1::JobNews(const v1::JobUpdate&)>;

  // Without `call` there is no controller.
  Processes(const Job& job, const std::filesystem::path& checkpoints, const Call& call = {},
            int id = 0);

  Course& course() { return course_; }
  JobLink& link() { return *link_; }
  void park() { link_->park(course_.is_whole() && values_.save(course_.timeline().now())); }
  // Once the course is done.
  Report finish();

 private:
  std::unique_ptr<World> world_;
  Pod pod_;
  std::unique_ptr<JobLink> link_;
  ChipValues values_;
  Course course_;
};

}  // namespace podemu::test
