#include "plain_transformer.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace podemu::test {
namespace {

using Rows = std::vector<Numbers>;  // By position.

// Each row times `weight`, which is [row size, n], or [n, row size] if `transposed`.
Rows times(const Rows& rows, const Numbers& weight, bool transposed = false) {
  const size_t k = rows[0].size();
  const size_t n = weight.size() / k;
  Rows result(rows.size(), Numbers(n));
  for (size_t t = 0; t < rows.size(); ++t) {
    for (size_t i = 0; i < k * n; ++i)
      result[t][transposed ? i / k : i % n] += rows[t][transposed ? i % k : i / n] * weight[i];
  }
  return result;
}

Rows normalised(Rows rows, const Numbers& scale) {
  for (Numbers& row : rows) {
    const double mean_square = std::inner_product(row.begin(), row.end(), row.begin(), 0.0) /
                               static_cast<double>(row.size());
    for (size_t i = 0; i < row.size(); ++i) row[i] *= scale[i] / std::sqrt(mean_square + 1e-6);
  }
  return rows;
}

Numbers softmax(Numbers scores) {
  for (double& score : scores) score = std::exp(score);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= total;
  return scores;
}

Rows attend(const TransformerConfig& config, const Rows& queries, const Rows& keys,
            const Rows& values) {
  const int64_t size = config.head_dim;
  Rows mixed(queries.size(), Numbers(queries[0].size()));
  for (int64_t head = 0; head < config.heads; ++head) {
    const int64_t shared = head / (config.heads / config.kv_heads);
    const double slope =
        std::exp2(-8.0 * static_cast<double>(head + 1) / static_cast<double>(config.heads));
    for (size_t t = 0; t < queries.size(); ++t) {
      Numbers scores(t + 1);
      for (size_t s = 0; s <= t; ++s) {
        for (int64_t i = 0; i < size; ++i)
          scores[s] += queries[t][head * size + i] * keys[s][shared * size + i];
        scores[s] = scores[s] / std::sqrt(size) - slope * static_cast<double>(t - s);
      }
      const Numbers shares = softmax(scores);
      for (size_t s = 0; s <= t; ++s) {
        for (int64_t i = 0; i < size; ++i)
          mixed[t][head * size + i] += shares[s] * values[s][shared * size + i];
      }
    }
  }
  return mixed;
}

double activation(Mlp mlp, double gate, double x) {
  if (mlp == Mlp::Relu) return std::max(x, 0.0);
  if (mlp == Mlp::Swiglu) return gate / (1 + std::exp(-gate)) * x;
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

void add_to(Rows& rows, const Rows& more) {
  for (size_t t = 0; t < rows.size(); ++t)
    std::ranges::transform(rows[t], more[t], rows[t].begin(), std::plus<>());
}

Rows logits_of(const TransformerConfig& config, const std::vector<Numbers>& weights,
               const double* tokens) {
  auto weight = weights.begin();
  const Numbers& embedding = *weight++;
  Rows x;
  for (int64_t t = 0; t < config.seq; ++t) {
    const auto row = embedding.begin() + static_cast<int64_t>(tokens[t]) * config.d_model;
    x.emplace_back(row, row + config.d_model);
  }
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    Rows input = normalised(x, weight[0]);
    add_to(x, times(attend(config, times(input, weight[1]), times(input, weight[2]),
                           times(input, weight[3])),
                    weight[4], true));
    input = normalised(x, weight[5]);
    const Rows gates = times(input, weight[6]);
    weight += config.mlp == Mlp::Swiglu ? 7 : 6;
    Rows hidden = times(input, *weight++);
    for (size_t t = 0; t < hidden.size(); ++t) {
      for (size_t i = 0; i < hidden[t].size(); ++i)
        hidden[t][i] = activation(config.mlp, gates[t][i], hidden[t][i]);
    }
    add_to(x, times(hidden, *weight++, true));
  }
  return times(normalised(x, *weight), embedding, true);
}

}  // namespace

double plain_loss(const TransformerConfig& config, const std::vector<Numbers>& weights,
                  const Numbers& tokens) {
  double total = 0;
  for (int64_t sequence = 0; sequence < config.batch; ++sequence) {
    const double* own = &tokens[sequence * (config.seq + 1)];
    const Rows logits = logits_of(config, weights, own);
    for (int64_t t = 0; t < config.seq; ++t)
      total -= std::log(softmax(logits[t])[static_cast<size_t>(own[t + 1])]);
  }
  return total / static_cast<double>(config.batch * config.seq);
}

}  // namespace podemu::test
