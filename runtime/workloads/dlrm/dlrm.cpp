#include "runtime/workloads/dlrm/dlrm.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "runtime/program/embeddings.h"
#include "runtime/program/random.h"
#include "runtime/workloads/adam.h"
#include "runtime/workloads/dlrm/click_feed.h"
#include "runtime/workloads/dlrm/dlrm_model.h"

namespace podemu {
namespace {

// Wide & Deep has a second group, of one column each, for the same ids.
std::vector<Embeddings> table_groups(const DlrmConfig& config, int chips, uint64_t seed) {
  EmbeddingSpec spec{.samples = config.batch / chips,
                     .optimizer = {config.optimizer},
                     .unit = config.unit,
                     .seed = seed};
  // Pooled vectors then have about the length 1/2.
  const double deviation = 0.5 / std::sqrt(config.dim * config.ids_per_sample);
  for (const int64_t rows : config.rows) {
    spec.tables.push_back({fmt::format("C{}", spec.tables.size() + 1), rows, config.dim,
                           config.ids_per_sample, config.combiner, config.sharding, deviation});
  }
  std::vector<Embeddings> groups{{spec, chips}};
  if (config.variant == Recommender::Dlrm) return groups;
  spec.name = "wide";
  for (TableSpec& table : spec.tables) {
    table.width = 1;
    table.deviation = 0;
  }
  groups.emplace_back(spec, chips);
  return groups;
}

// The MLPs' arrays lie in one, so that their gradients take one all-reduce.
std::vector<Dims> weight_dims(const DlrmConfig& config) {
  std::vector<Dims> dims;
  for (const DenseLayer& layer : dense_layers(config))
    dims.insert(dims.end(), {{layer.inputs, layer.outputs}, {layer.outputs}});
  return dims;
}

Value in_one_array(std::vector<Value> arrays) {
  for (Value& array : arrays) array = reshape(array, {array.shape.elements()});
  return concatenate(arrays, 0);
}

std::vector<Value> taken_apart(const Value& all, const DlrmConfig& config) {
  std::vector<Value> arrays;
  int64_t first = 0;
  for (const Dims& dims : weight_dims(config)) {
    arrays.push_back(reshape(slice(all, {first}, {first + product(dims)}), dims));
    first += product(dims);
  }
  return arrays;
}

Program initial_state(const DlrmConfig& config, const std::vector<Embeddings>& groups, int chips,
                      uint64_t seed) {
  ProgramBuilder builder(chips);
  builder.output(builder.scalar(DType::U32, 0));
  builder.label("the MLPs");
  std::vector<Value> arrays;
  for (const Dims& dims : weight_dims(config)) {
    const Value key = random_key(builder, seed, arrays.size());
    const double deviation = dims.size() == 1 ? 0 : 1 / std::sqrt(dims[0]);
    arrays.push_back(random_unit(key, builder.iota({DType::U32, {product(dims)}}, 0)) * deviation);
  }
  const Value weights = in_one_array(arrays);
  builder.output(weights);
  builder.output(builder.filled(weights.shape, 0));
  builder.output(builder.filled(weights.shape, 0));
  for (const Embeddings& group : groups) builder.output(group.create(builder));
  return builder.program();
}

Program training_step(const DlrmConfig& config, const std::vector<Embeddings>& groups, int chips,
                      const Shape& weight_shape) {
  ProgramBuilder builder(chips);
  const Value steps_done = builder.parameter({DType::U32, {}});
  builder.label("the MLPs, or Adam's moment of them");
  const Value weights = builder.parameter(weight_shape);
  const Value first_moment = builder.parameter(weight_shape);
  const Value second_moment = builder.parameter(weight_shape);
  std::vector<Value> tables;
  tables.reserve(groups.size());
  for (const Embeddings& group : groups) tables.push_back(group.tables(builder));
  const Bags bags = groups[0].bags(builder);
  builder.label("samples");
  const int64_t samples = config.batch / chips;
  DlrmInputs inputs{builder.parameter({DType::F32, {samples, config.dense_features}}),
                    builder.parameter({DType::F32, {samples}})};

  std::vector<Lookup> lookups;
  for (size_t i = 0; i < groups.size(); ++i)
    inputs.pooled.push_back(lookups.emplace_back(groups[i].lookup(tables[i], bags)).pooled);
  const std::vector<Value> arrays = taken_apart(weights, config);
  const Value share_of_loss = dlrm_loss(config, arrays, inputs) / static_cast<double>(config.batch);
  builder.output(all_reduce(share_of_loss, whole_slice(chips)));

  std::vector<Value> sources = inputs.pooled;
  sources.insert(sources.end(), arrays.begin(), arrays.end());
  const std::vector<Value> slopes = gradients(share_of_loss, sources);
  const Value steps = steps_done + 1;
  for (size_t i = 0; i < groups.size(); ++i)
    groups[i].update(lookups[i], slopes[i], config.embedding_rate, steps);
  builder.label("Adam");
  const Value slope = all_reduce(in_one_array({slopes.begin() + std::ssize(groups), slopes.end()}),
                                 whole_slice(chips));
  DenseAdam(steps, config.learning_rate).update(weights, first_moment, second_moment, slope);
  builder.update(steps_done, steps);
  return builder.program();
}

std::string describe_rows(const Dims& rows) {
  const auto [fewest, most] = std::ranges::minmax(rows);
  return fewest == most ? std::to_string(most) : fmt::format("{} to {}", fewest, most);
}

// The sharding and the unit are no part of it.
std::string identity(const DlrmConfig& config, const Clicks& clicks, uint64_t seed) {
  const bool are_alike = std::ranges::count(config.rows, config.rows[0]) == config.tables;
  return fmt::format(
      "variant {}, tables {}, rows {}, dim {}, ids-per-sample {}, dense-features {}, batch {}, "
      "bottom-mlp {}, top-mlp {}, dtype {}, combiner {}, optimizer {}, learning-rate {}, "
      "embedding-rate {}, {}, seed {}",
      name(config.variant), config.tables,
      fmt::join(std::span(config.rows).first(are_alike ? 1 : config.tables), ","), config.dim,
      config.ids_per_sample, config.dense_features, config.batch, fmt::join(config.bottom_mlp, ","),
      fmt::join(config.top_mlp, ","), name(config.type), name(config.combiner),
      name(config.optimizer), config.learning_rate, config.embedding_rate, clicks.identity(), seed);
}

}  // namespace

Workload dlrm_workload(const Topology& topology, const DlrmConfig& wanted, uint64_t seed) {
  const int chips = topology.chips();
  const DlrmConfig config = wanted.resolved(chips);
  const std::vector<Embeddings> groups = table_groups(config, chips, seed);
  const std::shared_ptr<const Clicks> clicks = clicks_for(config, seed);
  Program start = initial_state(config, groups, chips, seed);
  const Shape weights = start.nodes[start.results[1].node].shape;
  return {.name = "dlrm",
          .start = std::move(start),
          .step = training_step(config, groups, chips, weights),
          .loss = 0,
          .flops = dense_flops(config) * static_cast<double>(config.batch),
          .summary = fmt::format(
              "{}, {} of {} x {}, {} dense parameters, {} a step{}", name(config.variant),
              counted(config.tables, "table"), describe_rows(config.rows), config.dim,
              weights.elements(), counted(config.batch, "sample"),
              config.file ? fmt::format(" from a file of {}", config.file->samples()) : ""),
          .shardings = {{0, {"steps done"}},
                        {1, {"MLPs"}},
                        {2, {"MLPs, first moment"}},
                        {3, {"MLPs, second moment"}}},
          .identity = identity(config, *clicks, seed),
          .feed = click_feed(clicks, groups[0].layout(), config.dense_features)};
}

}  // namespace podemu
