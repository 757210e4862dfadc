#pragma once

#include <compare>
#include <memory>
#include <string>

#include "base/units.h"
#include "chip/dtype.h"
#include "chip/gpu/matrix_copy.h"

namespace podemu {

// In elements. Each matrix that a GPU multiplies, and each of its lines, starts at a multiple.
inline constexpr int64_t kGpuLineAlignment = 8;

// All that decides the order of a product's sums on one kind of GPU.
struct GpuGemm {
  int64_t batch = 1;
  int64_t m = 1;
  int64_t k = 1;
  int64_t n = 1;
  DType operands = DType::BF16;
  DType result = DType::F32;  // Its lines run along n. It is bf16 only if the operands are.
  bool left_runs_along_k = true;
  bool right_runs_along_k = true;

  auto operator<=>(const GpuGemm&) const = default;
};

// Strides in elements.
struct GpuMatrices {
  std::byte* data = nullptr;
  int64_t pitch = 0;
  int64_t batch_stride = 0;

  static GpuMatrices packed(std::byte* data, int64_t lines, int64_t length) {
    const int64_t pitch = round_up(length, kGpuLineAlignment);
    return {data, pitch, lines * pitch};
  }
};

// What the MXU needs of a GPU. Work is put in one of three queues, each of which runs in order,
// beside the others and the host. Any thread may call it, and a failure throws JobFailure.
class Gpu {
 public:
  enum class Queue : uint8_t { Upload, Compute, Download };

  // A place in a queue.
  class Point {
   public:
    virtual ~Point() = default;
    virtual bool is_reached() const = 0;
  };
  using Mark = std::shared_ptr<const Point>;

  virtual ~Gpu() = default;

  // Equal for GPUs that give the same bits.
  virtual std::string name() const = 0;

  virtual Mark mark(Queue queue) = 0;
  // What is put in `queue` from now on waits for the mark.
  virtual void follow(Queue queue, const Mark& mark) = 0;

  // Both take effect at this place in the queue. Null, if the GPU would have less than `to_spare`
  // left.
  virtual std::byte* allocate(Bytes size, Queue queue, Bytes to_spare) = 0;
  virtual void release(std::byte* memory, Bytes size, Queue queue) = 0;

  // Gives the address at which the GPU sees that host memory, or null if it cannot.
  virtual std::byte* pin(std::byte* host, Bytes size) = 0;
  virtual void unpin(std::byte* host) = 0;

  // With memory that is not pinned, these are slower and hold the caller up.
  virtual void upload(std::byte* to, const std::byte* host, Bytes size) = 0;
  virtual void download(std::byte* host, const std::byte* from, Bytes size) = 0;

  // In the Compute queue.
  virtual void copy(const MatrixCopy& copy) = 0;
  virtual void multiply(const GpuGemm& gemm, const GpuMatrices& left, const GpuMatrices& right,
                        const GpuMatrices& result) = 0;
};

// The host's processes take its GPUs in turn. Throws BadInput if it has none that will do.
std::unique_ptr<Gpu> open_cuda_gpu(int turn);

}  // namespace podemu
