#pragma once

#include <memory>
#include <mutex>

#include "chip/kernel.h"
#include "chip/mxu/product.h"

namespace podemu {

class HostProduct;

// Cycles for one array to pass `rows` rows of the left operand over each of `tiles` weight tiles.
Cycles systolic_cycles(const SystolicArray& array, int64_t rows, int64_t tiles);

// The matrix units. Inputs: left, right. No dimension of the product is empty.
class MxuKernel final : public Kernel {
 public:
  explicit MxuKernel(Product product);
  ~MxuKernel() override;

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override;
  Work work(const Hardware& hardware) const override;

 private:
  Product product_;
  // Planned on first use, so that predicting never starts oneDNN.
  mutable std::once_flag planned_;
  mutable std::unique_ptr<HostProduct> host_;
};

}  // namespace podemu
