#pragma once

#include "runtime/exec/chip_process.h"

namespace podemu {

// What a process holds of one wiring of the slice.
struct ChipProcess::Slice {
  struct Seat {
    Seat(ChipId number, Transport& transport, SharedGpu* gpu)
        : id(number), chip(number, transport, gpu) {}

    ChipId id;
    Chip chip;
    std::mutex running;
  };

  Slice(World& world, const command::Start& order, int threads, SharedGpu* gpu)
      : topology(order.topology), transport(world, topology, order.placement), cursors(threads) {
    for (const ChipId chip : order.placement.chips_of(world.process()))
      seats.emplace_back(chip, transport, gpu);
    for (int thread = 0; thread < threads; ++thread)
      cursors[thread] = seats.size() * thread / threads;
  }

  // All processes call it together.
  void reserve_arenas(Bytes size) {
    if (size <= transport.arena_size()) return;
    for (Seat& seat : seats) seat.chip.leave_arena();
    transport.reserve(size);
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
