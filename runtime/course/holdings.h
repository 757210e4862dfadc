#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ocs/faults/recovery.h"
#include "runtime/checkpoint/sharding.h"

namespace podemu {

class TableLayout;

// Each chip for itself, as if the chips were an array's first dimension.
std::shared_ptr<const Split> split_by_chip(int chips);
StateArray tables_array(int parameter, const Shape& shard, const TableLayout& layout);

// The arrays that a job must not lose, and how long it takes to save and recover them.
class Holdings {
 public:
  Holdings(std::vector<StateArray> arrays, int chips, const Hardware& hardware);

  const std::vector<StateArray>& arrays() const { return arrays_; }
  const RecoveryTimes& times() const { return times_; }
  // The name of an array of which no other chip has what one of these has.
  std::optional<std::string> lost_array(const std::vector<ChipId>& lost) const;

 private:
  std::vector<StateArray> arrays_;
  int chips_;
  RecoveryTimes times_;
};

}  // namespace podemu
