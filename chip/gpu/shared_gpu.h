#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "chip/gpu/mxu_options.h"

namespace podemu {

// One process's GPU, which all its chips use at once.
class SharedGpu {
 public:
  // Room on the GPU for one tile's left operand, right operand and result.
  using PanelSizes = std::array<Bytes, 3>;
  struct Panels {
    std::unique_lock<std::mutex> lock;
    std::array<std::byte*, 3> data;
  };

  SharedGpu(const MxuOptions& options, int turn);
  ~SharedGpu();

  Gpu& device() const { return *device_; }
  const GpuLimits& limits() const { return limits_; }

  // With these, a product runs however full the GPU gets. Throws JobFailure if it is too full now.
  void reserve(const PanelSizes& sizes);
  // They are the caller's for the work that it queues while it holds them.
  Panels panels() { return {std::unique_lock(panels_mutex_), panels_}; }

  // For an array. Null, if the GPU or this process's share of it is full.
  std::byte* allocate(Bytes size, Gpu::Queue queue);
  void release(std::byte* memory, Bytes size, Gpu::Queue queue);

  // Throws JobFailure if the GPU takes minutes.
  void wait(const Gpu::Mark& mark);

  void count(const GpuUse& more);
  GpuUse use() const;

 private:
  std::unique_ptr<Gpu> device_;
  GpuLimits limits_;

  std::mutex panels_mutex_;
  std::array<std::byte*, 3> panels_{};
  PanelSizes panel_sizes_;

  mutable std::mutex mutex_;  // For the rest.
  Bytes room_;
  GpuUse use_;
};

}  // namespace podemu
