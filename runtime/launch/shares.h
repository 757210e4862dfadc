#pragma once

#include <vector>

// How many processes a job has, and how many of them each host gets, given the hosts' slots.

namespace podemu {

inline constexpr int kMostProcessesOnAHost = 64;

// One for each chip, if no host would have too many. Otherwise few, which share out the chips in
// the proportions of the slots.
int default_processes(int chips, const std::vector<int>& slots = {1});

// In proportion to the slots. `turn` decides ties, so that small jobs do not all go to one host.
std::vector<int> share_out(int processes, const std::vector<int>& slots, int turn = 0);

}  // namespace podemu
