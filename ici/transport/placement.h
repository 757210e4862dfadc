#pragma once

#include <vector>

#include "ici/timing/link_bytes.h"

namespace podemu {

// Which process emulates which chip. Processes get equal shares, as far as they can. Each host gets
// a compact part of the slice, whose chips go to its processes in runs.
class Placement {
 public:
  static constexpr int kNoChips = -1;

  Placement() = default;
  // `hosts` tells each process's host by any number, or is kNoChips. The slice is cut where the
  // least of `traffic` crosses, and then the fewest links; `traffic` may be empty.
  Placement(const Topology& topology, const std::vector<int>& hosts, const LinkBytes& traffic = {});

  // In order.
  const std::vector<ChipId>& chips_of(int process) const { return chips_[process]; }
  int process_of(ChipId chip) const { return processes_[chip.value]; }
  // Its place among the chips of its process.
  int seat_of(ChipId chip) const { return seats_[chip.value]; }

  void serialize(auto& archive) { archive(chips_, processes_, seats_); }

 private:
  std::vector<std::vector<ChipId>> chips_;
  std::vector<int> processes_;
  std::vector<int> seats_;
};

}  // namespace podemu
