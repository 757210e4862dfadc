#pragma once

#include <string>
#include <vector>

#include "runtime/program/builder.h"
#include "runtime/workloads/dlrm/dlrm_config.h"

// The dense part of a recommender. Each config here is resolved.
//
// DLRM passes the dense features through the bottom MLP, takes the dot product of each pair among
// that result and the tables' pooled vectors, and gives those and the result to the top MLP. Wide &
// Deep gives the dense features and the pooled vectors straight to the top MLP, and adds a linear
// model of both kinds of features.

namespace podemu {

// Its weights [inputs, outputs], and then its biases.
struct DenseLayer {
  std::string name;
  int64_t inputs = 0;
  int64_t outputs = 0;
};

// The bottom MLP, or the linear model of the dense features, and then the top MLP.
std::vector<DenseLayer> dense_layers(const DlrmConfig& config);

// Floating-point operations for one sample, forward and back.
double dense_flops(const DlrmConfig& config);

struct DlrmInputs {
  Value dense;                // f32[samples, dense features]
  Value labels;               // f32[samples]
  std::vector<Value> pooled;  // f32[samples, tables x dim]; for Wide & Deep also [samples, tables]
};

// The sum of the samples' cross-entropies. `weights` has two arrays for each layer.
Value dlrm_loss(const DlrmConfig& config, const std::vector<Value>& weights,
                const DlrmInputs& inputs);

}  // namespace podemu
