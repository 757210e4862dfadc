#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string_view>

#include "base/units.h"
#include "chip/gpu/gpu.h"

namespace podemu {

enum class MxuDevice : uint8_t { Cpu, Cuda };

MxuDevice parse_mxu_device(std::string_view text);  // Throws BadInput.

// Tests lower these, to reach every path with small products.
struct GpuLimits {
  // A product stays on the CPU below either of these.
  int64_t least_work = int64_t{1} << 27;  // Multiply-adds.
  int64_t least_reuse = 32;               // Multiply-adds for each element read or written.

  int64_t longest_tile_side = 8192;
  Bytes panel = kMiB * 256;  // A tile's share of an operand, or of the result.

  // These two change no result.
  Bytes piece = kMiB * 16;  // The host can work on an array as each such piece arrives.
  Bytes smallest_pinned = kMiB * 2;

  void serialize(auto& archive) {
    archive(least_work, least_reuse, longest_tile_side, panel, piece, smallest_pinned);
  }
};

// Where the host computes the MXU's products. It never changes emulated time.
struct MxuOptions {
  MxuDevice device = MxuDevice::Cpu;
  Bytes gpu_memory{std::numeric_limits<int64_t>::max()};  // For the arrays of one process.
  GpuLimits limits;
  std::function<std::unique_ptr<Gpu>(int turn)> open = open_cuda_gpu;  // In the lead process alone.

  void serialize(auto& archive) { archive(device, gpu_memory, limits); }
};

// What processes have asked of their GPUs.
struct GpuUse {
  int64_t products = 0;
  int64_t streamed_arrays = 0;  // Operands and results for which a GPU had no room.
  Bytes uploaded;               // These two leave those out.
  Bytes downloaded;
  double wait_seconds = 0;  // Summed over the chips.

  void add(const GpuUse& other, int sign = 1);
  void serialize(auto& archive) {
    archive(products, streamed_arrays, uploaded, downloaded, wait_seconds);
  }
};

}  // namespace podemu
