#include "runtime/workloads/dlrm/dlrm_model.h"

#include <fmt/format.h>

#include <utility>

namespace podemu {
namespace {

void add_mlp(std::string_view name, int64_t inputs, const Dims& hidden, int64_t outputs,
             std::vector<DenseLayer>& layers) {
  int number = 0;
  for (const int64_t width : joined(hidden, {outputs}))
    layers.push_back({fmt::format("{} {}", name, number++), std::exchange(inputs, width), width});
}

class DenseForward {
 public:
  DenseForward(const DlrmConfig& config, const std::vector<Value>& weights)
      : config_(config),
        builder_(*weights[0].builder),
        layers_(dense_layers(config)),
        weights_(weights) {}

  // [samples]
  Value logits(const DlrmInputs& inputs) {
    const int64_t samples = inputs.labels.dims()[0];
    const Value dense = convert(inputs.dense, config_.type);
    if (config_.variant == Recommender::Dlrm) {
      const Value bottom = activated(linear(hidden(dense, config_.bottom_mlp)));
      return reshape(linear(hidden(interaction(bottom, inputs.pooled[0]), config_.top_mlp)),
                     {samples});
    }
    const Value of_dense = linear(dense);
    const Value all = concatenate({dense, convert(inputs.pooled[0], config_.type)}, 1);
    const Value deep = reshape(of_dense + linear(hidden(all, config_.top_mlp)), {samples});
    return deep + sum(inputs.pooled[1], {1});
  }

 private:
  // In f32.
  Value linear(const Value& x) {
    builder_.label(layers_[next_].name);
    const Value product = matmul(x, convert(weights_[2 * next_], config_.type), {DType::F32});
    return product + broadcast(weights_[2 * next_++ + 1], product.dims(), {1});
  }

  Value activated(const Value& x) const { return convert(maximum(x, 0), config_.type); }

  Value hidden(Value x, const Dims& widths) {
    for (size_t layer = 0; layer < widths.size(); ++layer) x = activated(linear(x));
    return x;
  }

  // The pairs below the diagonal count. Zeros in the others cost a TPU less than a gather would.
  Value interaction(const Value& bottom, const Value& pooled) const {
    builder_.label("interaction");
    const int64_t samples = bottom.dims()[0];
    const int64_t vectors = config_.tables + 1;
    const Value all = reshape(concatenate({bottom, convert(pooled, config_.type)}, 1),
                              {samples, vectors, config_.dim});
    const Value pairs = dot(all, all, {{2}, {2}, {0}, {0}});
    const Value column = builder_.iota({DType::S32, {vectors, vectors}}, 1);
    const Value is_below = less(column, builder_.iota(column.shape, 0));
    const Value kept = select(broadcast(is_below, pairs.dims(), {1, 2}), pairs, 0);
    return concatenate({bottom, reshape(kept, {samples, vectors * vectors})}, 1);
  }

  const DlrmConfig& config_;
  ProgramBuilder& builder_;
  std::vector<DenseLayer> layers_;
  const std::vector<Value>& weights_;
  size_t next_ = 0;
};

}  // namespace

std::vector<DenseLayer> dense_layers(const DlrmConfig& config) {
  std::vector<DenseLayer> layers;
  const int64_t vectors = config.tables + 1;
  if (config.variant == Recommender::Dlrm) {
    add_mlp("bottom MLP", config.dense_features, config.bottom_mlp, config.dim, layers);
    add_mlp("top MLP", config.dim + vectors * vectors, config.top_mlp, 1, layers);
  } else {
    add_mlp("wide", config.dense_features, {}, 1, layers);
    add_mlp("deep MLP", config.dense_features + config.tables * config.dim, config.top_mlp, 1,
            layers);
  }
  return layers;
}

double dense_flops(const DlrmConfig& config) {
  const int64_t vectors = config.tables + 1;
  auto products =
      static_cast<double>(config.variant == Recommender::Dlrm ? vectors * vectors * config.dim : 0);
  for (const DenseLayer& layer : dense_layers(config))
    products += static_cast<double>(layer.inputs * layer.outputs);
  return 6 * products;
}

Value dlrm_loss(const DlrmConfig& config, const std::vector<Value>& weights,
                const DlrmInputs& inputs) {
  const Value logits = DenseForward(config, weights).logits(inputs);
  logits.builder->label("loss");
  // log(1 + e^x), shifted so that neither power overflows.
  const Value shift = stop_gradient(maximum(logits, 0));
  const Value of_zero = exponential(-shift);
  const Value soft = logarithm(of_zero + exponential(logits - shift)) + shift;
  return sum(soft - logits * inputs.labels, {0});
}

}  // namespace podemu
