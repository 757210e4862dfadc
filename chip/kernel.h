#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "base/units.h"
#include "chip/hardware.h"

namespace podemu {

// The host threads that a kernel may spread over. Kernels cut their sums into tasks by shape
// alone, so the number of threads never changes a result. This base class has only the caller.
class Workers {
 public:
  virtual ~Workers() = default;

  virtual int threads() const { return 1; }
  // Returns when task(0) to task(count - 1) have all run, in any order. Calls do not nest.
  virtual void parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
    for (int64_t i = 0; i < count; ++i) task(i);
  }
};

// What an op asks of the emulated chip, wherever its operands happen to be stored.
struct Work {
  Cycles mxu;
  Cycles vector;
  std::vector<Bytes> reads;   // For each input.
  std::vector<Bytes> writes;  // For each output.
};

using Inputs = std::span<const std::byte* const>;
using Outputs = std::span<std::byte* const>;

// One op with its shapes fixed: how to compute it on the host, and what it costs on the chip.
// Outputs are dense. All chips of a process share a kernel, and may run it at the same time.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void run(Inputs inputs, Outputs outputs, Workers& workers) const = 0;
  virtual Work work(const Hardware& hardware) const = 0;

  // Does now what the first run() would otherwise have to, such as generating code.
  virtual void prepare() const {}

  // Host memory that the thread which calls run() keeps for it.
  virtual Bytes host_scratch() const { return {}; }

  // Whether run() is still right when this output lies on top of this input.
  virtual bool can_overwrite(size_t /*input*/, size_t /*output*/) const { return false; }
};

}  // namespace podemu
