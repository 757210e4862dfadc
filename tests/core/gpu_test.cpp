#include <cmath>

#include "chip/gpu/gpu_product.h"
#include "ici/slice.h"
#include "runtime/exec/pod.h"
#include "runtime/job/run.h"
#include "runtime/workloads/dlrm/dlrm.h"
#include "runtime/workloads/transformer.h"
#include "support.h"

namespace podemu::test {
namespace {

MxuOptions with_memory(MxuOptions options, Bytes memory) {
  options.gpu_memory = memory;
  return options;
}

Report ran(const Job& job, const MxuOptions& mxu) {
  return run(job, {.listen = "none", .mxu = mxu}).value();
}

Job transformer(const std::string& slice, const TransformerConfig& config,
                const JobOptions& options) {
  const Topology topology = parse_slice(slice);
  return {transformer_workload(topology, config, 0), topology, options};
}

struct OneChip {
  explicit OneChip(const MxuOptions& mxu)
      : pod(*world, parse_slice("1x1x1"), std::chrono::minutes(1), {.mxu = mxu}) {}

  std::unique_ptr<World> world = join_world(std::chrono::minutes(1));
  Pod pod;
};

Numbers outcome(const MxuOptions& mxu, const Program& program, const std::vector<Tensor>& inputs) {
  OneChip chip(mxu);
  std::vector<Handle> arguments;
  arguments.reserve(inputs.size());
  for (const Tensor& input : inputs) arguments.push_back(chip.pod.put({input}));
  const Handle result = chip.pod.execute(chip.pod.load(program), arguments)[0];
  CHECK(chip.pod.usage().gpu.products == (mxu.device == MxuDevice::Cuda ? 1 : 0));
  return chip.pod.get(result, {0}).values();
}

// A batch of products, each operand with its dimensions in any order.
void check_against_cpu(Dice& dice, const MxuOptions& mxu, int64_t batch, int64_t m, int64_t k,
                       int64_t n) {
  const std::vector<DType> types{DType::BF16, DType::BF16, DType::F32};
  ProgramBuilder builder(1);
  std::vector<Tensor> inputs;
  DotDims dims;
  const auto operand = [&](int64_t free, Dims& batches, Dims& contracted) {
    const Dims order = dice.order(3);
    const Shape shape{dice.one_of(types), pick({batch, free, k}, order)};
    batches = {std::ranges::find(order, 0) - order.begin()};
    contracted = {std::ranges::find(order, 2) - order.begin()};
    inputs.push_back(Tensor::of(shape, dice.reals(shape.elements())));
    return builder.parameter(shape);
  };
  const Value left = operand(m, dims.left_batch, dims.left_contracted);
  const Value right = operand(n, dims.right_batch, dims.right_contracted);
  builder.output(dot(left, right, dims, {DType::F32, static_cast<Precision>(dice.between(0, 2))}));

  const Numbers resident = outcome(mxu, builder.program(), inputs);
  CHECK(bool{outcome(with_memory(mxu, {}), builder.program(), inputs) == resident});
  // Each of k additions may lose an ulp of a sum that is no larger than the results are.
  const double size = std::max(1.0, largest_difference(resident, Numbers(resident.size())));
  CHECK(largest_difference(outcome({}, builder.program(), inputs), resident) <=
        0x1p-23 * size * static_cast<double>(k));
}

// Products of whole numbers, and a little else, so that arrays of a few sizes keep taking each
// other's memory while they travel. All sums are exact.
Program tangle(Dice& dice) {
  constexpr int64_t kDepth = 48;
  ProgramBuilder builder(2);
  std::vector<std::pair<Value, double>> values;  // With a bound on each one's size.
  for (const int64_t rows : {kDepth, kDepth, 2 * kDepth})
    values.emplace_back(builder.parameter({DType::BF16, {rows, kDepth}}), 2);
  const auto pick_one = [&](bool is_square) {
    while (true) {
      const int64_t last = std::ssize(values) - 1;
      const auto& picked =
          values[dice.between(dice.between(0, 1) * std::max<int64_t>(0, last - 2), last)];
      if (!is_square || picked.first.dims()[0] == kDepth) return picked;
    }
  };
  while (values.size() < 16) {
    const auto [x, size] = pick_one(false);
    const auto [y, other_size] = pick_one(true);
    const int64_t choice = dice.between(0, 7);
    if (choice == 0) {
      values.emplace_back(all_reduce(x, whole_slice(2), Function::Maximum), size);
    } else if (choice == 1) {
      values.emplace_back(all_gather(y, whole_slice(2), 0), other_size);
    } else if (choice == 2 || size * other_size * kDepth > 1e7) {
      values.emplace_back(x % 3, 2);
    } else {
      values.emplace_back(dot(x, y, {{1}, {dice.between(0, 1)}}), size * other_size * kDepth);
    }
  }
  builder.output(values.back().first);
  builder.output(pick_one(false).first);
  builder.update(values[0].first, pick_one(true).first % 3);
  return builder.program();
}

std::string digest_of_tangle(uint64_t seed, const MxuOptions& mxu) {
  Dice dice(seed);
  const Program program = tangle(dice);
  const auto world = join_world(std::chrono::minutes(1));
  Pod pod(*world, parse_slice("1x1x2"), std::chrono::minutes(1), {.mxu = mxu});
  std::vector<Handle> arguments;
  for (const Shape& shape : program.parameters) {
    const auto numbers = [&] {
      return Tensor::of(shape, dice.whole_numbers(shape.elements(), -2, 2));
    };
    arguments.push_back(pod.put({numbers(), numbers()}));
  }
  const int loaded = pod.load(program);
  return pod.digest(pod.execute(loaded, arguments, {}, pod.execute(loaded, arguments)));
}

}  // namespace

TEST_SUITE_BEGIN("gpu");

TEST_CASE(
    "a GPU's products are the CPU's within the error of f32 sums, and the same when streamed") {
  Dice dice(1);
  for (int trial = 0; trial < 60; ++trial) {
    CAPTURE(trial);
    Dims sizes(3);
    for (int64_t& size : sizes) size = dice.one_of<int64_t>({2, 8, 31, 64, 80, 150});
    check_against_cpu(dice, gpu_under_test(), dice.one_of<int64_t>({1, 2, 9}), sizes[0], sizes[1],
                      sizes[2]);
  }
}

TEST_CASE("so are large ones, under the usual limits" * doctest::skip(!tests_real_gpu())) {
  Dice dice(2);
  for (const Dims& sizes : std::vector<Dims>{{1, 2048, 2048, 2048},
                                             {1, 777, 1001, 1283},
                                             {1, 8400, 256, 520},
                                             {1, 520, 256, 8400},
                                             {1, 128, 50000, 128},
                                             {40, 512, 128, 512}}) {
    for (int trial = 0; trial < 3; ++trial) {
      CAPTURE(to_string(sizes));
      check_against_cpu(dice, {MxuDevice::Cuda}, sizes[0], sizes[1], sizes[2], sizes[3]);
    }
  }
}

TEST_CASE("small and thin products stay on the CPU") {
  const auto goes = [](int64_t batch, int64_t m, int64_t k, int64_t n) {
    const Product product{batch,
                          m,
                          k,
                          n,
                          {DType::BF16, Layout::dense({batch, m, k})},
                          {DType::BF16, Layout::dense({batch, n, k})}};
    return GpuProduct::plan(product, {}).has_value();
  };
  CHECK(goes(1, 512, 512, 512));
  CHECK_FALSE(goes(1, 500, 512, 512));
  CHECK(goes(64, 256, 64, 256));
  CHECK_FALSE(goes(4096, 64, 64, 64));
  CHECK_FALSE(goes(1, 8, 8192, 8192));
  CHECK_FALSE(goes(1, 128, int64_t{1} << 26, 128));
}

TEST_CASE("arrays stay on the GPU until the host reads or changes them") {
  const Shape shape{DType::BF16, {64, 64}};
  const auto all = [&](double value) {
    return Tensor::of(shape, Numbers(shape.elements(), value));
  };
  ProgramBuilder chain(1);
  const Value x = chain.parameter(shape);
  const Value weight = chain.parameter(shape);
  chain.output(matmul(matmul(x, weight), weight));
  // It is the last to read on the GPU what it then changes on the host.
  ProgramBuilder update(1);
  const Value state = update.parameter(shape);
  update.update(state, matmul(state, state) + state);

  OneChip chip(gpu_under_test());
  Pod& pod = chip.pod;
  const std::vector<Handle> arguments{pod.put({all(1)}), pod.put({all(1.0 / 64)})};
  const int program = pod.load(chain.program());
  std::vector<Handle> results;
  for (int step = 0; step < 3; ++step) results = pod.execute(program, arguments, {}, results);
  CHECK(pod.usage().gpu.uploaded == shape.bytes() * 2);
  CHECK(pod.usage().gpu.downloaded == Bytes{});
  CHECK(pod.get(results[0], {0}).values() == all(1).values());
  CHECK(pod.usage().gpu.downloaded == shape.bytes());

  pod.refill({arguments[0]}, {{all(2)}});
  results = pod.execute(program, arguments, {}, results);
  pod.execute(pod.load(update.program()), results);
  CHECK(pod.usage().gpu.uploaded == shape.bytes() * 3);
  CHECK(pod.get(results[0], {0}).values() == all(2 * 2 * 64 + 2).values());

  results = pod.execute(program, arguments);
  pod.wipe({{0}});
  CHECK(std::isnan(pod.get(results[0], {0}).values()[0]));
  CHECK(std::isnan(pod.get(pod.execute(program, arguments)[0], {0}).values()[0]));
}

TEST_CASE(
    "training on a GPU takes the same emulated time, and gives one digest however full it is") {
  for (const auto& [slice, mesh] : {std::pair{"1x1x1", Parallelism{}}, {"2x2x1", {1, 2, 2}}}) {
    const Job job = transformer(
        slice, {.layers = 1, .d_model = 32, .vocab = 200, .seq = 128, .batch = 4, .mesh = mesh},
        {.steps = 3});
    const Report cpu = ran(job, {});
    const Report gpu = ran(job, gpu_under_test());
    CHECK(gpu.end.time == cpu.end.time);
    CHECK(largest_difference(gpu.run->losses, cpu.run->losses) < 1e-3);
    CHECK(gpu.run->gpu_use.streamed_arrays == 0);
    for (const Bytes memory : {Bytes{}, kKiB * 100, kKiB * 300}) {
      const Report full = ran(job, with_memory(gpu_under_test(), memory));
      CHECK(full.run->gpu_use.streamed_arrays > 0);
      CHECK(full.run->digest == gpu.run->digest);
    }
  }
}

TEST_CASE("no array is read too early or overwritten too soon, however much room the GPU has") {
  for (int seed = 0; seed < 150; ++seed) {
    const std::string expected = digest_of_tangle(seed, {});
    for (const Bytes memory : {kKiB * 10, kKiB * 20, kKiB * 30, kGiB}) {
      CHECK_MESSAGE(digest_of_tangle(seed, with_memory(gpu_under_test(), memory)) == expected,
                    "seed ", seed, " in ", memory.count);
    }
  }
}

TEST_CASE("faults change no bit of what a GPU computes") {
  const TransformerConfig config{
      .layers = 1, .d_model = 32, .vocab = 64, .seq = 16, .mesh = {2, 2, 2}};
  const std::string digest =
      ran(transformer("2x2x2", config, {.steps = 4}), gpu_under_test()).run->digest;
  for (const Recovery recovery : {Recovery::Auto, Recovery::Reconfigure, Recovery::Standby}) {
    const Report report = ran(transformer("2x2x2", config,
                                          {.steps = 4,
                                           .faults = {"link:0,0,0:+x@step=1", "chip:1,1,0@step=3"},
                                           .recovery = recovery,
                                           .checkpoint_every = 2}),
                              gpu_under_test());
    CHECK(report.incidents.size() >= 2);
    CHECK(report.run->digest == digest);
  }
}

TEST_CASE("a recommender trains on a GPU beside its tables") {
  const Topology topology = parse_slice("2x2x1");
  const Job job(
      dlrm_workload(topology,
                    {.tables = 3, .dim = 8, .batch = 256, .bottom_mlp = {8}, .top_mlp = {16}}, 0),
      topology, {.steps = 4});
  const Report gpu = ran(job, gpu_under_test());
  CHECK(gpu.run->gpu_use.products > 0);
  CHECK(largest_difference(gpu.run->losses, ran(job, {}).run->losses) < 1e-4);
}

TEST_SUITE_END();

}  // namespace podemu::test
