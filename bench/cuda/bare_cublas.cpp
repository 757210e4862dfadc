// The peer of `podemu run matmul --mxu cuda`: cuBLAS calls back to back, with bf16 operands and an
// f32 result that never leave the GPU. Prints the mean seconds of a call.

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <numbers>
#include <random>
#include <string>
#include <vector>

namespace {

void require(int status) {
  if (status != 0) throw std::runtime_error(fmt::format("a call of CUDA gave error {}", status));
}

void* allocate(size_t size) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, size));
  return memory;
}

// With the values of podemu's own, since a GPU's clock depends on the power that they draw.
void* operand(int64_t elements) {
  std::minstd_rand random(elements);
  std::uniform_real_distribution<float> unit(-std::numbers::sqrt3_v<float>,
                                             std::numbers::sqrt3_v<float>);
  std::vector<uint16_t> values(elements);
  std::ranges::generate(values, [&] { return std::bit_cast<uint32_t>(unit(random)) >> 16; });
  void* memory = allocate(2 * elements);
  require(cudaMemcpy(memory, values.data(), 2 * elements, cudaMemcpyHostToDevice));
  return memory;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: bare_cublas M K N CALLS");
  const int m = std::stoi(argv[1]);
  const int k = std::stoi(argv[2]);
  const int n = std::stoi(argv[3]);
  const void* left = operand(int64_t{m} * k);
  const void* right = operand(int64_t{k} * n);
  void* result = allocate(sizeof(float) * m * n);
  cublasHandle_t library = nullptr;
  require(cublasCreate(&library));

  const auto seconds_of = [&](int calls) {
    const float one = 1;
    const float zero = 0;
    const auto started = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) {
      require(cublasGemmEx(library, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, right, CUDA_R_16BF, n,
                           left, CUDA_R_16BF, k, &zero, result, CUDA_R_32F, n, CUBLAS_COMPUTE_32F,
                           CUBLAS_GEMM_DEFAULT));
    }
    require(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count() /
           calls;
  };
  seconds_of(1);
  fmt::print("{}\n", seconds_of(std::stoi(argv[4])));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
