#include "runtime/workloads/transformer_model.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numbers>

namespace podemu {
namespace {

Value in_f32(const Value& x) { return convert(x, DType::F32); }

// Repeats a value that has one element for each row of `like` along that row.
Value along_rows(const Value& per_row, const Value& like) {
  return broadcast(per_row, like.dims(), dim_range(0, like.shape.rank() - 1));
}

// Activations are [sequence, position, ...], and the same on all chips of a tensor group wherever
// their last dimension is d_model.
class Forward {
 public:
  Forward(const TransformerConfig& config, const Mesh& mesh, const std::vector<Value>& shards)
      : config_(config),
        builder_(*shards[0].builder),
        specs_(transformer_weights(config)),
        shards_(shards),
        data_(mesh.groups({"data"})),
        fsdp_(mesh.groups({"fsdp"})),
        tensor_(mesh.groups({"tensor"})),
        tensor_index_(convert(mesh.index(builder_, {"tensor"}), DType::S32)) {}

  Value loss(const Value& tokens) {
    const int64_t sequences = tokens.dims()[0];
    const Value embedding = next_weight();
    // Each chip of a tensor group holds a range of the vocabulary.
    const Value own_tokens = tokens - tensor_index_ * static_cast<double>(embedding.dims()[0]);
    Value x = embed(embedding, slice(own_tokens, {0, 0}, {sequences, config_.seq}));
    const Value bias = attention_bias();
    for (int64_t layer = 0; layer < config_.layers; ++layer) {
      x = x + all_reduce(attention(normalise(x), bias), tensor_);
      x = x + all_reduce(mlp(normalise(x)), tensor_);
    }
    const Value last = normalise(x);
    builder_.label("logits");
    const Value logits = dot(last, embedding, {{2}, {1}}, {DType::F32});
    return cross_entropy(logits, slice(own_tokens, {0, 1}, {sequences, config_.seq + 1}));
  }

 private:
  // Gathered just before its use, in the type of the products. Its gradient goes the other way.
  Value next_weight() {
    const WeightSpec& spec = specs_[next_];
    builder_.label(spec.name);
    const Value shard = convert(shards_[next_++], config_.type);
    const Value whole = all_gather(replicated(shard, data_), fsdp_, spec.fsdp_dimension);
    // This sum of gradients comes first. Behind the others, it would hold up the activations' sums,
    // which take the same links.
    return spec.tensor_dimension ? whole : replicated(whole, tensor_);
  }

  Value embed(const Value& embedding, const Value& tokens) const {
    Value rows = gather(embedding, tokens);
    if (config_.mesh.tensor == 1) return rows;
    const Value is_before_end = less(tokens, static_cast<double>(embedding.dims()[0]));
    const Value is_own = less_equal(0, tokens) & is_before_end;
    return all_reduce(select(along_rows(is_own, rows), rows, 0), tensor_);
  }

  Value normalise(const Value& x) {
    constexpr double kEpsilon = 1e-6;
    const Value scale = in_f32(next_weight());
    const Value wide = in_f32(x);
    const Value mean_square = sum(wide * wide, {2}) * (1.0 / static_cast<double>(config_.d_model));
    const Value scales = broadcast(scale, x.dims(), {2});
    return convert(wide * along_rows(rsqrt(mean_square + kEpsilon), x) * scales, config_.type);
  }

  // [kv head, query position, head of its group, key position]. Head h of H, counted from 1,
  // penalises each position of distance by 2^(-8h/H); the future is masked.
  Value attention_bias() const {
    builder_.label("attention bias");
    const int64_t group = config_.heads / config_.kv_heads;
    const int64_t own_kv_heads = config_.kv_heads / config_.mesh.tensor;
    const Shape heads{DType::S32, {own_kv_heads, group}};
    const Value in_group = builder_.iota(heads, 1);
    const Value own_kv_head = builder_.iota(heads, 0);
    const Value kv_head = tensor_index_ * static_cast<double>(own_kv_heads) + own_kv_head;
    const Value head = kv_head * static_cast<double>(group) + in_group + 1;
    const Value slope =
        exponential(in_f32(head) * (-8 * std::numbers::ln2 / static_cast<double>(config_.heads)));
    const Shape pairs{DType::S32, {own_kv_heads, config_.seq, group, config_.seq}};
    const Value query_position = builder_.iota(pairs, 1);
    const Value ahead = builder_.iota(pairs, 3) - query_position;
    const Value slopes = broadcast(slope, pairs.dims, {0, 2});
    const Value penalty = in_f32(ahead) * slopes;
    return select(less_equal(ahead, 0), penalty, -std::numeric_limits<double>::infinity());
  }

  Value attention(const Value& x, const Value& bias) {
    const Value query = matmul(x, next_weight());  // [sequence, position, kv head, group, head_dim]
    const Value key = matmul(x, next_weight());    // [sequence, position, kv head, head_dim]
    const Value value = matmul(x, next_weight());
    const Value products = dot(query, key, {{4}, {3}, {0, 2}, {0, 2}}, {DType::F32});
    const Value biases = broadcast(bias, products.dims(), {1, 2, 3, 4});
    const Value scores = products * (1 / std::sqrt(config_.head_dim)) + biases;
    const Value weights = exponential(
        scores - along_rows(stop_gradient(reduce(Function::Maximum, scores, {4})), scores));
    const Value shares = convert(weights * along_rows(1 / sum(weights, {4}), scores), config_.type);
    const Value mixed =
        dot(shares, value,
            {{4}, {1}, {0, 1}, {0, 2}});  // [sequence, kv head, position, group, head_dim]
    return dot(mixed, next_weight(), {{1, 3, 4}, {1, 2, 3}});
  }

  Value mlp(const Value& x) {
    const Value first = in_f32(matmul(x, next_weight()));
    Value hidden = first;
    if (config_.mlp == Mlp::Relu) {
      hidden = select(less(0, first), first, 0);
    } else if (config_.mlp == Mlp::Gelu) {
      // The usual approximation, with (1 + tanh z) / 2 written as logistic(2z).
      const double scale = 2 * std::sqrt(2 / std::numbers::pi);
      hidden = first * logistic(first * (scale + first * first * (0.044715 * scale)));
    } else {
      const Value up = in_f32(matmul(x, next_weight()));
      hidden = first * logistic(first) * up;
    }
    const Value down = next_weight();
    return dot(convert(hidden, config_.type), down, {{2}, {1}});
  }

  Value cross_entropy(const Value& logits, const Value& targets) const {
    const Value largest = stop_gradient(
        all_reduce(reduce(Function::Maximum, logits, {2}), tensor_, Function::Maximum));
    const Value shifted = logits - along_rows(largest, logits);
    const Value wanted = along_rows(targets, logits);
    const Value is_target = equal(builder_.iota({DType::S32, logits.dims()}, 2), wanted);
    const Value chosen = all_reduce(sum(select(is_target, shifted, 0), {2}), tensor_);
    const Value losses = logarithm(all_reduce(sum(exponential(shifted), {2}), tensor_)) - chosen;
    return sum(losses, {0, 1}) * (1.0 / static_cast<double>(losses.shape.elements()));
  }

  const TransformerConfig& config_;
  ProgramBuilder& builder_;
  std::vector<WeightSpec> specs_;
  const std::vector<Value>& shards_;
  size_t next_ = 0;
  Groups data_;
  Groups fsdp_;
  Groups tensor_;
  Value tensor_index_;
};

}  // namespace

Dims WeightSpec::shard_dims(const Parallelism& mesh) const {
  Dims shard = dims;
  shard[fsdp_dimension] /= mesh.fsdp;
  if (tensor_dimension) shard[*tensor_dimension] /= mesh.tensor;
  return shard;
}

// Layers' weights have d_model first, so that gathering them is a plain concatenation.
std::vector<WeightSpec> transformer_weights(const TransformerConfig& config) {
  const int64_t d = config.d_model;
  const Dims all_heads{d, config.kv_heads, config.heads / config.kv_heads, config.head_dim};
  const Dims shared_heads{d, config.kv_heads, config.head_dim};
  std::vector<WeightSpec> specs{{"embedding", {config.vocab, d}, 1, 0, 0, 0.25 / std::sqrt(d)}};
  const auto norm = [&](const std::string& name) {
    specs.push_back({name, {d}, 0, std::nullopt, 1, 0});
  };
  const auto matrix = [&](const std::string& name, const Dims& dims, int64_t fan_in) {
    specs.push_back({name, dims, 0, 1, 0, 1 / std::sqrt(fan_in)});
  };
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string prefix = fmt::format("layer {} ", layer);
    norm(prefix + "attention norm");
    matrix(prefix + "query", all_heads, d);
    matrix(prefix + "key", shared_heads, d);
    matrix(prefix + "value and attention", shared_heads, d);
    matrix(prefix + "attention output", all_heads, config.heads * config.head_dim);
    norm(prefix + "MLP norm");
    if (config.mlp == Mlp::Swiglu) matrix(prefix + "MLP gate", {d, config.d_ff}, d);
    matrix(prefix + "MLP up", {d, config.d_ff}, d);
    matrix(prefix + "MLP down", {d, config.d_ff}, config.d_ff);
  }
  norm("final norm");
  return specs;
}

Value transformer_loss(const TransformerConfig& config, const Mesh& mesh,
                       const std::vector<Value>& shards, const Value& tokens) {
  return Forward(config, mesh, shards).loss(tokens);
}

}  // namespace podemu
