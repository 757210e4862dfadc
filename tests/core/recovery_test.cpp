#include <fmt/format.h>
#include <unistd.h>

#include "../simulator/simulated_job.h"
#include "base/errors.h"
#include "ici/slice.h"
#include "runtime/job/enrolment.h"
#include "runtime/workloads/transformer.h"
#include "support.h"

namespace podemu::test {
namespace {

namespace fs = std::filesystem;

Workload small_transformer(const Topology& topology) {
  return transformer_workload(topology,
                              {.layers = 1,
                               .d_model = 8,
                               .heads = 2,
                               .vocab = 8,
                               .seq = 4,
                               .mesh = {topology.chips() / 2, 2, 1}},
                              0);
}

Report predicted(const std::string& slice, const JobOptions& options) {
  const Topology topology = parse_slice(slice);
  return Job(small_transformer(topology), topology, options).predict();
}

Report run_as_predicted(const Job& job) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("podemu-test-{}", getpid());
  Processes processes(job, folder);
  while (processes.course().turn(1) != Course::Turn::Done) {
  }
  Report report = processes.finish();
  fs::remove_all(folder);
  Report without_values = report;
  without_values.run.reset();
  CHECK(to_json(without_values) == to_json(job.predict()));
  return report;
}

const Response& response_to(const Report& report) { return report.incidents.at(0).response; }

}  // namespace

TEST_CASE("each kind of part may fail before and during every step, under every recovery") {
  constexpr int64_t kSteps = 4;
  constexpr int64_t kEvery = 2;
  const Topology topology = parse_slice("4x4x4");
  const Workload workload = mixing_workload(topology, true);
  const Report healthy =
      run_as_predicted(Job(workload, topology, {.steps = kSteps, .checkpoint_every = kEvery}));
  const Picoseconds save = healthy.spent.checkpoints;
  for (const std::string part : {"link:3,2,1:+x", "link:1,2,1:+x", "ocs:y7", "chip:1,2,3", "host:7",
                                 "cube:0", "stuck-chip:0,0,0", "slow-link:1,2,3:+x:0.5",
                                 "lossy-link:1,2,3:+x:0.2", "slow-chip:1,2,3:0.5"}) {
    for (const Recovery recovery : {Recovery::Auto, Recovery::Reconfigure, Recovery::Standby}) {
      for (int64_t half = 0; half < 2 * kSteps; ++half) {
        const int64_t step = half / 2;
        const Picoseconds middle = healthy.healthy_step_time * half / 2 + save * (step / kEvery);
        const std::string fault = part + (half % 2 == 0 ? fmt::format("@step={}", step)
                                                        : "@t=" + to_exact_string(middle));
        CAPTURE(fault);
        const Report report = run_as_predicted(Job(workload, topology,
                                                   {.steps = kSteps,
                                                    .faults = {fault},
                                                    .recovery = recovery,
                                                    .checkpoint_every = kEvery}));
        CHECK(report.run.value().digest == healthy.run.value().digest);
        CHECK(report.run.value().losses == healthy.run.value().losses);
        CHECK(report.unfired_faults.empty());

        const Fault parsed = parse_fault(part, Footprint(std::make_shared<Topology>(topology)));
        if (parsed.only_slows()) continue;
        const bool stays = part == "ocs:y7" || (parsed.kills_links() && recovery == Recovery::Auto);
        const bool has_standby = recovery == Recovery::Standby && part != "cube:0";
        CHECK(response_to(report).kind == (stays         ? "reroute"
                                           : has_standby ? "standby"
                                                         : "reconfigure"));
        CHECK(report.lost_steps() == (stays ? 0 : half % 2 + (has_standby ? 0 : step % kEvery)));
      }
    }
  }
}

TEST_CASE("a recovery costs its alarm, its move and its lost steps") {
  const Hardware v4;
  const ControlSpeed& control = v4.control;
  const Report healthy = predicted("2x2x2", {.steps = 10, .checkpoint_every = 4});
  for (const auto& [fault, alarm] : {std::pair{"chip:0,0,0", control.heartbeat},
                                     {"host:0", control.heartbeat * 3},
                                     {"stuck-chip:0,0,0", control.progress_timeout}}) {
    const Report report = predicted(
        "2x2x2", {.steps = 10, .faults = {std::string(fault) + "@step=7"}, .checkpoint_every = 4});
    const Picoseconds move =
        control.mirror_move + control.preflight + v4.ici.table_load + control.job_start;
    const Picoseconds restore = response_to(report).downtime - alarm - move;
    CHECK(response_to(report).noticed_after == alarm);
    CHECK(restore > control.storage_latency);
    CHECK(restore < control.storage_latency + kMicrosecond * 100);
    CHECK(report.fault_cost() == response_to(report).downtime + healthy.healthy_step_time * 3);
    CHECK(report.end.time == healthy.end.time + report.fault_cost());
  }
}

TEST_CASE("auto leaves a slow part or a dead link just when that is cheaper") {
  for (const std::string fault : {"slow-chip:1,1,1:0.3@step=2", "link:0,0,0:+x@step=2"}) {
    const auto with = [&](int64_t steps, const char* pin = "") {
      return predicted("2x2x2", {.steps = steps, .faults = {fault + pin}});
    };
    const int64_t even = response_to(with(10)).break_even.value();
    CHECK(response_to(with(3 + even)).kind != "reconfigure");
    const Report moved = with(4 + even);
    CHECK(response_to(moved).kind == "reconfigure");
    const Report stayed = with(4 + even, "@recovery=reroute");
    CHECK(moved.end.time < stayed.end.time);
    CHECK(stayed.end.time - moved.end.time < moved.healthy_step_time);
  }
}

TEST_CASE("a slow part is found from its symptoms, or not at all") {
  const auto sensor = [](const std::string& fault, int64_t steps = 4) {
    return response_to(predicted("2x2x2", {.steps = steps, .faults = {fault}})).noticed_by;
  };
  CHECK(sensor("slow-chip:1,1,1:0.8") == "progress counters");
  CHECK(sensor("slow-chip:1,1,1:0.95", 1'000'000).empty());
  CHECK(sensor("slow-link:0,0,0:+x:0.5") == "link counters");
  CHECK(sensor("lossy-link:0,0,0:+x:1e-5").empty());
  CHECK(sensor("lossy-link:0,0,0:+x:1e-5", 1'000'000) == "link counters");

  ProgramBuilder start(8);
  ProgramBuilder step(8);
  step.output(step.partition_id() + 1);
  const Job silent({"silent", start.program(), step.program()}, parse_slice("2x2x2"),
                   {.steps = 100, .faults = {"slow-link:0,0,0:+x:0.01"}});
  CHECK(response_to(silent.predict()).noticed_by.empty());
}

TEST_CASE("a chip that slows in mid-step slows the rest of it") {
  const Topology topology = parse_slice("1x1x1");
  ProgramBuilder start(1);
  ProgramBuilder step(1);
  step.output(exponential(step.iota({DType::F32, {1 << 20}}, 0)));
  const auto time_with = [&](const std::vector<std::string>& faults) {
    return Job({"one op", start.program(), step.program()}, topology, {.faults = faults})
        .predict()
        .end.time;
  };
  const Picoseconds whole = time_with({});
  CHECK(time_with({"slow-chip:0,0,0:0.25"}) == whole * 4);
  CHECK(time_with({"slow-chip:0,0,0:0.25@t=" + to_exact_string(whole / 2)}) ==
        whole / 2 + (whole - whole / 2) * 4);
}

TEST_CASE("a fault tears the checkpoint that it falls into") {
  const Report healthy = predicted("2x2x2", {.steps = 6, .checkpoint_every = 2});
  const Picoseconds second_end = healthy.healthy_step_time * 4 + healthy.spent.checkpoints;
  const auto lost_at = [](Picoseconds time) {
    return predicted("2x2x2", {.steps = 6,
                               .faults = {"chip:0,0,0@t=" + to_exact_string(time)},
                               .checkpoint_every = 2})
        .lost_steps();
  };
  CHECK(lost_at(second_end - Picoseconds{1}) == 2);
  CHECK(lost_at(second_end) == 0);
}

TEST_CASE("a fault stays with its part") {
  const Report left =
      predicted("4x4x8", {.steps = 5, .faults = {"link:0,0,0:+x", "chip:1,1,1@step=2"}});
  CHECK(left.last_step_time == left.healthy_step_time);
  const Report kept =
      predicted("4x4x8", {.steps = 5, .faults = {"link:0,0,0:+x", "chip:1,1,5@step=2"}});
  CHECK(kept.last_step_time > kept.healthy_step_time);

  // The third cube of a row of four is at 0,0,4 when they stand two by two.
  const Report turned =
      predicted("4x4x16", {.steps = 3, .faults = {"link:1,1,9:+x"}, .rewires = {"4x8x8@step=1"}});
  CHECK(turned.last_step_time == predicted("4x8x8", {.faults = {"link:1,1,5:+x"}}).end.time);
  CHECK(turned.last_step_time != turned.healthy_step_time);
}

TEST_CASE("a trillion steps with checkpoints are predicted at once") {
  const Report few = predicted("2x2x2", {.steps = 8, .checkpoint_every = 4});
  const Report many = predicted("2x2x2", {.steps = kMostSteps, .checkpoint_every = 4});
  CHECK(many.spent.checkpoints_saved == kMostSteps / 4 - 1);
  CHECK(many.end.time ==
        few.healthy_step_time * kMostSteps + few.spent.checkpoints * (kMostSteps / 4 - 1));
}

TEST_CASE("an endless job may outlast a century") {
  const Topology topology = parse_slice("2x2x2");
  const JobOptions options{
      .steps = std::nullopt, .faults = {"host:1@step=5"}, .checkpoint_every = 1};
  CHECK_NOTHROW(Job(small_transformer(topology), topology, options));
}

TEST_CASE("a job that is sent off its chips takes them again if there are no better") {
  const JobOptions options{
      .steps = 4, .faults = {"link:0,0,0:+x"}, .events = {"preempt@step=2"}, .pod = {1}};
  const Report report = predicted("4x4x4", options);
  CHECK(report.lost_steps() == 0);
  CHECK(report.last_step_time > report.healthy_step_time);
  CHECK_THROWS_WITH_AS(predicted("4x4x4", {.pod = {1, {"pod/chip:0:0,0,0"}}}),
                       doctest::Contains("no healthy room"), JobFailure);
}

TEST_CASE("a sharding that claims false replicas is caught") {
  const Topology topology = parse_slice("2x2x1");
  Workload workload = mixing_workload(topology, false);
  workload.shardings[1].splits.clear();
  CHECK_THROWS_WITH_AS(
      run_as_predicted(Job(workload, topology, {.steps = 2, .checkpoint_every = 1})),
      doctest::Contains("should be replicas"), JobFailure);
}

}  // namespace podemu::test
