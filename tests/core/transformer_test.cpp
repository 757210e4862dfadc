#include "runtime/workloads/transformer.h"

#include <cmath>

#include "chip/layout.h"
#include "ici/slice.h"
#include "plain_transformer.h"
#include "runtime/job/run.h"
#include "runtime/workloads/transformer_model.h"

namespace podemu::test {
namespace {

// One training step, with the chips' shards put together.
struct FirstStep {
  TransformerConfig config;
  double loss = 0;
  Numbers tokens;
  std::vector<Numbers> weights;
  std::vector<Numbers> gradients;
  std::vector<Numbers> new_weights;
};

Numbers assembled(const WeightSpec& spec, const Parallelism& sizes, const Mesh& mesh,
                  const OnChips& shards) {
  const Dims part = spec.shard_dims(sizes);
  Numbers whole(product(spec.dims));
  for (ChipId chip; chip.value < std::ssize(shards); ++chip.value) {
    Dims starts(part.size());
    starts[spec.fsdp_dimension] = mesh.index(chip, {"fsdp"}) * part[spec.fsdp_dimension];
    if (spec.tensor_dimension)
      starts[*spec.tensor_dimension] = mesh.index(chip, {"tensor"}) * part[*spec.tensor_dimension];
    const Layout places = Layout::dense(spec.dims).sliced(starts, part, Dims(part.size(), 1));
    for (int64_t i = 0; i < product(part); ++i) whole[places.place_of(i)] = shards[chip.value][i];
  }
  return whole;
}

FirstStep first_step(const std::string& slice, const TransformerConfig& wanted) {
  const Topology topology = parse_slice(slice);
  FirstStep step{wanted.resolved(topology)};
  const Workload workload = transformer_workload(topology, wanted, 7);
  const std::vector<OnChips> state = run_on_pod(slice, workload.start, {});
  const std::vector<OnChips> results = run_on_pod(slice, workload.step, state, Precision::Highest);
  const Mesh mesh(topology, step.config.mesh.axes());
  step.loss = results[0][0][0];
  const Groups batch_shards = mesh.groups({"data", "fsdp"});
  for (const ChipId chip : batch_shards[0])
    step.tokens.insert(step.tokens.end(), results[1][chip.value].begin(),
                       results[1][chip.value].end());
  size_t place = 1;
  for (const WeightSpec& spec : transformer_weights(step.config)) {
    step.weights.push_back(assembled(spec, step.config.mesh, mesh, state[place]));
    step.new_weights.push_back(assembled(spec, step.config.mesh, mesh, results[place + 2]));
    // After one step, Adam's first moment is a fixed share of the gradient.
    step.gradients.push_back(assembled(spec, step.config.mesh, mesh, results[place + 3]));
    for (double& moment : step.gradients.back()) moment /= 1 - kAdamFirstDecay;
    place += 3;
  }
  return step;
}

TransformerConfig tiny(Mlp mlp, Parallelism mesh) {
  return {.layers = 2,
          .d_model = 8,
          .d_ff = 12,
          .heads = 4,
          .head_dim = 3,
          .kv_heads = 2,
          .vocab = 10,
          .seq = 5,
          .batch = 4,
          .mlp = mlp,
          .type = DType::F32,
          .learning_rate = 0.01,
          .mesh = mesh};
}

Numbers losses_of(const std::string& slice, const TransformerConfig& config, int64_t steps) {
  const Topology topology = parse_slice(slice);
  const Precision precision = config.type == DType::F32 ? Precision::Highest : Precision::Default;
  return run(Job(transformer_workload(topology, config, 0), topology, {steps, precision}))
      .value()
      .run.value()
      .losses;
}

}  // namespace

TEST_CASE("loss, gradients and Adam's step agree with a plain reference") {
  for (const Mlp mlp : {Mlp::Relu, Mlp::Gelu, Mlp::Swiglu}) {
    FirstStep step = mlp == Mlp::Gelu ? first_step("1x1x1", tiny(mlp, {}))
                                      : first_step("2x2x2", tiny(mlp, {2, 2, 2}));
    CHECK(std::abs(step.loss - plain_loss(step.config, step.weights, step.tokens)) < 1e-5);
    for (size_t which = 0; which < step.weights.size(); ++which) {
      Numbers& weight = step.weights[which];
      Numbers slopes(weight.size());
      double worst_update = 0;
      for (size_t i = 0; i < weight.size(); ++i) {
        constexpr double kChange = 0x1p-24;
        weight[i] += kChange;
        slopes[i] = plain_loss(step.config, step.weights, step.tokens);
        weight[i] -= 2 * kChange;
        slopes[i] =
            (slopes[i] - plain_loss(step.config, step.weights, step.tokens)) / (2 * kChange);
        weight[i] += kChange;
        const double slope = step.gradients[which][i];
        const double expected =
            weight[i] - step.config.learning_rate * slope / (std::abs(slope) + kAdamEpsilon);
        worst_update =
            std::max(worst_update, largest_difference({step.new_weights[which][i]}, {expected}));
      }
      const double size = largest_difference(slopes, Numbers(slopes.size()));
      CAPTURE(which);
      CHECK(size > 1e-4);
      CHECK(largest_difference(slopes, step.gradients[which]) < 1e-4 * size);
      CHECK(worst_update < 1e-6);
    }
  }
}

TEST_CASE("every mesh gives the one-chip loss within rounding") {
  for (const DType type : {DType::F32, DType::BF16}) {
    TransformerConfig config{
        .layers = 1, .d_model = 32, .vocab = 64, .seq = 16, .batch = 16, .type = type};
    const Numbers alone = losses_of("1x1x1", config, 4);
    const double rounding = type == DType::F32 ? 1e-5 : 1e-2;
    for (const int64_t data : {1, 2, 4, 8}) {
      for (int64_t fsdp = 1; data * fsdp <= 8; fsdp *= 2) {
        config.mesh = {data, fsdp, 8 / data / fsdp};
        CHECK_MESSAGE(largest_difference(losses_of("2x2x2", config, 4), alone) < rounding,
                      to_string(config.mesh));
      }
    }
    config.mesh = {2, 8, 4};
    CHECK(largest_difference(losses_of("4x4x4", config, 4), alone) < rounding);
  }
}

TEST_CASE("the default mesh fits the batch that is asked for") {
  const Topology topology = parse_slice("4x4x4");
  const auto mesh_for = [&](const TransformerConfig& config) {
    return to_string(config.resolved(topology).mesh);
  };
  CHECK(mesh_for({}) == "data=1,fsdp=64,tensor=1");
  CHECK(mesh_for({.d_model = 48}) == "data=4,fsdp=16,tensor=1");
  CHECK(mesh_for({.batch = 16}) == "data=1,fsdp=16,tensor=4");
}

TEST_CASE("FSDP fits a model whose weights alone exceed a chip's HBM") {
  const Topology topology = parse_slice("4x4x4");
  const Job job(transformer_workload(topology, {.layers = 30, .d_model = 8192}, 0), topology, {});
  const Bytes in_bf16{int64_t{2} * 30 * 12 * 8192 * 8192};
  CHECK(in_bf16 > Hardware{}.hbm.capacity);
  CHECK(job.predict().hbm_peak < in_bf16 / 4);
}

TEST_CASE("the model learns what only attention can tell it") {
  // Without looking back, the best guess is among four tokens.
  const Numbers losses = losses_of("2x2x1", {.d_model = 64, .seq = 32}, 200);
  CHECK(losses.front() > 5);
  CHECK(losses.back() < std::log(4) / 2);
}

}  // namespace podemu::test
