#include "chip/gpu/shared_gpu.h"

#include <chrono>
#include <thread>
#include <utility>

#include "base/errors.h"

namespace podemu {

using namespace std::chrono_literals;

SharedGpu::SharedGpu(const MxuOptions& options, int turn)
    : device_(options.open(turn)), limits_(options.limits), room_(options.gpu_memory) {}

SharedGpu::~SharedGpu() {
  for (size_t i = 0; i < panels_.size(); ++i) {
    if (panels_[i] != nullptr) device_->release(panels_[i], panel_sizes_[i], Gpu::Queue::Compute);
  }
}

void SharedGpu::reserve(const PanelSizes& sizes) {
  const std::scoped_lock lock(panels_mutex_);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] <= panel_sizes_[i]) continue;
    if (panels_[i] != nullptr)
      device_->release(panels_[i], std::exchange(panel_sizes_[i], {}), Gpu::Queue::Compute);
    panels_[i] = device_->allocate(sizes[i], Gpu::Queue::Compute, {});
    if (panels_[i] == nullptr) {
      throw JobFailure(
          "the GPU has no room for the {} through which a process streams its products; free some "
          "of its memory, or give fewer --processes",
          to_string(sizes[0] + sizes[1] + sizes[2]));
    }
    panel_sizes_[i] = sizes[i];
  }
}

std::byte* SharedGpu::allocate(Bytes size, Gpu::Queue queue) {
  // cuBLASLt loads each kernel into the GPU's memory when it first needs it.
  constexpr Bytes kForKernels = kMiB * 512;
  const std::scoped_lock lock(mutex_);
  std::byte* memory = size <= room_ ? device_->allocate(size, queue, kForKernels) : nullptr;
  if (memory != nullptr) room_ -= size;
  return memory;
}

void SharedGpu::release(std::byte* memory, Bytes size, Gpu::Queue queue) {
  const std::scoped_lock lock(mutex_);
  device_->release(memory, size, queue);
  room_ += size;
}

// CUDA's own waits have no limit, and either spin or wake late. Sleeping for a small share of the
// time already waited costs next to nothing of either kind.
void SharedGpu::wait(const Gpu::Mark& mark) {
  constexpr auto kPatience = 5min;
  constexpr auto kShortWait = 3ms;
  if (mark->is_reached()) return;
  const auto start = std::chrono::steady_clock::now();
  std::chrono::nanoseconds waited{0};
  do {
    if (waited > kPatience) {
      throw JobFailure("a chip waited {} minutes for its GPU, {}; see what nvidia-smi says of it",
                       kPatience.count(), device_->name());
    }
    waited < kShortWait ? std::this_thread::yield() : std::this_thread::sleep_for(waited / 128);
    waited = std::chrono::steady_clock::now() - start;
  } while (!mark->is_reached());
  count({.wait_seconds = std::chrono::duration<double>(waited).count()});
}

void SharedGpu::count(const GpuUse& more) {
  const std::scoped_lock lock(mutex_);
  use_.add(more);
}

GpuUse SharedGpu::use() const {
  const std::scoped_lock lock(mutex_);
  return use_;
}

}  // namespace podemu
