// Plays a schedule's transfers, on podemu's own paths, through SimGrid's flow model (CM02) with
// 50 GB/s and 1 us links. Prints SimGrid's seconds, and then those of podemu's link model.
// Usage: simgrid_replay free|phases|rounds SLICE COLLECTIVE ALGORITHM BYTES ROUTING [FAULT...]
// Streams either run free of each other, or all begin each phase or each round together.

#include <fmt/format.h>
#include <simgrid/s4u.hpp>

#include <map>
#include <mutex>

#include "ici/slice.h"
#include "runtime/survey/survey.h"
#include "runtime/workloads/collective.h"

namespace s4u = simgrid::s4u;
using namespace podemu;

namespace {

constexpr LinkSpeed kSpeed{kMegabytePerSecond * 50'000, kMicrosecond, kMicrosecond};

// SimGrid has one route between two hosts, so each path gets two hosts of its own.
struct Send {
  ChipId from;
  s4u::Host* start;
  s4u::Host* end;
  int64_t bytes;
};

class Replay {
 public:
  Replay(const Survey& survey, std::string_view pace)
      : survey_(survey), meets_each_round_(pace == "rounds"), schedule_(*survey.schedule) {
    for (int link = 0; link < survey.topology().link_slots(); ++link)
      links_.push_back(zone_->create_link(std::to_string(link), 50e9)->set_latency(1e-6)->seal());
    for (ChipId chip; chip.value < survey.topology().chips(); ++chip.value) plan(chip);
    s4u::Host* home = zone_->create_host("home", 1)->seal();
    zone_->seal();
    if (pace != "free") barrier_ = s4u::Barrier::create(streams_.size());
    for (auto& entry : streams_)
      s4u::Actor::create("stream", home, [&] { play(entry.first.second, entry.second); });
  }

 private:
  // What one chip receives in one stream. It sends in a round once it has all of the round before.
  struct Stream {
    std::map<int, std::vector<Send>> rounds;
    int reached = 0;
    s4u::ConditionVariablePtr moved = s4u::ConditionVariable::create();
  };

  void plan(ChipId chip) {
    std::vector<Transfer> transfers;
    Path path;
    for (int round = 0; round < schedule_.rounds(); ++round) {
      const int phase = schedule_.phase_of(round);
      const int start = schedule_.phases()[phase].chained ? round : 0;
      schedule_.incoming(chip, {round, round + 1}, transfers);
      for (const Transfer& transfer : transfers) {
        survey_.tables.carriage(0).for_each_part(phase, transfer, path, [&](const Portion& part) {
          if (part.path.empty()) return;
          Send send = hosts_for(transfer.from, part.path);
          send.bytes = part.elements * width(schedule_.collective().type);
          streams_[{chip, transfer.stream}].rounds[start].push_back(send);
        });
      }
    }
  }

  Send hosts_for(ChipId from, std::span<const Port> path) {
    const auto [known, is_new] = hosts_.try_emplace({from, Path(path.begin(), path.end())});
    if (is_new) {
      const auto host = [&](char end) {
        return zone_->create_host(end + std::to_string(hosts_.size()), 1)->seal();
      };
      known->second = {from, host('s'), host('e'), 0};
      std::vector<s4u::LinkInRoute> route;
      follow(survey_.topology(), from, path, [&](ChipId chip, Port port) {
        route.emplace_back(links_[Link::of(chip, port).index()]);
      });
      zone_->add_route(known->second.start->get_netpoint(), known->second.end->get_netpoint(),
                       nullptr, nullptr, route, false);
    }
    return known->second;
  }

  void play(int number, Stream& own) {
    const auto reach = [&](int round) {
      own.reached = round;
      own.moved->notify_all();
    };
    int met = 0;
    const auto enter = [&](int wanted) {
      for (; barrier_ && met < wanted; ++met) barrier_->wait();
    };
    for (const auto& [round, sends] : own.rounds) {
      reach(round);
      enter(meets_each_round_ ? round : schedule_.phase_of(round));
      std::vector<s4u::CommPtr> flows;
      for (const Send& send : sends) {
        const Stream& sender = streams_.at({send.from, number});
        std::unique_lock lock(*mutex_);
        while (sender.reached < round) sender.moved->wait(lock);
        lock.unlock();
        flows.push_back(s4u::Comm::sendto_async(send.start, send.end, send.bytes));
      }
      for (const s4u::CommPtr& flow : flows) flow->wait();
    }
    reach(schedule_.rounds());
    enter(schedule_.rounds());
  }

  const Survey& survey_;
  bool meets_each_round_;
  const Schedule& schedule_;
  s4u::NetZone* zone_ = s4u::create_full_zone("slice");
  s4u::MutexPtr mutex_ = s4u::Mutex::create();
  s4u::BarrierPtr barrier_;
  std::vector<s4u::Link*> links_;
  std::map<std::pair<ChipId, Path>, Send> hosts_;
  std::map<std::pair<ChipId, int>, Stream> streams_;
};

}  // namespace

int main(int argc, char** argv) try {
  s4u::Engine engine(&argc, argv);
  for (const char* setting : {
           "network/model:CM02",
           "network/TCP-gamma:0",
           "network/crosstraffic:0",
       })
    s4u::Engine::set_config(setting);
  const std::vector<std::string> words(argv + std::min(2, argc), argv + argc);
  const Topology topology = parse_slice(words.at(0));
  auto kind = CollectiveKind::AllReduce;
  while (kind < CollectiveKind::Permute && name(kind) != words.at(1))
    kind = static_cast<CollectiveKind>(static_cast<int>(kind) + 1);
  const SurveyOptions options{{words.begin() + 5, words.end()},
                              parse_routing(words.at(4), topology),
                              kSpeed,
                              parse_algorithm(words[2])};
  const Survey survey(
      topology, collective_workload(topology, kind, parse_bytes(words[3]), DType::F32, 0), options);
  Replay replay(survey, argv[1]);
  engine.run();
  fmt::print("{} {}\n", s4u::Engine::get_clock(), to_seconds(survey.price.time()));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
