#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/program/mesh.h"
#include "runtime/workloads/transformer_config.h"

// A decoder-only transformer: a tied embedding, RMS norms before attention and MLP, causal
// grouped-query attention with ALiBi's distance penalty, and no biases.

namespace podemu {

struct WeightSpec {
  std::string name;
  Dims dims;                   // Of the whole weight.
  int64_t fsdp_dimension = 0;  // The one of size d_model.
  std::optional<int64_t> tensor_dimension;
  double mean = 0;  // Of its first values.
  double deviation = 0;

  Dims shard_dims(const Parallelism& mesh) const;
};

// The embedding; for each layer its attention norm, query, key, value, output, MLP norm, gate (with
// swiglu), up and down; then the final norm. `config` is resolved.
std::vector<WeightSpec> transformer_weights(const TransformerConfig& config);

// The mean cross-entropy of this chip's sequences. `shards` are its parts of the weights, and
// `tokens` is s32[sequences, seq + 1]: each token is predicted from those before it.
Value transformer_loss(const TransformerConfig& config, const Mesh& mesh,
                       const std::vector<Value>& shards, const Value& tokens);

}  // namespace podemu
