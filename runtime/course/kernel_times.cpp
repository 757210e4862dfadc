#include "runtime/course/kernel_times.h"

#include <algorithm>
#include <numeric>

namespace podemu {
namespace {

// CMEM goes to the shortest-lived temporaries first, since they give most traffic for their room.
// What travels stays in HBM, as does what the SparseCores use.
std::vector<Memory> place_in_cmem(const Hardware& hardware, const Executable& executable) {
  const std::vector<Buffer>& buffers = executable.buffers;
  std::vector<int> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int buffer) {
    return buffers[buffer].last_step - buffers[buffer].first_step;
  });

  std::vector<bool> is_sparse(buffers.size());
  for (const Step& step : executable.steps) {
    if (!step.sparse) continue;
    for (const int buffer : step.inputs) is_sparse[buffer] = true;
    is_sparse[step.outputs[0]] = true;
  }

  std::vector<Memory> memories(buffers.size(), Memory::Hbm);
  std::vector<Bytes> used(executable.steps.size() + 1);
  for (const int index : order) {
    const Buffer& buffer = buffers[index];
    if (buffer.home != Buffer::Home::Scratch || is_sparse[index]) continue;
    const std::span life(used.begin() + buffer.first_step, used.begin() + buffer.last_step + 1);
    if (std::ranges::any_of(
            life, [&](Bytes taken) { return taken + buffer.size > hardware.cmem.capacity; }))
      continue;
    for (Bytes& taken : life) taken += buffer.size;
    memories[index] = Memory::Cmem;
  }
  return memories;
}

OpTime nested_time(const Hardware& hardware, const Nested& nested) {
  OpTime slowest;
  for (const auto& program : nested.programs) {
    OpTime sum;
    for (const OpTime& time : kernel_times(hardware, *program))
      sum = {sum.total + time.total, sum.hbm + time.hbm};
    if (sum.total > slowest.total) slowest = sum;
  }
  return {slowest.total * nested.repeats, slowest.hbm * nested.repeats};
}

}  // namespace

std::vector<OpTime> kernel_times(const Hardware& hardware, const Executable& executable) {
  const std::vector<Memory> memories = place_in_cmem(hardware, executable);
  const auto memories_of = [&](const std::vector<int>& buffers) {
    std::vector<Memory> found(buffers.size());
    std::ranges::transform(buffers, found.begin(), [&](int buffer) { return memories[buffer]; });
    return found;
  };
  std::vector<OpTime> times(executable.steps.size());
  for (size_t index = 0; index < times.size(); ++index) {
    const Step& step = executable.steps[index];
    if (!step.kernel || step.sparse) continue;
    times[index] = !step.nested.programs.empty()
                       ? nested_time(hardware, step.nested)
                       : op_time(hardware, step.kernel->work(hardware), memories_of(step.inputs),
                                 memories_of(step.outputs));
  }
  return times;
}

}  // namespace podemu
