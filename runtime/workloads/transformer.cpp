#include "runtime/workloads/transformer.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/program/random.h"
#include "runtime/workloads/transformer_model.h"

namespace podemu {
namespace {

constexpr uint32_t kDataStream = 0;
constexpr uint32_t kFirstWeightStream = 1;

Program initial_state(const TransformerConfig& config, const Mesh& mesh, int chips, uint64_t seed) {
  ProgramBuilder builder(chips);
  builder.output(builder.scalar(DType::U32, 0));
  const Value fsdp_index = mesh.index(builder, {"fsdp"});
  const Value tensor_index = mesh.index(builder, {"tensor"});
  uint32_t stream = kFirstWeightStream;
  for (const WeightSpec& spec : transformer_weights(config)) {
    builder.label(spec.name);
    const Shape shard{DType::F32, spec.shard_dims(config.mesh)};
    const Value zeros = builder.filled(shard, 0);
    std::vector<Value> which(spec.dims.size(), builder.scalar(DType::U32, 0));
    which[spec.fsdp_dimension] = fsdp_index;
    if (spec.tensor_dimension) which[*spec.tensor_dimension] = tensor_index;
    const Value index = global_index(builder, spec.dims, shard.dims, which);
    builder.output(random_unit(random_key(builder, seed, stream++), index) * spec.deviation +
                   spec.mean);
    builder.output(zeros);
    builder.output(zeros);
  }
  return builder.program();
}

// Each sequence counts through a small alphabet from a random start, in random steps of 1 to 4.
// The last token alone leaves four choices; attending to the one before it leaves one.
Value training_tokens(const TransformerConfig& config, const Mesh& mesh, const Value& step,
                      uint64_t seed) {
  constexpr int64_t kLongestAlphabet = 32;
  constexpr int kStrides = 4;
  ProgramBuilder& builder = *step.builder;
  builder.label("tokens");
  const int64_t alphabet = std::min(config.vocab, kLongestAlphabet);
  const int64_t spacing = config.vocab / alphabet;
  const int64_t sequences = config.batch / (config.mesh.data * config.mesh.fsdp);
  const Value sequence =
      global_index(builder, {config.batch}, {sequences}, {mesh.index(builder, {"data", "fsdp"})});
  const Value bits =
      random_bits(random_bits(random_key(builder, seed, kDataStream), step), sequence);

  const Shape shape{DType::U32, {sequences, config.seq + 1}};
  const Value first = broadcast(bits >> 16, shape.dims, {0});
  const Value stride = broadcast(bits % kStrides + 1, shape.dims, {0});
  const Value letter = (first + stride * builder.iota(shape, 1)) % static_cast<double>(alphabet);
  return convert(letter * static_cast<double>(spacing), DType::S32);
}

Program training_step(const TransformerConfig& config, const Mesh& mesh, int chips, uint64_t seed) {
  ProgramBuilder builder(chips);
  const std::vector<WeightSpec> specs = transformer_weights(config);
  const Value steps_done = builder.parameter({DType::U32, {}});
  std::vector<Value> weights;
  std::vector<Value> moments;
  for (const WeightSpec& spec : specs) {
    const Shape shard{DType::F32, spec.shard_dims(config.mesh)};
    builder.label(spec.name);
    weights.push_back(builder.parameter(shard));
    builder.label("Adam's moment of " + spec.name);
    moments.insert(moments.end(), {builder.parameter(shard), builder.parameter(shard)});
  }

  const Value tokens = training_tokens(config, mesh, steps_done, seed);
  const Value share_of_loss = transformer_loss(config, mesh, weights, tokens) * (1.0 / chips);
  builder.output(all_reduce(share_of_loss, mesh.groups({"data", "fsdp", "tensor"})));
  builder.output(tokens);
  const std::vector<Value> slopes = gradients(share_of_loss, weights);

  builder.label("Adam");
  const Value steps = steps_done + 1;
  builder.update(steps_done, steps);
  const DenseAdam adam(steps, config.learning_rate);
  for (size_t i = 0; i < weights.size(); ++i)
    adam.update(weights[i], moments[2 * i], moments[2 * i + 1], slopes[i]);
  return builder.program();
}

// Checkpoints know the arrays by these names.
std::map<int, Sharding> shardings(const TransformerConfig& config, const Mesh& mesh) {
  std::map<int, Sharding> shardings{{0, {"steps done"}}};
  const auto fsdp = mesh.split({"fsdp"});
  const auto tensor = mesh.split({"tensor"});
  for (const WeightSpec& spec : transformer_weights(config)) {
    std::vector<std::shared_ptr<const Split>> splits(spec.dims.size());
    splits[spec.fsdp_dimension] = fsdp;
    if (spec.tensor_dimension) splits[*spec.tensor_dimension] = tensor;
    for (const char* suffix : {"", ", first moment", ", second moment"})
      shardings.emplace(shardings.size(), Sharding{spec.name + suffix, splits});
  }
  return shardings;
}

std::string identity(const TransformerConfig& config, uint64_t seed) {
  constexpr std::array<std::string_view, 3> kMlps{"relu", "gelu", "swiglu"};
  return fmt::format(
      "layers {}, d-model {}, d-ff {}, heads {}, head-dim {}, kv-heads {}, vocab {}, seq {}, "
      "batch {}, mlp {}, dtype {}, learning-rate {}, seed {}",
      config.layers, config.d_model, config.d_ff, config.heads, config.head_dim, config.kv_heads,
      config.vocab, config.seq, config.batch, kMlps[static_cast<size_t>(config.mlp)],
      name(config.type), config.learning_rate, seed);
}

}  // namespace

Workload transformer_workload(const Topology& topology, const TransformerConfig& wanted,
                              uint64_t seed) {
  const TransformerConfig config = wanted.resolved(topology);
  const Mesh mesh(topology, config.mesh.axes());
  Program step = training_step(config, mesh, topology.chips(), seed);

  double parameters = 0;
  for (const WeightSpec& spec : transformer_weights(config))
    parameters += static_cast<double>(product(spec.dims));
  const double attention = 12.0 * static_cast<double>(config.layers * config.seq) *
                           static_cast<double>(config.heads * config.head_dim);
  return {
      .name = "transformer",
      .start = initial_state(config, mesh, topology.chips(), seed),
      .step = std::move(step),
      .loss = 0,
      .flops = (6 * parameters + attention) * static_cast<double>(config.batch * config.seq),
      .summary = fmt::format("{:.0f} parameters, {} x {} tokens a step, {}, mesh {}", parameters,
                             config.batch, config.seq, name(config.type), to_string(config.mesh)),
      .shardings = shardings(config, mesh),
      .identity = identity(config, seed)};
}

}  // namespace podemu
