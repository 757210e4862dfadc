#pragma once

#include <cstdint>

#include "ici/topology.h"

namespace podemu {

// Which process emulates which chip: runs of consecutive chips, as even as they can be.
struct Placement {
  int chips = 1;
  int processes = 1;

  int first_chip(int process) const {
    return static_cast<int>((int64_t{process} * chips + processes - 1) / processes);
  }
  int chips_of(int process) const { return first_chip(process + 1) - first_chip(process); }
  int process_of(ChipId chip) const {
    return static_cast<int>(int64_t{chip.value} * processes / chips);
  }
};

}  // namespace podemu
