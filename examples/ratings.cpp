// Learns which films some viewers like, from two tables that eight chips share.
// Run it as it is, or with a process for each chip: mpirun -n 8 build/bin/ratings

#include <iostream>
#include <random>

#include "ici/slice.h"
#include "runtime/job/run.h"
#include "runtime/program/embeddings.h"

using namespace podemu;

constexpr int64_t kSamples = 256;  // On each chip.
constexpr int64_t kWidth = 8;
constexpr int64_t kViewers = 500;
constexpr int64_t kFilms = 300;
// The viewers' ids are spread over three billion rows, of which the host keeps only theirs.
constexpr int64_t kViewerSpacing = 6'000'001;

// Viewers like the films whose number is odd or even as their own is.
std::vector<Tensor> batch(const TableLayout& layout, int64_t step, ChipId chip) {
  std::mt19937_64 random(step * layout.chips() + chip.value);
  BagWriter bags(layout);
  std::vector<double> ratings(kSamples, 1);
  for (const auto& [count, spacing] : {std::pair{kViewers, kViewerSpacing}, {kFilms, 1}}) {
    for (double& rating : ratings) {
      const auto number = static_cast<int64_t>(random() % count);
      bags.add(std::array{number * spacing});
      if (number % 2 == 1) rating = -rating;
    }
  }
  std::vector<Tensor> tensors = bags.finish();
  tensors.push_back(Tensor::of({DType::F32, {kSamples}}, ratings));
  return tensors;
}

Workload ratings(int chips) {
  const Embeddings embeddings(
      {.samples = kSamples,
       .tables = {{"viewers", kViewers * kViewerSpacing, kWidth}, {"films", kFilms, kWidth}},
       .optimizer = {OptimizerKind::Adagrad}},
      chips);
  ProgramBuilder start(chips);
  start.output(embeddings.create(start));

  ProgramBuilder step(chips);
  const Value tables = embeddings.tables(step);
  const Lookup lookup = embeddings.lookup(tables, embeddings.bags(step));
  const Value wanted = step.parameter({DType::F32, {kSamples}});
  const Value viewers = slice(lookup.pooled, {0, 0}, {kSamples, kWidth});
  const Value films = slice(lookup.pooled, {0, kWidth}, {kSamples, 2 * kWidth});
  const Value error = sum(viewers * films, {1}) - wanted;
  const Value share_of_loss = sum(error * error, {0}) / kSamples / chips;
  embeddings.update(lookup, gradients(share_of_loss, {lookup.pooled})[0], 0.2);
  const int loss = step.output(all_reduce(share_of_loss, whole_slice(chips)));
  return {.name = "ratings",
          .start = start.program(),
          .step = step.program(),
          .loss = loss,
          .feed = {[embeddings](int64_t number, ChipId chip) {
            return batch(embeddings.layout(), number, chip);
          }}};
}

int main() try {
  const Topology slice = parse_slice("2x2x2");
  const Job job(ratings(slice.chips()), slice, {.steps = 40});
  if (const std::optional<Report> report = run(job)) std::cout << to_text(*report);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
