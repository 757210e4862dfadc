#pragma once

#include "runtime/program/builder.h"

namespace podemu {

inline constexpr double kAdamFirstDecay = 0.9;
inline constexpr double kAdamSecondDecay = 0.99;
inline constexpr double kAdamEpsilon = 1e-8;

// Adam for dense weights, in ordinary ops.
class DenseAdam {
 public:
  // `number` is that of this update, from 1.
  DenseAdam(const Value& number, double learning_rate);

  // The first three are parameters, and are updated.
  void update(const Value& weight, const Value& first_moment, const Value& second_moment,
              const Value& slope) const;

 private:
  Value rate_;
  Value second_correction_;
};

}  // namespace podemu
