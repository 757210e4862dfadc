#include "ici/timing/dcn_time.h"

#include <algorithm>

namespace podemu {

Picoseconds dcn_time(const Hardware& hardware, const Topology& topology, const Schedule& schedule) {
  std::vector<int> hosts;  // By chip: the first chip of its block of 2x2x1.
  for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
    const auto [x, y, z] = topology.coord(chip);
    hosts.push_back(topology.chip_at({x - x % 2, y - y % 2, z}).value);
  }
  Picoseconds time;
  std::vector<Transfer> transfers;
  for (const Phase& phase : schedule.phases()) {
    std::vector<int64_t> sent(hosts.size());
    std::vector<int64_t> received(hosts.size());
    for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
      schedule.incoming(chip, phase.rounds, transfers);
      for (const Transfer& transfer : transfers) {
        if (hosts[transfer.from.value] == hosts[chip.value]) continue;
        sent[hosts[transfer.from.value]] += transfer.elements;
        received[hosts[chip.value]] += transfer.elements;
      }
    }
    const Bytes most{std::max(std::ranges::max(sent), std::ranges::max(received)) *
                     width(schedule.collective().type)};
    if (most.count > 0) time += hardware.host.dcn_latency + most / hardware.control.dcn;
  }
  return time;
}

}  // namespace podemu
