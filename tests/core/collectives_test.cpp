#include <fmt/format.h>

#include <numeric>
#include <set>

#include "fabric_support.h"
#include "reference.h"
#include "runtime/exec/pod.h"
#include "runtime/job/run.h"
#include "runtime/program/mesh.h"
#include "runtime/workloads/collective.h"

namespace podemu::test {
namespace {

// A program of collectives on whole numbers, with inputs for it.
struct Trial {
  Trial(const Topology& topology, Dice& numbers) : builder(topology.chips()), dice(numbers) {}

  Value input(const Dims& dims) {
    for (Numbers& numbers : inputs.emplace_back(builder.chips()))
      numbers = dice.whole_numbers(product(dims), -99, 99);
    return builder.parameter({DType::F32, dims});
  }

  void add_uneven(const Groups& groups) {
    Dims rows(groups[0].size());
    for (int64_t& count : rows) count = dice.between(0, 4);
    const int64_t row = dice.one_of<int64_t>({1, 5});
    builder.output(all_gather_v(input({std::ranges::max(rows), row}), groups, rows));
    builder.output(
        reduce_scatter_v(input({std::reduce(rows.begin(), rows.end()), row}), groups, rows));

    std::vector<Shipment> shipments;
    Dims sent(builder.chips());
    for (ChipId from; from.value < builder.chips(); ++from.value) {
      for (ChipId to; to.value < builder.chips(); ++to.value) {
        if (dice.between(0, builder.chips()) > 9) continue;
        sent[from.value] += shipments.emplace_back(Shipment{from, to, dice.between(0, 3)}).count;
      }
    }
    builder.output(all_to_all_v(input({std::ranges::max(sent), row}), shipments));
  }

  ProgramBuilder builder;
  Dice& dice;
  std::vector<OnChips> inputs;
};

}  // namespace

TEST_CASE("collectives are right for awkward sizes, slices and groups") {
  Dice dice(13);
  for (const char* slice : {"1x1x1", "3-torus", "7-torus", "2x2x2-torus", "2x2x4", "3x4-torus",
                            "2x4x4", "4x4x12", "4x4x8-twisted"}) {
    const Topology topology = parse_slice(slice);
    const int64_t inner = topology.chips() % 2 == 0 ? 2 : 1;
    const Mesh mesh(topology, {{"outer", topology.chips() / inner}, {"inner", inner}});
    Trial trial(topology, dice);
    for (const Groups& groups : {mesh.groups({"outer"}), mesh.groups({"inner", "outer"})}) {
      const int64_t size = std::ssize(groups[0]);
      for (const int64_t elements : std::set<int64_t>{0, 1, size - 1, size + 1, 211})
        trial.builder.output(all_reduce(trial.input({elements}), groups));
      for (const int64_t block : {0, 1, 7}) {
        trial.builder.output(all_gather(trial.input({block}), groups));
        trial.builder.output(reduce_scatter(trial.input({block * size}), groups));
        trial.builder.output(all_to_all(trial.input({block * size}), groups));
      }
    }
    const std::vector<OnChips> expected = interpret(trial.builder.program(), trial.inputs);
    for (const Algorithm algorithm : {Algorithm::Auto, Algorithm::Ring}) {
      const bool agrees =
          run_on_pod(topology, prepare(trial.builder.program(), topology, {}, algorithm),
                     trial.inputs) == expected;
      CHECK_MESSAGE(agrees, slice, " by ", std::string(name(algorithm)));
    }
  }
}

TEST_CASE("every algorithm agrees with the plain reference on random slices, groups and sizes") {
  Dice dice(37);
  for (int number = 0; number < 120; ++number) {
    const Topology topology = random_slice(dice);
    const auto algorithm = static_cast<Algorithm>(number % 6);
    Trial trial(topology, dice);
    const Groups groups = random_groups(topology, false, dice);
    const int64_t block = dice.between(0, 9);
    trial.builder.output(all_reduce(trial.input({dice.between(0, 300)}),
                                    random_groups(topology, true, dice),
                                    dice.one_of<Function>({Function::Add, Function::Maximum})));
    trial.builder.output(all_gather(trial.input({block}), groups));
    trial.builder.output(reduce_scatter(trial.input({block * std::ssize(groups[0])}), groups));
    trial.builder.output(all_to_all(trial.input({block * std::ssize(groups[0])}), groups));
    trial.add_uneven(groups);
    const Program& program = trial.builder.program();
    const bool agrees = run_on_pod(topology, prepare(program, topology, {}, algorithm),
                                   trial.inputs) == interpret(program, trial.inputs);
    CHECK_MESSAGE(agrees, topology.name(), " trial ", number);
  }
}

// A run checks that the bytes counted on each link are those priced. The sums here round, so equal
// digests show that their order was kept.
TEST_CASE("random faults and either routing change neither the bits nor the count of bytes") {
  Dice dice(41);
  for (int number = 0; number < 60; ++number) {
    const Topology topology = random_slice(dice);
    const Groups groups = random_groups(topology, false, dice);
    const Shape shape{DType::F32,
                      {std::ssize(groups[0]) * dice.between(1, 40'000 / std::ssize(groups[0]))}};
    ProgramBuilder start(topology.chips());
    start.output(logarithm(start.iota(shape, 0) + convert(start.partition_id(), DType::F32) + 2));
    ProgramBuilder step(topology.chips());
    const Value x = step.parameter(shape);
    step.output(all_reduce(x, random_groups(topology, true, dice)));
    step.output(all_gather(reduce_scatter(all_to_all(x, groups), groups), groups));
    const Workload workload{"sums", start.program(), step.program()};
    INFO(topology.name(), " trial ", number);

    JobOptions options{.steps = 2, .algorithm = static_cast<Algorithm>(number % 6)};
    options.hardware.ici.table_load = options.hardware.ici.fault_detection =
        kMicrosecond * dice.between(0, 9);
    const Report healthy = run(Job(workload, topology, options)).value();
    const auto moment = [&] {
      return "@t=" + to_exact_string(healthy.end.time * dice.between(0, 999) / 1000);
    };
    for (const std::string& fault : random_faults(topology, 4, dice))
      options.faults.push_back(fault + (dice.between(0, 2) == 0 ? "" : moment()));
    if (options.faults.size() > 1) options.heals = {"2" + moment()};
    options.routing.is_balanced = dice.between(0, 2) > 0;
    const Job job(workload, topology, options);
    const Report faulty = run(job).value();
    CHECK(faulty.run.value().digest == healthy.run.value().digest);
    CHECK(faulty.end.time == job.predict().end.time);
  }
}

TEST_CASE("all chips of a low-latency all-reduce get the same bits") {
  Dice dice(43);
  const Topology topology = parse_slice("3x5x2-torus");
  ProgramBuilder builder(topology.chips());
  builder.output(
      all_reduce(builder.parameter({DType::F32, {50}}) / 3, whole_slice(topology.chips())));
  OnChips input(topology.chips());
  for (Numbers& numbers : input) numbers = dice.reals(50);
  const OnChips sums = run_on_pod(
      topology, prepare(builder.program(), topology, {}, Algorithm::LowLatency), {input})[0];
  CHECK(std::ranges::count(sums, sums[0]) == topology.chips());
}

TEST_CASE("any one dead switch leaves the values right") {
  for (const char* slice : {"4x4x4", "4x4x8", "4x4x8-twisted", "8x8x8"}) {
    const Topology topology = parse_slice(slice);
    const Workload workload =
        collective_workload(topology, CollectiveKind::AllReduce, kKiB * 8, DType::F32, 0);
    for (int number = 0; number < 48; ++number) {
      // Slow links make even this small message worth spreading.
      JobOptions options{.faults = {fmt::format("ocs:{}{}", "xyz"[number / 16], number % 16)},
                         .routing = {.is_balanced = number % 2 == 0},
                         .algorithm = Algorithm::Ring};
      options.hardware.ici.payload = kMegabytePerSecond;
      CHECK(run(Job(workload, topology, options)).value().run.value().was_checked);
    }
  }
}

TEST_CASE("groups and sizes that cannot be are refused") {
  ProgramBuilder builder(4);
  const Value x = builder.parameter({DType::F32, {6}});
  const Groups uneven{{{0}}, {{1}, {2}, {3}}};
  CHECK(mentions(complaint_of([&] { all_reduce(x, {{{0}, {1}}}); }),
                 "each of the chips 0 to 3 once"));
  CHECK(mentions(complaint_of([&] { all_gather(x, uneven); }), "1 and 3 chips"));
  CHECK(mentions(complaint_of([&] { all_gather_v(x, whole_slice(4), {1, 2, 3}); }),
                 "each of a group's 4 chips"));
  CHECK(mentions(complaint_of([&] { reduce_scatter_v(x, whole_slice(4), {1, 2, 3, 4}); }),
                 "10 rows"));
  CHECK(mentions(complaint_of([&] { all_to_all_v(x, {{{0}, {1}, 3}, {{0}, {1}, 3}}); }),
                 "at most once"));
  CHECK(mentions(complaint_of([&] { all_to_all_v(x, {{{0}, {4}, 6}}); }), "chips 0 to 3"));
}

}  // namespace podemu::test
