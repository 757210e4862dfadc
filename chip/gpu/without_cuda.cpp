#include "base/errors.h"
#include "chip/gpu/gpu.h"

namespace podemu {

std::unique_ptr<Gpu> open_cuda_gpu(int /*turn*/) {
  throw BadInput(
      "this podemu was built without CUDA; build it again with the toolkit's nvcc on the PATH");
}

}  // namespace podemu
