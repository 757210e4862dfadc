#include "chip/gpu/cuda/cuda_api.h"

#include <dlfcn.h>

#include <string>

#include "base/errors.h"

#define PODEMU_TEXT(function) #function
#define PODEMU_LOAD(function) load(library, PODEMU_TEXT(function), api.function);

namespace podemu {
namespace {

constexpr int kToolkit = CUDA_VERSION / 1000;

template <class Function>
void load(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr)
    throw BadInput("its NVIDIA libraries lack {}; install those of CUDA {}", name, kToolkit);
}

std::string describe(const CudaApi& api, CUresult status) {
  const char* text = nullptr;
  api.cuGetErrorString(status, &text);
  return text != nullptr ? text : fmt::format("error {}", static_cast<int>(status));
}

void load_driver(CudaApi& api) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) throw BadInput("it has no NVIDIA driver ({})", dlerror());
  PODEMU_DRIVER_FUNCTIONS(PODEMU_LOAD)
  if (const CUresult status = api.cuInit(0); status != CUDA_SUCCESS) {
    throw BadInput("its NVIDIA driver says: {}; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                   describe(api, status));
  }
  int version = 0;
  api.cuDriverGetVersion(&version);
  if (version / 1000 < kToolkit) {
    throw BadInput(
        "its NVIDIA driver is for CUDA {0}, and podemu was built with {1}; update the driver, or "
        "build with CUDA {0}",
        version / 1000, kToolkit);
  }
}

void load_blas(CudaApi& api) {
  const std::string name = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  void* library = dlopen(name.c_str(), RTLD_NOW);
  // NVIDIA's installer does not put the toolkit on the loader's path.
  if (library == nullptr) library = dlopen((PODEMU_CUDA_LIBRARIES "/" + name).c_str(), RTLD_NOW);
  if (library == nullptr)
    throw BadInput("it has no {}; install cuBLAS, or add its folder to LD_LIBRARY_PATH", name);
  PODEMU_BLAS_FUNCTIONS(PODEMU_LOAD)
}

}  // namespace

const CudaApi& cuda() {
  static const CudaApi loaded = [] {
    CudaApi api;
    load_driver(api);
    load_blas(api);
    return api;
  }();
  return loaded;
}

void require(CUresult status, std::string_view task) {
  if (status == CUDA_SUCCESS) return;
  throw JobFailure("the GPU could not {}: {}; {}", task, describe(cuda(), status),
                   status == CUDA_ERROR_OUT_OF_MEMORY
                       ? "free some of its memory, or give fewer --processes"
                       : "see what nvidia-smi says of it, or use --mxu cpu");
}

void require(cublasStatus_t status, std::string_view task) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw JobFailure("cuBLASLt could not {}: {}; see what nvidia-smi says, or use --mxu cpu", task,
                   cuda().cublasLtGetStatusString(status));
}

}  // namespace podemu
