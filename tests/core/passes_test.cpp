#include "ici/slice.h"
#include "reference.h"
#include "runtime/course/kernel_times.h"
#include "runtime/job/job.h"
#include "runtime/program/mesh.h"

namespace podemu::test {
namespace {

Executable compiled(const ProgramBuilder& builder) {
  return compile(builder.program(), parse_slice(builder.chips() == 1 ? "1x1x1" : "2x2x1"),
                 Precision::Default);
}

Picoseconds step_time(const ProgramBuilder& builder) {
  const Topology topology = parse_slice("2x2x1");

  const Hardware v4;
  const Executable executable = compiled(builder);
  const Routing routing;
  StepPricer pricer(v4, topology, routing, executable);
  return pricer.steady_step_time(*pricer.fabric({}));
}

const Groups kAll{{{0}, {1}, {2}, {3}}};

}  // namespace

TEST_CASE("a softmax of a transposed array is one pass") {
  ProgramBuilder builder(1);
  const Value x = transpose(builder.parameter({DType::F32, {300, 20}}), {1, 0}) * 2;
  const Value e = exponential(x - broadcast(reduce(Function::Maximum, x, {1}), x.dims(), {0}));
  builder.output(convert(e / broadcast(sum(e, {1}), x.dims(), {0}), DType::BF16));
  const Executable executable = compiled(builder);
  CHECK(executable.steps.size() == 1);
  CHECK(executable.scratch_size == Bytes{});
}

TEST_CASE("transposes fold into products, and buffers are reused and donated") {
  ProgramBuilder builder(1);
  const Value weight = builder.parameter({DType::F32, {512, 512}});
  Value x = weight;
  for (int layer = 0; layer < 10; ++layer) x = maximum(matmul(transpose(x, {1, 0}), weight), 0);
  builder.update(weight, weight - x);
  const Executable executable = compiled(builder);
  CHECK(executable.steps.size() == 20);
  CHECK(executable.scratch_size == kMiB * 2);
  CHECK(total_size(executable.hbm_at_peak()) == kMiB * 3 + Bytes{4});
}

TEST_CASE("an all-reduce of which each chip keeps its own block becomes a reduce-scatter") {
  for (const bool own_block : {true, false}) {
    ProgramBuilder builder(4);
    const Value x = builder.parameter({DType::F32, {3, 8}});
    const Value block = own_block ? builder.partition_id() : 3 - builder.partition_id();
    builder.output(
        dynamic_slice(all_reduce(x, kAll), {builder.scalar(DType::S32, 0), block * 2}, {3, 2}));
    std::vector<CollectiveKind> kinds;
    for (const Step& step : compiled(builder).steps) {
      if (step.schedule) kinds.push_back(step.schedule->collective().kind);
    }
    CHECK(kinds ==
          std::vector{own_block ? CollectiveKind::ReduceScatter : CollectiveKind::AllReduce});
    Dice dice(1);
    std::vector<OnChips> inputs{OnChips(4)};
    for (Numbers& numbers : inputs[0]) numbers = dice.whole_numbers(24, 0, 99);
    CHECK(run_on_pod("2x2x1", builder.program(), inputs) == interpret(builder.program(), inputs));
  }
}

TEST_CASE("a collective hides behind independent compute, but not behind its own input") {
  const auto time_with = [](bool product, bool gather, bool dependent) {
    ProgramBuilder builder(4);
    Value x = builder.parameter({DType::BF16, {4096, 4096}});
    const Value independent = builder.parameter({DType::BF16, {256, 4096}});
    if (product) builder.output(x = matmul(x, x));
    if (gather)
      builder.output(all_gather(dependent ? slice(x, {0, 0}, {256, 4096}) : independent, kAll));
    return step_time(builder);
  };
  CHECK(time_with(true, true, false) == time_with(true, false, false));
  CHECK(time_with(true, true, true) >
        time_with(true, false, false) + time_with(false, true, false));
}

TEST_CASE("collectives queue only where they share an axis") {
  const auto time_with = [](const std::vector<std::string>& axes) {
    const Mesh mesh(parse_slice("2x2x1"), {{"y", 2}, {"x", 2}});
    ProgramBuilder builder(4);
    for (const std::string& axis : axes)
      builder.output(all_reduce(builder.parameter({DType::F32, {1 << 20}}), mesh.groups({axis})));
    return step_time(builder);
  };
  CHECK(time_with({"x", "y"}) == time_with({"x"}));
  CHECK(time_with({"x", "x"}) == time_with({"x"}) * 2);
}

TEST_CASE("a large elementwise op runs at HBM's speed, and a small temporary stays in CMEM") {
  const Hardware v4;
  ProgramBuilder streaming(1);
  streaming.output(streaming.parameter({DType::F32, {1 << 28}}) + 1);
  CHECK(
      to_seconds(kernel_times(v4, compiled(streaming))[0].total) ==
      doctest::Approx(to_seconds(kGiB / v4.hbm.read + kGiB / v4.hbm.write)).epsilon(0.01).scale(0));

  const auto seconds_per_row = [&](int64_t rows) {
    ProgramBuilder builder(1);
    const Value weight = builder.parameter({DType::BF16, {128, 128}});
    builder.output(matmul(
        matmul(matmul(builder.parameter({DType::BF16, {rows, 128}}), weight), weight), weight));
    return to_seconds(kernel_times(v4, compiled(builder))[1].total) / static_cast<double>(rows);
  };
  CHECK(seconds_per_row(1 << 17) < 0.6 * seconds_per_row(1 << 20));
}

TEST_CASE("the builder refuses what does not fit, and says why") {
  ProgramBuilder builder(4);
  const Value x = builder.parameter({DType::F32, {2, 3}});
  CHECK(mentions(complaint_of([&] { x + transpose(x, {1, 0}); }),
                 "f32[2,3] where f32[3,2] is needed"));
  CHECK(mentions(complaint_of([&] { matmul(x, x); }), "dot: dimensions [1] of f32[2,3]"));
  CHECK(mentions(complaint_of([&] { sum(x, {2}); }), "not distinct dimensions"));
  CHECK(mentions(complaint_of([&] { reshape(x, {5}); }), "number of elements"));
  CHECK(mentions(complaint_of([&] { convert(x, DType::S32) * 0.5; }), "not a value of s32"));
  CHECK(mentions(complaint_of([&] { all_reduce(x, {{{0}, {1}}, {{1}, {2}}}); }),
                 "each of the chips 0 to 3 once"));
  CHECK(mentions(complaint_of([&] { reduce_scatter(x, kAll); }), "does not divide among 4 chips"));
  CHECK(mentions(complaint_of([&] { builder.update(x, sum(x, {0})); }), "cannot be f32[3]"));
  CHECK(mentions(complaint_of([&] { gradients(x, {x}); }), "float scalar"));
  CHECK(mentions(complaint_of([&] { ProgramBuilder(4).output(x); }), "another program"));
}

}  // namespace podemu::test
