#include "runtime/workloads/adam.h"

#include <cmath>

namespace podemu {
namespace {

Value correction(const Value& number, double decay) {
  return 1 / (1 - exponential(convert(number, DType::F32) * std::log(decay)));
}

Value blend(const Value& moment, const Value& latest, double decay) {
  const Value fresh = latest * (1 - decay);
  return moment * decay + fresh;
}

}  // namespace

DenseAdam::DenseAdam(const Value& number, double learning_rate)
    : rate_(correction(number, kAdamFirstDecay) * learning_rate),
      second_correction_(correction(number, kAdamSecondDecay)) {}

void DenseAdam::update(const Value& weight, const Value& first_moment, const Value& second_moment,
                       const Value& slope) const {
  const Value first = blend(first_moment, slope, kAdamFirstDecay);
  const Value second = blend(second_moment, slope * slope, kAdamSecondDecay);
  const Value spread = square_root(second * second_correction_) + kAdamEpsilon;
  ProgramBuilder& builder = *weight.builder;
  builder.update(weight, weight - first * rate_ / spread);
  builder.update(first_moment, first);
  builder.update(second_moment, second);
}

}  // namespace podemu
