#pragma once

#include "runtime/workloads/transformer_config.h"
#include "support.h"

namespace podemu::test {

// The transformer's loss from its definition, in loops and double precision, on whole weights.
// `tokens` has seq + 1 for each sequence.
double plain_loss(const TransformerConfig& config, const std::vector<Numbers>& weights,
                  const Numbers& tokens);

}  // namespace podemu::test
