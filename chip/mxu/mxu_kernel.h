#pragma once

#include "chip/kernel.h"
#include "chip/mxu/host_product.h"
#include "chip/mxu/product.h"

namespace podemu {

// Cycles for one array to pass `rows` rows of the left operand over each of `tiles` weight tiles.
Cycles systolic_cycles(const SystolicArray& array, int64_t rows, int64_t tiles);

// The matrix units. Inputs: left, right. No dimension of the product is empty.
class MxuKernel final : public Kernel {
 public:
  explicit MxuKernel(Product product);

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override;
  Work work(const Hardware& hardware) const override;
  void prepare() const override { host_.prepare(); }
  Bytes host_scratch() const override { return host_.staged_size(); }

 private:
  Product product_;
  HostProduct host_;
};

}  // namespace podemu
