#pragma once

#include "runtime/exec/chip_process.h"

namespace podemu {

// What a process holds of one wiring of the slice.
struct ChipProcess::Slice {
  struct Seat {
    Seat(ChipId number, Transport& transport) : id(number), chip(number, transport) {}

    ChipId id;
    Chip chip;
    std::mutex running;
  };

  Slice(World& world, const command::Start& order, int threads)
      : topology(order.topology), transport(world, topology, order.placement), cursors(threads) {
    for (const ChipId chip : order.placement.chips_of(world.process()))
      seats.emplace_back(chip, transport);
    for (int thread = 0; thread < threads; ++thread)
      cursors[thread] = seats.size() * thread / threads;
  }

  Topology topology;
  Transport transport;
  std::deque<Seat> seats;
  std::vector<size_t> cursors;  // Where each thread looks for a chip next.
  std::vector<std::shared_ptr<const Tables>> states;
  command::Execute execution;                    // The last.
  std::vector<std::vector<Carriage>> carriages;  // Its states, by schedule.
};

}  // namespace podemu
