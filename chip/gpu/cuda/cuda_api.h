#pragma once

#include <cublasLt.h>
#include <cuda.h>

#include <string_view>

namespace podemu {

// CUDA's headers rename some of these to their current versions, here and where they are called.
// clang-format off
#define PODEMU_DRIVER_FUNCTIONS(X)                                                                \
  X(cuCtxSetCurrent) X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDeviceGetCount)                   \
  X(cuDeviceGetName) X(cuDevicePrimaryCtxRelease) X(cuDevicePrimaryCtxRetain)                     \
  X(cuDriverGetVersion) X(cuEventCreate) X(cuEventDestroy) X(cuEventQuery) X(cuEventRecord)       \
  X(cuGetErrorString) X(cuInit) X(cuLaunchKernel) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync)    \
  X(cuMemGetInfo) X(cuMemHostGetDevicePointer) X(cuMemHostRegister) X(cuMemHostUnregister)        \
  X(cuMemPoolCreate) X(cuMemPoolDestroy) X(cuMemPoolSetAttribute) X(cuMemcpyDtoHAsync)            \
  X(cuMemcpyHtoDAsync) X(cuModuleGetFunction) X(cuModuleLoadData) X(cuModuleUnload)               \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamWaitEvent)

#define PODEMU_BLAS_FUNCTIONS(X)                                                                  \
  X(cublasLtCreate) X(cublasLtDestroy) X(cublasLtGetStatusString) X(cublasLtGetVersion)           \
  X(cublasLtMatmul) X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmulDescCreate)                 \
  X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescSetAttribute)                                  \
  X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceDestroy)                            \
  X(cublasLtMatmulPreferenceSetAttribute) X(cublasLtMatrixLayoutCreate)                           \
  X(cublasLtMatrixLayoutDestroy) X(cublasLtMatrixLayoutSetAttribute)
// clang-format on

// The functions of NVIDIA's driver and of cuBLASLt. Nothing links to either, so podemu starts on a
// host without them.
struct CudaApi {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name.
#define PODEMU_MEMBER(function) decltype(&::function) function = nullptr;
  PODEMU_DRIVER_FUNCTIONS(PODEMU_MEMBER)
  PODEMU_BLAS_FUNCTIONS(PODEMU_MEMBER)
#undef PODEMU_MEMBER
};

// Loads them at the first call. Throws BadInput if the host lacks either, or has no GPU.
const CudaApi& cuda();

// These throw JobFailure unless the call went well.
void require(CUresult status, std::string_view task);
void require(cublasStatus_t status, std::string_view task);

}  // namespace podemu
