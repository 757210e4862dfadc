// Prints the median host time of a lookup and its update on one chip, as a job: each step feeds new
// ids, counts and prices them, looks them up, and applies a gradient.
//
// Usage: embedding_step IDS.bin ROWS WIDTH SAMPLES IDS_PER_SAMPLE OPTIMIZER STEPS
// The file has whole batches of 64-bit ids, which come round again.

#include <iostream>

#include "base/files.h"
#include "base/log.h"
#include "chip/host_buffer.h"
#include "ici/slice.h"
#include "runtime/job/run.h"
#include "runtime/program/embeddings.h"

using namespace podemu;

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto file = map_file(words.at(0));
  const std::span ids(reinterpret_cast<const int64_t*>(file->data()),
                      file->size() / sizeof(int64_t));
  const TableSpec table{"table", std::stoll(words.at(1)), std::stoll(words.at(2)),
                        std::stoll(words.at(4))};
  const int64_t samples = std::stoll(words.at(3));
  const Embeddings embeddings(
      {.samples = samples, .tables = {table}, .optimizer = {parse_optimizer(words.at(5))}}, 1);

  ProgramBuilder start(1);
  start.output(embeddings.create(start));
  start.output(start.filled({DType::F32, {samples, table.width}}, 0.001));
  start.output(start.scalar(DType::U32, 1));

  ProgramBuilder step(1);
  const Value tables = embeddings.tables(step);
  const Value gradient = step.parameter({DType::F32, {samples, table.width}});
  const Value number = step.parameter({DType::U32, {}});
  const Lookup lookup = embeddings.lookup(tables, embeddings.bags(step));
  step.output(lookup.pooled);
  embeddings.update(lookup, gradient, 0.01, number);
  step.update(number, number + 1);

  const auto batch = [&](int64_t index, ChipId /*chip*/) {
    BagWriter bags(embeddings.layout());
    const int64_t first = index * samples * table.ids_per_sample % std::ssize(ids);
    for (int64_t sample = 0; sample < samples; ++sample)
      bags.add(ids.subspan(first + sample * table.ids_per_sample, table.ids_per_sample));
    return bags.finish();
  };
  keep_freed_memory();
  silence_log();
  const Job job(
      {.name = "embedding", .start = start.program(), .step = step.program(), .feed = {batch}},
      parse_slice("1x1x1"), {.steps = std::stoll(words.at(6))});
  std::cout << run(job).value().run.value().host_step_seconds << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
