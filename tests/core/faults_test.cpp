

#include "base/errors.h"
#include "ici/slice.h"

#include "runtime/job/run.h"
#include "runtime/workloads/collective.h"
#include "runtime/workloads/transformer.h"
#include "support.h"

namespace podemu::test {
namespace {

Job all_reduce_job(const std::string& slice, const JobOptions& options) {
  const Topology topology = parse_slice(slice);
  return {collective_workload(topology, CollectiveKind::AllReduce, kMiB, DType::F32, 0), topology,
          options};
}

// Runs the job, which also checks that the bytes counted on each link are those priced.
Report run_as_predicted(const Job& job) {
  Report report = run(job).value();
  const Report predicted = job.predict();
  CHECK(report.end.time == predicted.end.time);
  CHECK(report.link_bytes == predicted.link_bytes);
  return report;
}

std::string digest_of(const Report& report) { return report.run.value().digest; }

}  // namespace

TEST_CASE("a fault at any moment of any collective changes the time and not the answer") {
  Dice dice(17);
  for (const CollectiveKind kind :
       {CollectiveKind::AllReduce, CollectiveKind::AllGather, CollectiveKind::ReduceScatter,
        CollectiveKind::AllToAll, CollectiveKind::Permute}) {
    const Topology topology = parse_slice("2x4x4");
    const Workload workload = collective_workload(topology, kind, kKiB * 128, DType::F32, 0);
    const Report healthy = run_as_predicted(Job(workload, topology, {2}));
    Bytes resent;
    for (int moment = 0; moment < 16; ++moment) {
      const Picoseconds at = healthy.end.time * moment / 16;
      JobOptions options{.steps = 2, .faults = {"link:0,1,1:+x@t=" + to_exact_string(at)}};
      // Half of the time, another link fails or this one heals while the first is being dealt with.
      const std::string soon = "@t=" + to_exact_string(at + kMicrosecond * dice.between(1, 1105));
      if (moment % 4 == 1) options.faults.push_back("link:0,1,1:+y" + soon);
      if (moment % 4 == 2) options.heals.push_back("1" + soon);
      const Report faulty = run_as_predicted(Job(workload, topology, options));
      CHECK(digest_of(faulty) == digest_of(healthy));
      CHECK(faulty.end.time > healthy.end.time);
      resent += faulty.incidents.at(0).resent;
    }
    CHECK_MESSAGE(resent.count > 0, "no fault caught ", std::string(name(kind)), " in flight");
  }
}

TEST_CASE("training is bit-identical under random faults") {
  Dice dice(19);
  const Topology topology = parse_slice("2x2x4");
  const Workload workload =
      transformer_workload(topology, {.layers = 1, .d_model = 32, .seq = 8, .mesh = {2, 4, 2}}, 0);
  const Report healthy = run_as_predicted(Job(workload, topology, {3}));
  for (int trial = 0; trial < 25; ++trial) {
    JobOptions options{3};
    options.hardware.ici.table_load = kMicrosecond * dice.between(0, 50);
    const auto moment = [&] {
      return "@t=" + to_exact_string(healthy.end.time * dice.between(0, 899) / 1000);
    };
    for (const char* link : {"link:0,0,1:+z", "link:1,1,2:-x", "link:1,0,3:+y"}) {
      options.faults.push_back(link + (dice.between(0, 3) == 0 ? "@step=1" : moment()));
    }
    options.heals.push_back("2" + moment());
    const Report faulty = run_as_predicted(Job(workload, topology, options));
    CHECK(digest_of(faulty) == digest_of(healthy));
    CHECK(faulty.end.time > healthy.end.time);
  }
}

TEST_CASE("a fault costs its pause and its detour, and healing ends that") {
  const LinkSpeed speed;
  const Picoseconds healthy = all_reduce_job("4x4x4", {}).predict().end.time;
  const Report from_start = all_reduce_job("4x4x4", {.faults = {"link:1,0,0:+y"}}).predict();
  CHECK(from_start.incidents.at(0).pause == Picoseconds{});
  CHECK(from_start.end.time > healthy);

  const Report report = all_reduce_job("4x4x4", {.steps = 10,
                                                 .faults = {"link:1,0,0:+y@step=3"},
                                                 .heals = {"link:1,1,0:-y@step=5"}})
                            .predict();
  // Launching a collective overlaps each pause.
  const Picoseconds pauses =
      speed.fault_detection + (speed.table_load - speed.collective_launch) * 2;
  CHECK(report.end.time == healthy * 8 + from_start.end.time * 2 + pauses);
  CHECK(report.last_step_time == healthy);
  CHECK(report.replay_flags ==
        std::vector<std::string>{"--fault", "link:1,0,0:+y@step=3", "--heal", "1@step=5"});
}

TEST_CASE("a change that kills or revives no link costs nothing") {
  const auto time_with = [](const std::vector<std::string>& faults,
                            const std::vector<std::string>& heals) {
    return all_reduce_job("4x4x4", {.steps = 3, .faults = faults, .heals = heals})
        .predict()
        .end.time;
  };
  CHECK(time_with({"link:1,0,0:+y@step=2"}, {"1@t=20us"}) == time_with({}, {}));
  CHECK(time_with({"link:1,0,0:+y", "link:1,1,0:-y@t=20us"}, {"1@step=2"}) ==
        time_with({"link:1,0,0:+y"}, {}));
}

TEST_CASE("a link that slows or recovers in mid-flight costs between none and all of the slowing") {
  Dice dice(47);
  for (int trial = 0; trial < 150; ++trial) {
    const Topology topology =
        parse_slice(dice.one_of<std::string>({"4x4x8", "2x2x4", "3x5-torus"}));
    const auto kind =
        dice.one_of<CollectiveKind>({CollectiveKind::AllReduce, CollectiveKind::AllGather,
                                     CollectiveKind::AllToAll, CollectiveKind::Permute});
    const Workload workload = collective_workload(
        topology, kind, Bytes{7680} * dice.one_of<int64_t>({1, 100, 10'000}), DType::F32, 0);
    const auto time_with = [&](const std::vector<std::string>& faults,
                               const std::vector<std::string>& heals = {}) {
      return to_seconds(
          Job(workload, topology, {.faults = faults, .heals = heals}).predict().end.time);
    };
    const double healthy = time_with({});
    const std::string when =
        "@t=" + to_exact_string(from_seconds(healthy) * dice.between(0, 999) / 1000);
    const std::string link = dice.one_of<std::string>({"slow-link:0,0,0:+x", "slow-link:1,1,0:-y"});
    const std::string barely = link + ":0.999999";
    const std::string badly = link + ":0.01";
    CHECK(time_with({barely + when}) == doctest::Approx(healthy).scale(0).epsilon(1e-5));
    const double slow = time_with({badly});
    for (const double mixed : {time_with({badly + when}), time_with({badly}, {"1" + when})}) {
      CHECK(mixed >= healthy * (1 - 1e-6));
      CHECK(mixed <= slow * (1 + 1e-6));
    }
  }
}

TEST_CASE("a link that dies in mid-flight costs its pause and what it lost, and no more") {
  const Topology topology = parse_slice("4x4x8");
  const Workload workload =
      collective_workload(topology, CollectiveKind::AllToAll, kMiB * 64, DType::F32, 0);
  JobOptions options{.faults = {"link:0,0,0:+x@t=1ms"}};
  options.hardware.ici.table_load = options.hardware.ici.fault_detection = {};
  const Report report = Job(workload, topology, options).predict();
  CHECK(report.fault_cost() <=
        report.incidents.at(0).resent / LinkSpeed{}.payload + kMicrosecond * 5);
}

TEST_CASE("a repair names one fault, and can be moved until it has happened") {
  Journal journal(parse_slice("2x2x2"));
  const auto fire = [&](int64_t step) {
    journal.apply(journal.due({step}, Journal::Scope::Faults).value());
  };
  journal.fail("link:0,0,0:+x@step=6");
  journal.fail("link:1,0,0:-x@step=2");
  CHECK(mentions(complaint_of([&] { journal.heal("link:0,0,0:+x@step=4"); }),
                 "2 faults of that kind; heal one by its number"));
  journal.heal("2@step=1000");
  fire(2);
  CHECK(journal.heal("link:0,0,0:+x@step=3") == 2);
  fire(3);
  CHECK(journal.afflictions().empty());
  CHECK(mentions(complaint_of([&] { journal.heal("2"); }), "healed already"));
  journal.adopt({.id = 2, .repair = Trigger::at_step(9)});
  CHECK(journal.entry(2).repair.value().moment.step == 3);
}

TEST_CASE("years of steps are predicted at once, to the picosecond") {
  const Picoseconds step = all_reduce_job("2x2x2", {}).predict().end.time;
  const Report report =
      all_reduce_job("2x2x2", {.steps = kMostSteps, .faults = {"link:0,0,0:+x@t=30000d"}})
          .predict();
  CHECK(report.end.time == step * kMostSteps);
  CHECK(report.end.time.count > std::numeric_limits<int64_t>::max());
  CHECK(report.unfired_faults.size() == 1);
}

TEST_CASE("faults that rerouting cannot mend are found before the job runs") {
  CHECK_THROWS_WITH_AS(
      all_reduce_job("2x2x1", {.steps = 9,
                               .faults = {"link:0,0,0:+x", "link:0,0,0:+y@step=7"},
                               .recovery = Recovery::Reroute}),
      doctest::Contains(
          "in step 7, with link:0,0,0:+x and link:0,0,0:+y down, slice 2x2x1 is cut in two"),
      JobFailure);
}

TEST_CASE("a malformed fault is refused whole") {
  Journal book(parse_slice("2x2x2"));
  for (const char* bad : {"",
                          "link",
                          "link:0,0:+x",
                          "link:0,0,2:+x",
                          "link:0,0,0:x",
                          "link:0,0,0:-x",
                          "link:0,0,0:+w",
                          "link:-1,0,0:+x",
                          "link:0,0,0:+x:1",
                          "cable:0,0,0:+x",
                          "link:0,0,0:+x@",
                          "link:0,0,0:+x@step=-1",
                          "link:0,0,0:+x@t=3",
                          "link:0,0,0:+x@step=1@t=1s",
                          "chip:2,0,0",
                          "chip:0,0,0:0.5",
                          "host:2",
                          "cube:1",
                          "slow-chip:0,0,0",
                          "slow-chip:0,0,0:0",
                          "stuck-chip",
                          "miswire:x5:0:2",
                          "pod/cube:64",
                          "pod/host:0:16",
                          "pod/chip:0:4,0,0",
                          "pod/link:0:1,1,1",
                          "pod/miswire:x5:3:3",
                          "pod/miswire:x5:3:136",
                          "chip:0,0,0@recovery=luck"}) {
    CHECK_THROWS_AS(book.fail(bad), BadInput);
  }
  CHECK(book.entries().empty());
  CHECK(book.fail(" LINK: 0, 0, 0 :+X @ t = 2.5 MS") == 1);
  CHECK(book.entry(1).onset.moment.time == kMicrosecond * 2500);
}

TEST_CASE("sizes and durations are read exactly") {
  CHECK(parse_bytes("64MiB") == kMiB * 64);
  CHECK(parse_bytes("1.5 gb") == Bytes{1'500'000'000});
  CHECK(parse_duration("0.000000000001s") == Picoseconds{1});
  CHECK(parse_duration(to_exact_string({123'456'000})) == Picoseconds{123'456'000});
  for (const char* bad :
       {"", "MiB", "-1", "1..2", "1e3", "3 bananas", "99999999999999999999999999"}) {
    CHECK_THROWS_AS(parse_bytes(bad), BadInput);
  }
}

}  // namespace podemu::test
