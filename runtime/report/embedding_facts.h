#pragma once

#include <string>
#include <vector>

#include "runtime/course/step_load.h"

namespace podemu {

// What a job's lookups came to, over all its steps and all groups of tables.
class EmbeddingFacts {
 public:
  // For that many equal steps. `exchanging` is the part of one's time that an exchange was on.
  void add(const Executable& executable, const StepLoad& load, Picoseconds time,
           Picoseconds exchanging, int64_t steps);
  bool has_steps() const { return steps_ > 0; }

  EmbeddingUnit unit() const { return unit_; }
  Bytes size() const { return size_; }
  // How many tables have each sharding, in the order of the enum.
  const std::vector<std::pair<TableSharding, int64_t>>& shardings() const { return shardings_; }

  // Means over the steps.
  double ids() const { return looked_up_ / steps_; }
  double updated_rows() const { return updated_ / steps_; }
  double deduplication_gain() const { return asked_ > 0 ? looked_up_ / asked_ : 1; }
  // These two are the busiest core's part over an even one: before duplicates are merged, and
  // after.
  double skew() const { return looked_up_ > 0 ? unmerged_peak_ / looked_up_ : 1; }
  double hottest_load() const { return asked_ > 0 ? served_peak_ / asked_ : 1; }
  double exchange_share() const {
    return time_.count > 0 ? to_seconds(exchanging_) / to_seconds(time_) : 0;
  }
  int64_t passes() const { return passes_; }  // The most.

  // The one that served most in all.
  ChipId hottest_chip() const { return {static_cast<int32_t>(hottest() / cores_)}; }
  int64_t hottest_core() const { return hottest() % cores_; }

 private:
  void describe_tables(const Executable& executable);
  int64_t hottest() const;

  EmbeddingUnit unit_{};
  Bytes size_;
  std::vector<std::pair<TableSharding, int64_t>> shardings_;
  int cores_ = 1;

  double steps_ = 0;
  double looked_up_ = 0;
  double asked_ = 0;
  double updated_ = 0;
  double unmerged_peak_ = 0;  // These two times the number of cores.
  double served_peak_ = 0;
  Picoseconds time_;
  Picoseconds exchanging_;
  int64_t passes_ = 1;
  std::vector<double> served_by_core_;
};

}  // namespace podemu
