#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "chip/dtype.h"

namespace podemu {

// Strides in elements. One of the two is 1.
struct MatrixStrides {
  int64_t row = 0;
  int64_t column = 1;
};

struct GemmShape {
  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
  DType type = DType::F32;  // Of both operands. The result is f32.
  MatrixStrides left;       // m x k
  MatrixStrides right;      // k x n
  MatrixStrides result;     // m x n
};

// One matrix product on oneDNN, on the calling thread alone: oneDNN's own threading changes the
// order of sums. Any number of threads may call it at once.
class HostGemm {
 public:
  explicit HostGemm(const GemmShape& shape);

  void operator()(const std::byte* left, const std::byte* right, std::byte* result) const;

 private:
  struct Primitive;
  std::shared_ptr<const Primitive> primitive_;
};

// The CPU time that this process has spent inside HostGemm calls since the timer was started.
// Reading the CPU clock costs as much as a small product, so it is off until then.
void start_gemm_timer();
double gemm_cpu_seconds();

}  // namespace podemu
