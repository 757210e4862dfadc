#pragma once

#include "runtime/job/workload.h"

namespace podemu {

namespace v1 {
class TableWork;
}

// A lookup, an update or the making of embedding tables, as a program of its own.
struct TableWork {
  // `chips` are by device. Throws BadInput.
  TableWork(const v1::TableWork& request, const std::vector<ChipId>& chips);

  Workload workload;
  std::shared_ptr<const TableLayout> layout;
  std::vector<StateArray> parameters;
  std::vector<StateArray> results;
};

// For the whole arrays of ids and offsets at `data`, which are a lookup's second and third
// parameters. Throws BadInput unless they are valid.
IdCounts count_driver_ids(const TableLayout& layout, const StateArray& ids, const std::byte* data,
                          const Hardware& hardware);

}  // namespace podemu
