#include "runtime/workloads/matmul.h"

#include "base/errors.h"
#include "runtime/program/random.h"

namespace podemu {

Workload matmul_workload(const Topology& topology, const MatmulConfig& config, uint64_t seed) {
  const int chips = topology.chips();
  ProgramBuilder step(chips);
  step.label("left operand");
  const Value left = step.parameter({config.type, {config.m, config.k}});
  step.label("right operand");
  const Value right = step.parameter({config.type, {config.k, config.n}});
  step.label("product");
  step.output(matmul(left, right, {DType::F32}));

  ProgramBuilder start(chips);
  for (const Value& operand : {left, right}) {
    const Value key = random_key(start, seed, operand.node);
    start.output(convert(random_unit(key, index_across_chips(start, operand.dims())), config.type));
  }
  return {.name = "matmul",
          .start = start.program(),
          .step = step.program(),
          .flops = 2.0 * chips * static_cast<double>(config.m * config.k) *
                   static_cast<double>(config.n),
          .summary =
              fmt::format("{} by {} on each chip", to_string(left.shape), to_string(right.shape)),
          .identity = fmt::format("{} by {}, seed {}", to_string(left.shape),
                                  to_string(right.shape), seed)};
}

}  // namespace podemu
