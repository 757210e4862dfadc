#include <ranges>

#include "chip/mxu/mxu_kernel.h"
#include "runtime/compile/executable.h"

namespace podemu {
namespace {

// What becomes of the array that a buffer holds at some step, until it is overwritten.
struct Future {
  std::optional<DType> read_by_gpu;
  bool is_read_by_host = false;
  bool outlives_program = false;
};

void plan_product(const Executable& executable, const Step& step,
                  const std::vector<Future>& futures, GpuStep& plan) {
  plan.fetches = futures[step.outputs[0]].is_read_by_host;
  for (const int buffer : {step.inputs[0], step.inputs[1], step.outputs[0]}) {
    const Future& future = futures[buffer];
    if (future.read_by_gpu || future.outlives_program) continue;
    // An earlier program may have left a parameter on the GPU alone.
    const bool is_needed = future.is_read_by_host || !executable.buffers[buffer].is_temporary();
    plan.retired.push_back({buffer, is_needed});
  }
}

}  // namespace

void plan_gpu(Executable& executable, const GpuLimits& limits) {
  std::vector<Future> futures;
  futures.reserve(executable.buffers.size());
  for (const Buffer& buffer : executable.buffers)
    futures.push_back({.outlives_program = !buffer.is_temporary()});

  for (Step& step : std::views::reverse(executable.steps)) {
    GpuStep plan;
    if (const auto* mxu = dynamic_cast<const MxuKernel*>(step.kernel.get()))
      plan.product = GpuProduct::plan(mxu->product(), limits);
    if (plan.product) {
      plan_product(executable, step, futures, plan);
    } else {
      for (const int buffer : step.outputs) plan.sent_ahead.push_back(futures[buffer].read_by_gpu);
      if (step.kernel) plan.phases = step.kernel->phases(limits.piece * 2);
    }

    for (const int buffer : step.outputs) futures[buffer] = {};
    if (plan.product) {
      futures[step.inputs[0]].read_by_gpu = plan.product->product().left.type;
      futures[step.inputs[1]].read_by_gpu = plan.product->product().right.type;
    } else {
      for (const int buffer : step.inputs) futures[buffer].is_read_by_host = true;
    }
    step.gpu = std::make_shared<const GpuStep>(std::move(plan));
  }
}

}  // namespace podemu
