// The steps of a chip whose large products run on a GPU. A product is only queued; the host waits
// when it comes to touch what is still travelling.

#include "runtime/exec/chip.h"

namespace podemu {
namespace {

// Cuts a kernel's tasks at its phases. The last has no KernelPhase, and may touch anything.
class PhasedWorkers final : public Workers {
 public:
  using Visit = std::function<void(const KernelPhase*)>;

  PhasedWorkers(Workers& workers, std::span<const KernelPhase> phases, Visit before, Visit after)
      : workers_(workers), phases_(phases), before_(std::move(before)), after_(std::move(after)) {}

  int threads() const override { return workers_.threads(); }

  void parallel_for(int64_t count, const std::function<void(int64_t)>& task) override {
    int64_t done = 0;
    const auto run_until = [&](int64_t end) {
      workers_.parallel_for(end - done, [&](int64_t index) { task(done + index); });
      done = end;
    };
    for (const KernelPhase& phase : phases_) {
      before_(&phase);
      run_until(phase.tasks);
      after_(&phase);
    }
    before_(nullptr);
    run_until(count);
  }

 private:
  Workers& workers_;
  std::span<const KernelPhase> phases_;
  Visit before_;
  Visit after_;
};

}  // namespace

HostArray Chip::array(int buffer, DType type) {
  using enum Buffer::Home;
  const Buffer& place = executable_->buffers[buffer];
  if (place.home == Parameter || place.home == Result) {
    const Held& held = *(place.home == Parameter ? arguments_ : results_)[place.place];
    return {held.bytes(), type, held.allocation()};
  }
  HostArray array{{address(buffer), place.size}, type};
  if (place.home == Scratch) array.allocation = {scratch_.data(), scratch_.size()};
  if (place.home >= Arena) array.allocation = {transport_.arena(id_), transport_.arena_size()};
  return array;
}

void Chip::run_on_gpu(const Step& step) {
  const GpuStep& plan = *step.gpu;
  const Product& product = plan.product->product();
  plan.product->run(array(step.inputs[0], product.left.type),
                    array(step.inputs[1], product.right.type),
                    array(step.outputs[0], product.result), plan.fetches, *copies_);
  for (const auto& [buffer, is_fetched] : plan.retired) {
    if (is_fetched) copies_->fetch(array(buffer).bytes);
    copies_->drop(array(buffer).bytes);
  }
}

void Chip::run_beside_gpu(const Step& step, Workers& workers) {
  for (const int buffer : step.inputs) copies_->fetch(array(buffer).bytes);
  for (const int buffer : step.outputs) copies_->drop(array(buffer).bytes);
  const auto await = [&](const KernelPhase* phase) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const HostRange all = array(step.inputs[i]).bytes;
      copies_->await_arrival(phase != nullptr ? all.first(phase->read.at(i)) : all);
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const HostRange all = array(step.outputs[i]).bytes;
      copies_->await_quiet(phase != nullptr ? all.first(phase->written[i]) : all);
    }
  };
  if (step.gpu->phases.empty()) {
    await(nullptr);
    run_kernel(step, workers);
  } else {
    PhasedWorkers phased(workers, step.gpu->phases, await,
                         [&](const KernelPhase* phase) { send_ahead(step, phase); });
    run_kernel(step, phased);
  }
  send_ahead(step);
}

void Chip::claim_for_collective(const Step& step) {
  copies_->before_read(array(step.inputs[0]).bytes);
  for (const int buffer : {step.arena_input, step.arena_work, step.arena_output, step.outputs[0]})
    copies_->before_write(array(buffer).bytes);
}

void Chip::send_ahead(const Step& step, const KernelPhase* phase) {
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (const std::optional<DType> type = step.gpu->sent_ahead[i]) {
      const HostArray output = array(step.outputs[i], *type);
      copies_->send_ahead(output, phase != nullptr ? phase->written[i] : output.bytes.size);
    }
  }
}

}  // namespace podemu
