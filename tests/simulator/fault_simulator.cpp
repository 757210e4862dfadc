// fault_simulator FIRST_SEED SEEDS
//
// Each seed is a bad night on a small pod. Several jobs run on the production controller, courses,
// chips and checkpoints, in turns that the seed chooses. Meanwhile parts fail and heal, operators
// drain and rewire, and jobs, checkpoints and the controller itself are lost.

#include <fmt/format.h>
#include <unistd.h>

#include <deque>
#include <fstream>
#include <map>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "ici/slice.h"
#include "invariants.h"
#include "ocs/control/controller.h"
#include "ocs/faults/random_fault.h"
#include "runtime/job/enrolment.h"
#include "simulated_job.h"

namespace podemu::test {
namespace {

namespace fs = std::filesystem;
using Tally = std::map<std::string, int64_t>;
using Turn = Course::Turn;

// With its other shape, if it has one.
const std::vector<std::pair<std::string, std::string>> kShapes{{"2x2x1", ""},
                                                               {"2x2x2", ""},
                                                               {"2x2x2", ""},
                                                               {"2x2x4", ""},
                                                               {"2x4x4", ""},
                                                               {"4x4x4", ""},
                                                               {"2x3-torus", "6-torus"},
                                                               {"2x2x2-torus", "2x4-torus"},
                                                               {"2x4-torus", "8-torus"},
                                                               {"4x4x8", "4x4x8-twisted"}};

struct Tenant {
  std::unique_ptr<Job> job;
  std::string name;
  std::string other_shape;
  int id = 0;
  std::unique_ptr<Processes> processes;
  Picoseconds clock;
  int crashes = 0;
  bool has_ended = false;
};

class Night {
 public:
  Night(uint64_t seed, fs::path folder, Tally& tally)
      : dice_(seed), folder_(std::move(folder)), tally_(tally) {
    options_ = {PodSpec{2 + below(4)}, below(3) == 0 ? folder_ / "state" : "", 3 + below(3), {}};
    controller_ = std::make_unique<Controller>(options_);
  }

  void pass() {
    constexpr int kMostTurns = 20'000;
    const int jobs = 2 + below(3);
    int mischief = 4 + below(14);
    for (int turn = 0, idle = 0; std::ssize(tenants_) < jobs || !all_have_ended(); ++turn) {
      if (turn == kMostTurns) throw JobFailure("a job has not ended after {} turns", kMostTurns);
      if (std::ssize(tenants_) < jobs && (tenants_.empty() || below(6) == 0)) submit();
      if (mischief > 0 && below(5) == 0) {
        --mischief;
        do_mischief();
        check_pod();
      }
      idle = take_turn(pick(tenants_)) ? 0 : idle + 1;
      if (idle > 20) repair_everything();
    }
  }

  int64_t count_events(std::string_view phrase) const {
    return std::ranges::count_if(controller_->events(0), [&](const v1::Event& event) {
      return event.text().find(phrase) != std::string::npos;
    });
  }

  void print_events() const {
    for (const v1::Event& event : controller_->events(0))
      fmt::print("  {} {} {}: {}\n", event.job(), event.step(), event.kind(), event.text());
  }

 private:
  int below(int64_t limit) { return static_cast<int>(dice_() % limit); }
  template <class Items>
  auto pick(Items& items) -> decltype(items[0]) {
    return items[below(std::ssize(items))];
  }
  bool all_have_ended() const { return std::ranges::all_of(tenants_, &Tenant::has_ended); }

  std::string any_fault(const Topology& topology) {
    const Footprint slice(std::make_shared<Topology>(topology));
    const std::vector<Fault::Kind> kinds = possible_faults(slice);
    const Fault::Kind kind = pick(kinds);
    return to_string(random_fault(kind, slice, dice_), slice);
  }

  // A step takes some 20 us. Recoveries are made about as short, so that timed faults fall into
  // them.
  JobOptions any_options(const Tenant& tenant, const Topology& topology) {
    JobOptions options{.steps = 3 + below(6)};
    for (const char* figure : {"heartbeat", "progress-timeout", "mirror-move", "preflight",
                               "job-start", "storage-latency", "table-load", "fault-detection"})
      options.hardware.assume(fmt::format("{}={}us", figure, 1 + below(25)));
    constexpr std::array kRecoveries{Recovery::Auto, Recovery::Reconfigure, Recovery::Standby};
    options.recovery = pick(kRecoveries);
    if (below(4) > 0) options.checkpoint_every = 1 + below(3);
    const auto any_moment = [&] {
      return below(3) == 0 ? fmt::format("@step={}", below(8)) : fmt::format("@t={}us", below(400));
    };
    for (int count = below(4); count > 0; --count) {
      options.faults.push_back(any_fault(topology) + any_moment());
      if (below(3) == 0)
        options.heals.push_back(std::to_string(options.faults.size()) + any_moment());
    }
    if (!tenant.other_shape.empty() && below(2) == 0)
      options.rewires = {tenant.other_shape + any_moment()};
    // Lookups make a step several times as dear.
    constexpr int kOneInSoMany = 12;
    const int kind = below(kOneInSoMany);
    options.rebuild = [kind](const Topology& shape) {
      return mixing_workload(shape, kind % 3 > 0, kind == 1);
    };
    return options;
  }

  void submit() {
    const auto& [shape, other_shape] = pick(kShapes);
    Tenant& tenant = tenants_.emplace_back(
        Tenant{.name = fmt::format("job{}", tenants_.size()), .other_shape = other_shape});
    const Topology topology = parse_slice(shape);
    const JobOptions options = any_options(tenant, topology);
    tenant.job = std::make_unique<Job>(options.rebuild(topology), topology, options);
    tenant.id = controller_
                    ->submit(enrolment_of(*tenant.job, {.name = tenant.name, .priority = below(3)},
                                          1 + below(2)))
                    .id();
    check_pod();
  }

  // Says whether the job got anywhere.
  bool take_turn(Tenant& tenant) {
    if (tenant.has_ended) return false;
    if (!tenant.processes) {
      bool is_placed = false;
      controller_->read([&](const Ledger& ledger) {
        is_placed = ledger.job(tenant.id).needs_processes();
        tenant.has_ended = ledger.job(tenant.id).has_ended();
        if (ledger.job(tenant.id).facts.outcome() == "failed")
          throw JobFailure("{} failed", tenant.name);
      });
      if (!is_placed) return false;
      tenant.processes = std::make_unique<Processes>(
          *tenant.job, folder_ / tenant.name,
          [this](const v1::JobUpdate& update) { return controller_->update(update); }, tenant.id);
    }
    Course& course = tenant.processes->course();
    const Turn turn = course.turn(below(4) > 0 ? 1 : 0);
    const Picoseconds clock = course.timeline().now().time;
    if (course.is_whole() && std::exchange(tenant.clock, clock) > clock)
      throw JobFailure("the clock of {} went back", tenant.name);
    if (turn == Turn::Busy) check_pod();
    if (turn == Turn::Queued) tenant.processes->link().leave();
    if (turn == Turn::Done) finish(tenant);
    const bool parks = (turn == Turn::Idle || turn == Turn::Waiting) && below(40) == 0;
    if (parks) {
      tenant.processes->park();
      ++tally_["parked"];
    }
    if (turn == Turn::Queued || turn == Turn::Done || parks) tenant.processes.reset();
    return turn != Turn::Waiting && turn != Turn::Queued;
  }

  void finish(Tenant& tenant) {
    tenant.has_ended = true;
    ++tally_["jobs"];
    if (!tenant.processes->course().is_whole()) return tenant.processes->link().end("", {}, "");
    const Report report = tenant.processes->finish();
    if (report.end.step > 0) check_values(*tenant.job, report, folder_ / (tenant.name + "-twin"));
    check_replay(*tenant.job, report);
    for (const Incident& incident : report.incidents) {
      if (incident.is_onset())
        ++tally_[incident.response.kind == "none" ? "endured"
                                                  : std::string(incident.response.kind)];
    }
  }

  void do_mischief() try {
    Tenant& tenant = pick(tenants_);
    v1::FaultRequest fault;
    v1::PartRequest part;
    part.set_part(fmt::format("pod/cube:{}", below(options_.pod.value().cubes)));
    const int choice = below(20);
    if (choice < 5) {
      fault.set_job(tenant.name);
      fault.set_fault(any_fault(tenant.job->topology()));
      controller_->fail(fault);
    } else if (choice < 9) {
      const Footprint cube(std::make_shared<Topology>(parse_slice("4x4x4")),
                           {{below(options_.pod.value().cubes)}});
      const std::vector<Fault::Kind> kinds = possible_faults(cube);
      const Fault::Kind kind = pick(kinds);
      fault.set_fault(below(6) == 0 ? fmt::format("pod/miswire:x5:{}:{}", below(4), 4 + below(4))
                                    : to_string(random_fault(kind, cube, dice_)));
      controller_->fail(fault);
    } else if (choice < 12) {
      fault.set_fault(std::to_string(1 + below(8)));
      controller_->heal(fault);
    } else if (choice == 12) {
      controller_->drain(part);
    } else if (choice < 15) {
      v1::RewireRequest request;
      request.set_job(tenant.name);
      request.set_slice(below(2) == 0 ? tenant.other_shape : tenant.job->topology().name());
      controller_->rewire(request);
    } else if (choice < 18) {
      crash(tenant);
    } else if (choice == 18 && !options_.file.empty()) {
      controller_.reset();
      controller_ = std::make_unique<Controller>(options_);
      // It does not store mere progress, so a job that is lost next may seem to go back.
      for (Tenant& each : tenants_) each.clock = {};
      ++tally_["controller restarts"];
    } else if (below(3) == 0) {
      v1::CancelRequest request;
      request.set_job(tenant.name);
      controller_->cancel(request);
    }
  } catch (const BadInput&) {
    ++tally_["refused commands"];
  }

  // A job that was rewired could not go back behind that point with the same bits.
  void crash(Tenant& tenant) {
    if (!tenant.processes || ++tenant.crashes > 2) return;
    tenant.processes.reset();
    v1::JobUpdate update;
    update.set_job(tenant.id);
    update.set_lost("it was killed");
    controller_->update(update);
    if (!tenant.other_shape.empty() || !fs::exists(folder_ / tenant.name) || below(2) == 0) return;
    std::set<fs::path> shards;
    for (const fs::directory_entry& file :
         fs::recursive_directory_iterator(folder_ / tenant.name)) {
      if (file.path().filename().string().starts_with("shard")) shards.insert(file);
    }
    if (shards.empty()) return;
    std::fstream(*shards.rbegin()).seekp(-1, std::ios::end).put('\x55');
    ++tally_["damaged checkpoints"];
  }

  void repair_everything() {
    controller_->heal_all({});
    const v1::PodStatus pod = controller_->describe_pod();
    for (const std::string& drained : pod.drained()) {
      v1::PartRequest part;
      part.set_part(drained);
      controller_->return_to_service(part);
    }
  }

  void check_pod() const {
    controller_->read(check_no_chip_is_used_twice);
    controller_->read(check_no_port_is_used_twice);
  }

  std::mt19937_64 dice_;
  fs::path folder_;
  Tally& tally_;
  Controller::Options options_;
  std::unique_ptr<Controller> controller_;
  std::deque<Tenant> tenants_;
};

bool survives(int64_t seed, bool tells_all, Tally& tally) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("podemu-night-{}", getpid());
  fs::create_directories(folder);
  bool has_survived = true;
  {
    Night night(seed, folder, tally);
    try {
      night.pass();
      for (const char* phrase : {"interrupts the recovery", "is torn"})
        tally[phrase] += night.count_events(phrase);
    } catch (const std::exception& error) {
      has_survived = false;
      fmt::print("seed {}: {}\n", seed, tells_all ? error.what() : excerpt(error.what()));
    }
    if (tells_all) night.print_events();
  }
  fs::remove_all(folder);
  return has_survived;
}

}  // namespace
}  // namespace podemu::test

int main(int argc, char** argv) try {
  using namespace podemu;
  const int64_t first = parse_count(argc == 3 ? argv[1] : "").value_or(-1);
  const int64_t seeds = parse_count(argc == 3 ? argv[2] : "").value_or(0);
  if (first < 0 || seeds < 1) throw BadInput("usage: fault_simulator FIRST_SEED SEEDS");
  silence_log();
  test::Tally tally;
  int failures = 0;
  for (int64_t seed = first; seed < first + seeds; ++seed)
    failures += test::survives(seed, seeds == 1, tally) ? 0 : 1;
  fmt::print("{} of {} failed\n", failures, counted(seeds, "seed"));
  for (const auto& [what, count] : tally) fmt::print("{:>8}  {}\n", count, what);
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
