#include "ocs/control/controller.h"

#include <fmt/format.h>

#include "base/errors.h"
#include "ici/slice.h"
#include "ocs/rpc/wire.h"
#include "support.h"

namespace podemu::test {
namespace {

// A controller whose jobs have no processes, and do at once what they are told.
class Desk {
 public:
  explicit Desk(int cubes, const std::vector<std::string>& faults = {}, int most_processes = 1000)
      : pod({.pod = PodSpec{cubes, faults},
             .most_processes = most_processes,
             .confirmation_wait = {}}) {}

  std::vector<int> submit(const std::string& name, const std::string& slice, int priority = 0,
                          const char* recovery = "auto") {
    v1::Enrolment job;
    job.set_name(name);
    job.set_priority(priority);
    job.set_recovery(recovery);
    job.set_processes(1);
    *job.mutable_topology() = to_wire(parse_slice(slice));
    pod.submit(job);
    return cubes_of(name);
  }

  std::vector<int> cubes_of(const std::string& name) const {
    const v1::JobStatus job = pod.status(about<v1::StatusRequest>(name));
    return {job.cubes().begin(), job.cubes().end()};
  }

  // Returns the names of those that were told to leave.
  std::vector<std::string> obey() {
    std::vector<std::string> names;
    std::vector<v1::JobUpdate> updates;
    pod.read([&](const Ledger& ledger) {
      for (const int id : ledger.live_jobs()) {
        const JobRecord& job = ledger.job(id);
        if (!job.facts.is_leaving()) continue;
        names.push_back(fmt::format("{} {}", name(job.journal.entries().back().kind), job.name()));
        v1::JobUpdate update;
        update.set_job(id);
        update.set_lead(++leads_);
        update.mutable_attach();
        updates.push_back(update);
        update.set_sequence(1);
        update.mutable_vacate()->set_is_planned(true);
        for (int slot = 0; slot < job.room.cubes; ++slot) update.mutable_vacate()->add_slots(slot);
        updates.push_back(update);
        update.set_sequence(2);
        update.set_leaves(true);
        updates.push_back(update);
      }
    });
    for (const v1::JobUpdate& update : updates) pod.update(update);
    return names;
  }

  void cancel(const std::string& name) { pod.cancel(about<v1::CancelRequest>(name)); }
  v1::FaultStatus fail(const std::string& fault, const std::string& job = "") {
    return pod.fail(order(fault, job));
  }
  v1::FaultStatus heal(const std::string& fault, const std::string& job = "") {
    return pod.heal(order(fault, job));
  }

  static v1::PartRequest part(const std::string& name) {
    v1::PartRequest request;
    request.set_part(name);
    return request;
  }

  template <class Request>
  static Request about(const std::string& job) {
    Request request;
    request.set_job(job);
    return request;
  }

  std::string everything() const {
    return pod.describe_pod().DebugString() + pod.list_jobs({}).DebugString();
  }

  Controller pod;

 private:
  static v1::FaultRequest order(const std::string& fault, const std::string& job) {
    auto request = about<v1::FaultRequest>(job);
    request.set_fault(fault);
    return request;
  }

  uint64_t leads_ = 0;
};

using Cubes = std::vector<int>;
using Names = std::vector<std::string>;

Footprint on_any_cubes(const std::string& slice, Dice& dice) {
  const Footprint own(std::make_shared<Topology>(parse_slice(slice)));
  const Dims order = dice.order(kCubesInPod);
  return {own.shared_topology(), {{order.begin(), order.begin() + std::ssize(own.site().cubes)}}};
}

}  // namespace

TEST_CASE("discovery finds a slice's links in the cross-connects, on any cubes") {
  Dice dice(3);
  for (const char* name : {"4x4x4", "4x4x8-twisted", "4x8x8-twisted", "4x8x12", "16x16x16"}) {
    const Footprint slice = on_any_cubes(name, dice);
    const Topology& topology = slice.topology();
    Switchboard board;
    CHECK(!Discovery(board, slice).surprises.empty());
    CHECK(board.reconnect({}, cross_connects(slice)) == kSwitches * cubes_in(topology));
    const Discovery discovery(board, slice);
    CHECK(discovery.surprises.empty());
    CHECK(Topology("", topology.extent(), discovery.cables, true).fingerprint() ==
          topology.fingerprint());

    const int port = 2 * slice.site().cubes.back() + static_cast<int>(dice.between(0, 1));
    board.swap_fibres({1, 9}, {port, (port + static_cast<int>(dice.between(2, 130))) % 136});
    CHECK(!Discovery(board, slice).surprises.empty());
  }
}

TEST_CASE("rewiring moves only the mirrors that differ") {
  const auto moved = [](const char* from, const char* to) {
    const auto before = cross_connects(Footprint(std::make_shared<Topology>(parse_slice(from))));
    const auto after = cross_connects(Footprint(std::make_shared<Topology>(parse_slice(to))));
    Switchboard board;
    board.reconnect({}, before);
    CHECK(board.reconnect(before, after) == mirrors_to_move(before, after));
    return mirrors_to_move(before, after);
  };
  CHECK(moved("4x4x8", "4x4x8") == 0);
  CHECK(moved("4x4x8", "4x4x8-twisted") == 2 * 2 * kSwitchesPerAxis);  // Both cubes' x and y.
  CHECK(moved("4x8x8", "4x8x8-twisted") == 4 * kSwitchesPerAxis);
  CHECK(moved("4x4x16", "4x8x8") == 2 * 4 * kSwitchesPerAxis);
}

TEST_CASE("a job's part is the same part of the pod, wherever it stands") {
  const auto topology = std::make_shared<Topology>(parse_slice("4x8x8"));
  const Footprint real(topology, {{9, 3, 41, 5}});
  const Footprint small(std::make_shared<Topology>(parse_slice("2x2x2")),
                        {{7}, place_at({2, 0, 2})});
  for (const auto& [slice, own, physical] :
       {std::tuple{&real, "chip:1,2,7", "pod/chip:41:1,2,3"},
        {&real, "cube:1", "pod/cube:3"},
        {&real, "host:5", "pod/host:3:1"},
        {&real, "slow-link:3,7,0:+y:0.5", "pod/slow-link:3:3,3,0:+y:0.5"},
        {&real, "ocs:z3", "pod/ocs:z3"},
        {&small, "host:1", "pod/host:7:13"},
        {&small, "stuck-chip:1,1,0", "pod/stuck-chip:7:3,1,2"}}) {
    CHECK(to_string(parse_fault(own, *slice)) == physical);
    CHECK(to_string(parse_physical_fault(physical), *slice) == own);
  }
  for (const char* other : {"pod/chip:7:0,0,0", "pod/link:7:2,1,2:+y", "pod/ocs:x5", "pod/cube:6"})
    CHECK(!parse_physical_fault(other).moved(small, small));
}

TEST_CASE("preflight and discovery keep out what nobody knew was sick") {
  Desk desk(6, {"pod/slow-chip:0:1,2,3:0.5", "pod/lossy-link:1:3,0,0:+x:1e-4",
                "pod/miswire:x5:4:130", "pod/stuck-chip:3:0,0,0"});
  CHECK(desk.pod.describe_pod().cubes(0).sick_chips() == 0);
  CHECK(desk.submit("a", "4x4x8") == Cubes{4, 5});
  const v1::PodStatus pod = desk.pod.describe_pod();
  CHECK(std::ranges::all_of(pod.faults(), &v1::FaultStatus::is_known));
  CHECK(desk.submit("b", "4x4x4").empty());

  desk.pod.drain(Desk::part("pod/cube:0"));
  CHECK_THROWS_WITH_AS(desk.pod.return_to_service(Desk::part("pod/cube:0")),
                       doctest::Contains("fails preflight"), JobFailure);
  CHECK(desk.pod.repair(Desk::part("pod/cube:0")).faults_size() == 1);
  CHECK(desk.cubes_of("b").empty());
  desk.pod.return_to_service(Desk::part("pod/cube:0"));
  CHECK(desk.cubes_of("b") == Cubes{0});
  desk.pod.repair(Desk::part("pod/cube:2"));
  CHECK(desk.submit("c", "4x4x4") == Cubes{2});
}

TEST_CASE("small slices fill a cube, and are moved together to free one") {
  Desk desk(2);
  for (int job = 0; job < 10; ++job)
    CHECK(desk.submit(std::to_string(job), "2x2x2") == Cubes{job / 8});
  CHECK(desk.submit("whole", "4x4x4").empty());
  desk.cancel("2");
  CHECK(desk.obey().empty());
  desk.cancel("5");
  CHECK(desk.submit("latecomer", "2x2x2").empty());
  CHECK(desk.obey() == Names{"move 8", "move 9"});
  CHECK(desk.cubes_of("whole") == Cubes{1});
  CHECK(desk.cubes_of("8") == Cubes{0});
  CHECK(desk.cubes_of("9") == Cubes{0});
}

TEST_CASE("preemption takes the fewest chips of the lowest priority") {
  Desk desk(4);
  desk.submit("large", "4x4x8", 1);
  desk.submit("small", "4x4x4", 1);
  desk.submit("dear", "4x4x4", 2);
  desk.submit("equal", "4x4x4", 1);
  CHECK(desk.obey().empty());
  desk.submit("urgent", "4x4x4", 3);
  CHECK(desk.obey() == Names{"preempt small"});
  CHECK(desk.cubes_of("urgent") == Cubes{2});
}

TEST_CASE("a host that is full makes room by priority too") {
  Desk desk(4, {}, 2);
  for (const char* name : {"a", "b"}) CHECK(!desk.submit(name, "2x2x2").empty());
  CHECK(desk.submit("c", "2x2x2").empty());
  desk.submit("urgent", "2x2x2", 1);
  CHECK(desk.obey() == Names{"preempt b"});
  CHECK(!desk.cubes_of("urgent").empty());
}

TEST_CASE("small jobs pass a large one, but not for ever") {
  Desk desk(3, {"pod/cube:2"});
  desk.submit("impossible", "4x4x12");
  desk.submit("0", "4x4x4");
  desk.submit("large", "4x4x8");
  int passed = 0;
  for (; desk.cubes_of("large").empty() && passed < 100; ++passed) {
    desk.submit(std::to_string(passed + 1), "4x4x4");
    desk.cancel(std::to_string(passed));
  }
  CHECK(passed > 1);
  CHECK(passed < 100);
}

TEST_CASE("a standby is wired and kept, until a more urgent job needs it") {
  Desk desk(2);
  desk.submit("a", "4x4x4", 0, "standby");
  CHECK(desk.pod.describe_pod().switches(0).cross_connects_size() == 4);
  CHECK(desk.submit("b", "4x4x4").empty());
  CHECK(desk.submit("c", "4x4x4", 1) == Cubes{1});
  CHECK(desk.obey().empty());
}

TEST_CASE("malformed and conflicting commands change nothing") {
  Desk desk(3);
  desk.submit("a", "4x4x8");
  desk.submit("b", "2x2x1", 0, "reroute");
  desk.fail("link:0,0,0:+x", "b");
  desk.fail("pod/ocs:x5");
  desk.pod.drain(Desk::part("pod/host:2:15"));
  const auto rewire = [&](const char* slice) {
    auto request = Desk::about<v1::RewireRequest>("a");
    request.set_slice(slice);
    desk.pod.rewire(request);
  };
  const std::string before = desk.everything();
  const std::vector<std::pair<std::function<void()>, std::string>> refusals{
      {[&] { desk.fail("chip:0,0,0"); }, "--job NAME"},
      {[&] { desk.fail("chip:0,0,0", "c"); }, "no job is called"},
      {[&] { desk.fail("link:1,0,0:-x", "b"); }, "already down, as fault 1"},
      {[&] { desk.fail("link:0,0,0:+y", "b"); }, "cut in two"},
      {[&] { desk.fail("ocs:x5"); }, "already down"},
      {[&] { desk.fail("ocs:x5", "a"); }, "already down"},
      {[&] { desk.fail("pod/cube:3"); }, "from 0 to 2"},
      {[&] { desk.fail("pod/cube:3@step=4", "a"); }, "from 0 to 2"},
      {[&] { desk.fail("pod/miswire:x1:0:2"); }, "in use"},
      {[&] { desk.fail("slow-chip:0,0,0:2", "a"); }, "share of speed"},
      {[&] { desk.heal("9"); }, "no fault 9"},
      {[&] { desk.heal("pod/cube:0"); }, "no fault left"},
      {[&] { desk.heal("2@step=5", "b"); }, "not on the clock"},
      {[&] { desk.submit("a", "2x2x2"); }, "has not ended"},
      {[&] { desk.submit("a b", "2x2x2"); }, "without spaces"},
      {[&] { desk.submit("c", "4x4x16"); }, "this pod has 3"},
      {[&] { desk.pod.drain(Desk::part("pod/host:2:15")); }, "drained already"},
      {[&] { desk.pod.drain(Desk::part("pod/ocs:x1")); }, "no job can be moved"},
      {[&] { desk.pod.return_to_service(Desk::part("pod/cube:0")); }, "not drained"},
      {[&] { desk.pod.drain(Desk::part("cube:0")); }, "not a part of the pod"},
      {[&] { rewire("4x4x8"); }, "already"},
      {[&] { rewire("4x4x12"); }, "cannot be rewired"},
      {[&] { rewire("4x4x8=file.csv"); }, "send a wiring"}};
  for (const auto& refusal : refusals) {
    CHECK_MESSAGE(mentions(complaint_of(refusal.first), refusal.second), refusal.second);
    CHECK(desk.everything() == before);
  }
}

}  // namespace podemu::test
