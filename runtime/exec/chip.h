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
  // `gpu` may be null.
  Chip(ChipId id, Transport& transport, SharedGpu* gpu);

  void put(Handle handle, const Tensor& value);
  void put_zeros(Handle handle, const Shape& shape);
  Tensor get(Handle handle) const;
  const std::byte* to_read(Handle handle) const { return readable(held_.at(handle)); }
  std::byte* to_overwrite(Handle handle) const { return writable(held_.at(handle)); }
  RowStore* tables(Handle handle) const { return held_.at(handle).tables.get(); }
  void wipe();
  void free(Handle handle);
  uint64_t hash(const std::vector<Handle>& handles) const;

  // Before the transport moves it.
  void leave_arena();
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

    // Both are empty for tables.
    HostRange allocation() const { return {memory.data(), memory.size()}; }
    HostRange bytes() const { return {memory.data(), tables ? Bytes{} : shape.bytes()}; }
    // As kernels take it.
    std::byte* data() const {
      return tables ? reinterpret_cast<std::byte*>(tables.get()) : memory.data();
    }
  };

  Held& hold(Handle handle, const Shape& shape);
  const std::byte* readable(const Held& held) const;
  std::byte* writable(const Held& held) const;
  // Tables get their first values instead.
  void fill(const Held& held, std::byte value) const;
  void grow(HostBuffer& memory, Bytes size) const;
  std::byte* address(int buffer);
  void run_kernel(const Step& step, Workers& workers);
  bool run_collective(const Step& step);

  // With a GPU.
  HostArray array(int buffer, DType type = {});
  void run_on_gpu(const Step& step);
  void run_beside_gpu(const Step& step, Workers& workers);
  void claim_for_collective(const Step& step);
  void send_ahead(const Step& step, const KernelPhase* phase = nullptr);

  ChipId id_;
  Transport& transport_;
  std::map<Handle, Held> held_;
  HostBuffer scratch_;

  const Executable* executable_ = nullptr;
  const Itineraries* itineraries_ = nullptr;
  const std::vector<std::vector<Carriage>>* states_ = nullptr;
  std::vector<const Held*> arguments_;
  std::vector<const Held*> results_;
  int64_t next_step_ = 0;
  std::optional<int64_t> last_step_;  // None while the chip is idle.
  std::optional<CollectiveRun> collective_;
  std::vector<std::byte*> operands_;
  std::unique_ptr<GpuCopies> copies_;  // Last, so that no transfer outlasts the memory.
};

}  // namespace podemu
