#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "chip/host_buffer.h"
#include "chip/kernel.h"
#include "chip/mxu/host_gemm.h"
#include "chip/mxu/product.h"
#include "chip/vector/vector_kernel.h"

namespace podemu {

// How the host computes a Product with the TPU's rounding. An operand is read where it lies if
// oneDNN can take its type and layout; otherwise the vector unit stages it first. The result is
// cut into tiles by shape alone, and k is never cut, so every sum has one order.
class HostProduct {
 public:
  // oneDNN is not touched until prepare or run, so predicting never starts it.
  HostProduct(const Product& product, bool multiplies_bf16);

  void prepare() const {
    std::call_once(planned_, [this] { plan_gemms(); });
  }
  Bytes staged_size() const { return left_.staged_size + right_.staged_size; }

  void run(const std::byte* left, const std::byte* right, std::byte* result,
           Workers& workers) const;

 private:
  struct Side {
    std::optional<VectorKernel> staging;
    Bytes staged_size;
    Layout batches;           // The place of each matrix.
    MatrixStrides strides;    // Of free x contracted.
    int64_t panel_pitch = 0;  // If each tile copies its part, to lines this far apart.
  };

  Side plan_side(const ProductOperand& operand, int64_t free, bool is_left) const;
  void choose_tiles();
  void plan_panel(Side& side, int64_t tile_length, int64_t other_length) const;
  const std::byte* panel_of(const Side& side, const std::byte* first, int64_t length,
                            HostBuffer& room) const;
  void plan_gemms() const;
  void run_tile(int64_t tile, const std::byte* left, const std::byte* right,
                std::byte* result) const;

  Product product_;
  bool split_;     // Operands become three bf16 parts side by side, as Precision::High needs.
  DType type_;     // What oneDNN multiplies.
  int64_t depth_;  // What it contracts: k, or 3k if split.
  Side left_;
  Side right_;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  mutable std::once_flag planned_;
  // For inner tiles, the last column, the last row, and the corner.
  mutable std::vector<HostGemm> gemms_;
};

}  // namespace podemu
