#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <type_traits>

#include "chip/gpu/cuda/cuda_api.h"
#include "chip/gpu/gpu.h"

namespace podemu {

// A handle of CUDA's, with the function that gives it back.
template <class Handle, class Status = cublasStatus_t>
using CudaHandle = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

// Products on cuBLASLt, in one stream of the calling thread's context.
class CudaGemms {
 public:
  static constexpr Bytes kWorkspace = kMiB * 32;  // As NVIDIA advises for Hopper.

  CudaGemms(CUstream stream, std::byte* workspace);

  void multiply(const GpuGemm& gemm, const GpuMatrices& left, const GpuMatrices& right,
                const GpuMatrices& result);

 private:
  struct Plan {
    CudaHandle<cublasLtMatmulDesc_t> operation;
    cublasLtMatmulAlgo_t algorithm;
  };

  Plan plan(const GpuGemm& gemm) const;

  CUstream stream_;
  std::byte* workspace_;
  CudaHandle<cublasLtHandle_t> library_;
  std::mutex mutex_;
  std::map<GpuGemm, Plan> plans_;
};

}  // namespace podemu
