#pragma once

#include <map>
#include <optional>
#include <vector>

#include "chip/host_buffer.h"
#include "ici/transport/collective_run.h"
#include "runtime/compile/executable.h"
#include "runtime/exec/commands.h"

namespace podemu {

// One emulated chip: its buffers, and its place in the program that it is running. It is a task
// that any thread may resume, one at a time.
class Chip {
 public:
  Chip(ChipId id, Transport& transport) : id_(id), transport_(transport) {}

  void put(Handle handle, const Tensor& value);
  void put_zeros(Handle handle, const Shape& shape);
  Tensor get(Handle handle) const;
  std::byte* data(Handle handle) const { return held_.at(handle).memory.data(); }
  void wipe();
  void free(Handle handle) { held_.erase(handle); }
  uint64_t hash(const std::vector<Handle>& handles) const;

  // Makes room for a program, and touches it, so that the first step is like the others.
  void make_room(const Executable& executable);
  // The arguments must stay until the program has ended.
  // `states` are by schedule.
  void begin(const Executable& executable, const command::Execute& order,
             std::span<const std::vector<Carriage>> states);
  // Runs until the chip would have to wait. Returns true when that ends its program.
  bool resume(Workers& workers);

 private:
  struct Held {
    Shape shape;
    HostBuffer memory;
  };

  std::byte* hold(Handle handle, const Shape& shape);
  std::byte* address(int buffer);
  void run_kernel(const Step& step, Workers& workers);
  bool run_collective(const Step& step);

  ChipId id_;
  Transport& transport_;
  std::map<Handle, Held> held_;
  HostBuffer scratch_;

  const Executable* executable_ = nullptr;  // Null while the chip is idle.
  const Itineraries* itineraries_ = nullptr;
  std::span<const std::vector<Carriage>> states_;
  std::vector<std::byte*> arguments_;
  std::vector<std::byte*> results_;
  size_t next_step_ = 0;
  std::optional<CollectiveRun> collective_;
  std::vector<std::byte*> operands_;
};

}  // namespace podemu
