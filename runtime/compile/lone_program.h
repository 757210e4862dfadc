#pragma once

#include <memory>
#include <vector>

#include "runtime/compile/executable.h"

// Programs without collectives or lookups, which one chip runs for itself in one go.

namespace podemu {

std::shared_ptr<const Executable> compile_alone(const Program& program, Precision precision);

// Their inputs and outputs are as for op::Loop and op::Branch, with a last output for scratch.
std::shared_ptr<Kernel> loop_kernel(std::shared_ptr<const Executable> body);
std::shared_ptr<Kernel> branch_kernel(std::vector<std::shared_ptr<const Executable>> programs);

// Computes, with the chips' own kernels, nodes that follow from constants and the chip's id.
class Evaluator {
 public:
  Evaluator(const Program& program, const std::vector<int>& nodes);

  std::vector<Tensor> on(ChipId chip) const;

 private:
  std::shared_ptr<const Executable> executable_;
};

}  // namespace podemu
