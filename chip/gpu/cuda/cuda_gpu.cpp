#include <array>
#include <bit>
#include <limits>
#include <optional>
#include <vector>

#include "base/errors.h"
#include "chip/gpu/cuda/cuda_gemms.h"
#include "chip/gpu/cuda/kernels.h"

namespace podemu {
namespace {

constexpr const char* kStarting = "start";

CUdeviceptr address(const std::byte* memory) { return std::bit_cast<CUdeviceptr>(memory); }

template <class Handle>
CudaHandle<Handle, CUresult> start(auto creator, CUresult (*destroyer)(Handle), auto... arguments) {
  Handle handle = nullptr;
  require(creator(&handle, arguments...), kStarting);
  return {handle, destroyer};
}

class CudaEvent final : public Gpu::Point {
 public:
  explicit CudaEvent(CUstream stream)
      : event_(start(cuda().cuEventCreate, cuda().cuEventDestroy, CU_EVENT_DISABLE_TIMING)) {
    require(cuda().cuEventRecord(get(), stream), "take more work");
  }

  CUevent get() const { return event_.get(); }

  bool is_reached() const override {
    const CUresult status = cuda().cuEventQuery(get());
    if (status != CUDA_ERROR_NOT_READY) require(status, "finish its work");
    return status == CUDA_SUCCESS;
  }

 private:
  CudaHandle<CUevent, CUresult> event_;
};

class PrimaryContext {
 public:
  explicit PrimaryContext(CUdevice device) : device_(device) {
    require(cuda().cuDevicePrimaryCtxRetain(&context_, device), kStarting);
    enter();
  }
  ~PrimaryContext() { cuda().cuDevicePrimaryCtxRelease(device_); }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  // If it fails, so does the next call.
  void enter() const { cuda().cuCtxSetCurrent(context_); }

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
};

// All that takes the GPU's memory, which a job of small products never needs.
struct Working {
  explicit Working(CUdevice device)
      : context(device),
        pool(make_pool(device)),
        module(start(cuda().cuModuleLoadData, cuda().cuModuleUnload, cuda_kernel_image())) {
    while (streams.size() <= static_cast<size_t>(Gpu::Queue::Download))
      streams.push_back(
          start(cuda().cuStreamCreate, cuda().cuStreamDestroy, CU_STREAM_NON_BLOCKING));
    require(cuda().cuModuleGetFunction(&copy_kernel, module.get(), "copy_matrices"), kStarting);
    CUstream compute = stream(Gpu::Queue::Compute);
    require(cuda().cuMemAllocFromPoolAsync(&workspace, CudaGemms::kWorkspace.count, pool.get(),
                                           compute),
            kStarting);
    gemms.emplace(compute, std::bit_cast<std::byte*>(workspace));
  }
  ~Working() {
    context.enter();
    cuda().cuMemFreeAsync(workspace, stream(Gpu::Queue::Compute));
  }

  static CudaHandle<CUmemoryPool, CUresult> make_pool(CUdevice device) {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
    auto pool = start(cuda().cuMemPoolCreate, cuda().cuMemPoolDestroy, &properties);
    // The next step will want the same memory again.
    cuuint64_t kept = std::numeric_limits<cuuint64_t>::max();
    require(cuda().cuMemPoolSetAttribute(pool.get(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept),
            kStarting);
    return pool;
  }

  CUstream stream(Gpu::Queue queue) const { return streams[static_cast<size_t>(queue)].get(); }

  PrimaryContext context;
  CudaHandle<CUmemoryPool, CUresult> pool;
  CudaHandle<CUmodule, CUresult> module;
  std::vector<CudaHandle<CUstream, CUresult>> streams;
  CUfunction copy_kernel = nullptr;
  CUdeviceptr workspace = 0;
  std::optional<CudaGemms> gemms;
};

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(int turn) {
    constexpr int kFirstWithBf16 = 8;
    int count = 0;
    require(cuda().cuDeviceGetCount(&count), kStarting);
    if (count == 0) throw BadInput("it has no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    require(cuda().cuDeviceGet(&device_, turn % count), kStarting);
    if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < kFirstWithBf16)
      throw BadInput("its {} cannot multiply bf16, which takes an Ampere or later", model());
  }

  // NVIDIA promises the same bits for one release, architecture and number of multiprocessors.
  std::string name() const override {
    const size_t version = cuda().cublasLtGetVersion();
    return fmt::format("{} ({} SMs, cuBLASLt {}.{}.{})", model(),
                       attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), version / 10000,
                       version / 100 % 100, version % 100);
  }

  Mark mark(Queue queue) override { return std::make_shared<CudaEvent>(enter().stream(queue)); }

  void follow(Queue queue, const Mark& mark) override {
    require(cuda().cuStreamWaitEvent(enter().stream(queue),
                                     static_cast<const CudaEvent&>(*mark).get(), 0),
            "take more work");
  }

  std::byte* allocate(Bytes size, Queue queue, Bytes to_spare) override {
    const Working& working = enter();
    const std::scoped_lock lock(memory_mutex_);
    // Up to its peak, the pool has the memory already.
    if (const Bytes growth = allocated_ + size - most_allocated_; growth.count > 0) {
      size_t free = 0;
      size_t total = 0;
      require(cuda().cuMemGetInfo(&free, &total), "count its memory");
      if (Bytes{static_cast<int64_t>(free)} < growth + to_spare) return nullptr;
    }
    CUdeviceptr memory = 0;
    const CUresult status = cuda().cuMemAllocFromPoolAsync(&memory, size.count, working.pool.get(),
                                                           working.stream(queue));
    if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    require(status, "allocate memory");
    most_allocated_ = std::max(most_allocated_, allocated_ += size);
    return std::bit_cast<std::byte*>(memory);
  }

  // Destructors call this and unpin, so a failure is left for the next call to report.
  void release(std::byte* memory, Bytes size, Queue queue) override {
    const std::scoped_lock lock(memory_mutex_);
    cuda().cuMemFreeAsync(address(memory), enter().stream(queue));
    allocated_ -= size;
  }

  std::byte* pin(std::byte* host, Bytes size) override {
    enter();
    if (cuda().cuMemHostRegister(host, size.count, CU_MEMHOSTREGISTER_DEVICEMAP) != CUDA_SUCCESS)
      return nullptr;
    CUdeviceptr seen_at = 0;
    require(cuda().cuMemHostGetDevicePointer(&seen_at, host, 0), "map the host's memory");
    return std::bit_cast<std::byte*>(seen_at);
  }

  void unpin(std::byte* host) override {
    enter();
    cuda().cuMemHostUnregister(host);
  }

  void upload(std::byte* to, const std::byte* host, Bytes size) override {
    require(cuda().cuMemcpyHtoDAsync(address(to), host, size.count, enter().stream(Queue::Upload)),
            "read an operand");
  }

  void download(std::byte* host, const std::byte* from, Bytes size) override {
    require(
        cuda().cuMemcpyDtoHAsync(host, address(from), size.count, enter().stream(Queue::Download)),
        "write a result");
  }

  void copy(const MatrixCopy& copy) override {
    constexpr int64_t kWarpsInBlock = 8;
    const Working& working = enter();
    const int64_t runs =
        copy.batches.count * copy.lines.count * ceil_div(copy.elements.count, kCopyRun);
    void* argument = const_cast<MatrixCopy*>(&copy);
    require(cuda().cuLaunchKernel(working.copy_kernel, ceil_div(runs, kWarpsInBlock), 1, 1,
                                  kWarpsInBlock * kWarp, 1, 1, 0, working.stream(Queue::Compute),
                                  &argument, nullptr),
            "copy a matrix");
  }

  void multiply(const GpuGemm& gemm, const GpuMatrices& left, const GpuMatrices& right,
                const GpuMatrices& result) override {
    enter().gemms->multiply(gemm, left, right, result);
  }

 private:
  Working& enter() {
    std::call_once(has_started_, [this] { working_.emplace(device_); });
    working_->context.enter();
    return *working_;
  }

  int attribute(CUdevice_attribute which) const {
    int value = 0;
    require(cuda().cuDeviceGetAttribute(&value, which, device_), kStarting);
    return value;
  }

  std::string model() const {
    std::array<char, 256> text{};
    require(cuda().cuDeviceGetName(text.data(), text.size(), device_), kStarting);
    return text.data();
  }

  CUdevice device_ = 0;
  std::once_flag has_started_;
  std::optional<Working> working_;
  std::mutex memory_mutex_;
  Bytes allocated_;
  Bytes most_allocated_;
};

}  // namespace

std::unique_ptr<Gpu> open_cuda_gpu(int turn) { return std::make_unique<CudaGpu>(turn); }

}  // namespace podemu
