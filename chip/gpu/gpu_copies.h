#pragma once

#include <map>
#include <optional>
#include <vector>

#include "chip/gpu/shared_gpu.h"
#include "chip/host_buffer.h"

namespace podemu {

struct HostRange {
  std::byte* data = nullptr;
  Bytes size;

  std::byte* end() const { return data + size.count; }
  HostRange first(Bytes front) const { return {data, front}; }
  bool overlaps(const HostRange& other) const { return data < other.end() && other.data < end(); }
};

// An array of floats in a chip's memory.
struct HostArray {
  HostRange bytes;
  DType type = DType::F32;
  HostRange allocation;  // That it lies in, to be pinned. Empty, if chips share it.
};

// The copies that a GPU holds of one chip's arrays, and the transfers that are under way. It is a
// write-back cache by host address, so the chip must announce each access to its own memory.
// Arrays that are alive together do not overlap. For one thread at a time.
class GpuCopies {
 public:
  // Where a product finds an array: on the GPU, or if that is full, across PCIe.
  struct Place {
    std::byte* data = nullptr;
    bool is_on_gpu = false;
  };

  explicit GpuCopies(SharedGpu& gpu) : gpu_(gpu) {}
  ~GpuCopies();
  GpuCopies(const GpuCopies&) = delete;
  GpuCopies& operator=(const GpuCopies&) = delete;

  // These three do not wait.
  // Begins to bring back a result, as far as `bytes` go, unless the host has it.
  void fetch(HostRange bytes);
  // Begins to upload the front of an array that a product will read, if there is room.
  void send_ahead(const HostArray& array, Bytes front);
  // Gives up the copies that overlap it, whether or not they were fetched.
  void drop(HostRange bytes);

  // Until nothing is about to write there, or to touch it at all.
  void await_arrival(HostRange bytes) { await(bytes, false); }
  void await_quiet(HostRange bytes) { await(bytes, true); }
  // Until the GPU has done all that this chip has asked.
  void await_all();

  void before_read(HostRange bytes) {
    fetch(bytes);
    await_arrival(bytes);
  }
  void before_write(HostRange bytes) {
    drop(bytes);
    await_quiet(bytes);
  }
  void before_free(HostRange allocation);

  // For one product. What it then puts in the Compute queue may use these places.
  SharedGpu& gpu() const { return gpu_; }
  Place operand(const HostArray& array);
  Place result(const HostArray& array);
  void end_product();

 private:
  struct Copy {
    HostArray array;
    std::byte* data = nullptr;
    // How much of its front the GPU has, the host has, and has the TPU's rounding.
    Bytes on_gpu;
    Bytes on_host;
    Bytes rounded;
    Gpu::Mark last_upload;
  };

  struct Transfer {
    HostRange bytes;
    bool writes_host = false;
    Gpu::Mark done;
  };

  // Pinned memory that stands in for an array which must be streamed, but is not pinned.
  struct StandIn {
    HostRange bytes;
    bool is_result = false;
    HostBuffer memory;
  };

  Copy* find(const std::byte* data);
  Copy* make(const HostArray& array, Gpu::Queue queue);
  void upload(Copy& copy, Bytes front);
  void round(Copy& copy, Bytes front);
  Place stream(const HostArray& array, bool is_result);
  std::byte* pinned(const HostArray& array);
  void await(HostRange bytes, bool for_readers_too);

  SharedGpu& gpu_;
  std::map<const std::byte*, Copy> copies_;
  std::vector<Transfer> transfers_;        // Oldest first.
  std::map<std::byte*, std::byte*> pins_;  // Where the GPU sees each allocation, if it does.
  Gpu::Mark last_product_;

  std::vector<Transfer> streamed_;  // These two by the product in hand.
  std::vector<StandIn> stand_ins_;
};

}  // namespace podemu
