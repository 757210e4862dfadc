#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <vector>

#include "chip/host_buffer.h"
#include "chip/sparse/row_store.h"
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
  std::byte* data(Handle handle) const { return held_.at(handle).data(); }
  RowStore* tables(Handle handle) const { return held_.at(handle).tables.get(); }
  void wipe();
  void free(Handle handle) { held_.erase(handle); }
  uint64_t hash(const std::vector<Handle>& handles) const;

  // Makes room for a program, and touches it, so that the first step is like the others.
  void make_room(const Executable& executable);
  // The arguments must stay until the program has ended.
  // `states` are by schedule.
  void begin(const Executable& executable, const command::Execute& order,
             const std::vector<std::vector<Carriage>>& states);
  void allow_steps(int64_t steps) { last_step_ = steps; }
  int64_t steps_begun() const { return next_step_ + (collective_ ? 1 : 0); }
  // Runs until the chip would have to wait, or would begin a step while `is_pausing`. Returns true,
  // once, when it has done the steps that it was allowed.
  bool resume(Workers& workers, const std::atomic<bool>& is_pausing);

 private:
  struct Held {
    Shape shape;
    HostBuffer memory;
    std::unique_ptr<RowStore> tables;  // In place of the memory, if the shape is of those.

    // Tables get their first values instead.
    void fill(std::byte value) const;
    // As kernels take it.
    std::byte* data() const {
      return tables ? reinterpret_cast<std::byte*>(tables.get()) : memory.data();
    }
  };

  Held& hold(Handle handle, const Shape& shape);
  std::byte* address(int buffer);
  void run_kernel(const Step& step, Workers& workers);
  bool run_collective(const Step& step);

  ChipId id_;
  Transport& transport_;
  std::map<Handle, Held> held_;
  HostBuffer scratch_;

  const Executable* executable_ = nullptr;
  const Itineraries* itineraries_ = nullptr;
  const std::vector<std::vector<Carriage>>* states_ = nullptr;
  std::vector<std::byte*> arguments_;
  std::vector<std::byte*> results_;
  int64_t next_step_ = 0;
  std::optional<int64_t> last_step_;  // None while the chip is idle.
  std::optional<CollectiveRun> collective_;
  std::vector<std::byte*> operands_;
};

}  // namespace podemu
