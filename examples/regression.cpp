// Fits a linear model on eight chips, each with its own samples, while a link fails.
// Run it as it is, or with a process for each chip: mpirun -n 8 build/bin/regression

#include <iostream>

#include "ici/slice.h"
#include "runtime/job/run.h"
#include "runtime/program/mesh.h"
#include "runtime/program/random.h"

using namespace podemu;

constexpr int64_t kSamples = 256;
constexpr int64_t kFeatures = 64;

Workload regression(const Topology& slice) {
  const Groups everyone = Mesh(slice, {{"data", slice.chips()}}).groups({"data"});
  const Shape samples{DType::F32, {kSamples, kFeatures}};
  const Shape weights{DType::F32, {kFeatures}};

  // The job's state: each chip's inputs and targets, and its copy of the weights.
  ProgramBuilder start(slice.chips());
  const Value inputs =
      random_unit(random_key(start, 0, 0), index_across_chips(start, samples.dims));
  start.output(inputs);
  start.output(matmul(inputs, start.iota(weights, 0) / kFeatures));
  start.output(start.filled(weights, 0));

  ProgramBuilder step(slice.chips());
  const Value x = step.parameter(samples);
  const Value y = step.parameter({DType::F32, {kSamples}});
  const Value w = step.parameter(weights);
  const Value error = matmul(x, replicated(w, everyone)) - y;
  const Value share_of_loss = sum(error * error, {0}) / kSamples / slice.chips();
  step.update(w, w - 0.2 * gradients(share_of_loss, {w})[0]);
  const int loss = step.output(all_reduce(share_of_loss, everyone));
  return {.name = "regression", .start = start.program(), .step = step.program(), .loss = loss};
}

int main() try {
  const Topology slice = parse_slice("2x2x2");
  const Job job(regression(slice), slice, {.steps = 20, .faults = {"link:0,0,0:+x@step=10"}});
  if (const std::optional<Report> report = run(job)) std::cout << to_text(*report);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
