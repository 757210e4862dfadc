#include <regex>

#include "fabric_support.h"
#include "ici/distances.h"
#include "ici/routing/route_cache.h"
#include "ici/routing/tpu_router.h"
#include "runtime/job/run.h"
#include "runtime/workloads/collective.h"

namespace podemu::test {
namespace {

std::string path_text(const Routes& routes, ChipId from, ChipId to) {
  Path path;
  routes.find(from, to, path);
  std::string text;
  for (const Port port : path) text += port_name(port);
  return text;
}

void for_each_route(const Routes& routes,
                    const std::function<void(ChipId, ChipId, const Path&)>& visit) {
  Path path;
  for (ChipId from; from.value < routes.topology().chips(); ++from.value) {
    for (ChipId to; to.value < routes.topology().chips(); ++to.value) {
      routes.find(from, to, path);
      visit(from, to, path);
    }
  }
}

// Walks every pair, with no symmetry, and compares what the table says of itself.
void check_by_brute_force(const Routes& routes) {
  const Topology& topology = routes.topology();
  const ChannelRule rule(topology, routes.order());
  DependencyGraph graph(topology, routes.order());
  std::vector<int64_t> loads(topology.link_slots());
  int unsound = 0;
  for_each_route(routes, [&](ChipId from, ChipId to, const Path& path) {
    const ChipId end = follow(topology, from, path, [&](ChipId chip, Port port) {
      if (topology.peer(chip, port).value < 0 || routes.dead().contains(chip, port)) ++unsound;
      ++loads[Link::of(chip, port).index()];
    });
    if (end != to) ++unsound;
    graph.add(from, path, rule.channels(from, path));
  });
  CHECK(unsound == 0);
  CHECK(graph.check().is_deadlock_free());
  const DependencyGraph::Verdict shortcut = Tables{std::make_shared<Routes>(routes)}.check();
  CHECK(shortcut.is_deadlock_free());
  CHECK(shortcut.channels >= graph.check().channels);
  if (routes.notes.least_load == 0) return;
  CHECK(routes.notes.busiest_load == std::ranges::max(loads));
  CHECK(routes.notes.busiest_load >= routes.notes.least_load);
}

std::shared_ptr<const Routes> routes_with(const std::string& slice,
                                          const std::vector<std::string>& faults = {}) {
  const Topology topology = parse_slice(slice);
  return tpu_routes(topology, health_with(topology, faults).dead);
}

// Sends everything the + way round a ring.
class Clockwise final : public Router {
 public:
  explicit Clockwise(bool on_one_channel) : on_one_channel_(on_one_channel) {}

  void route(Routes& routes) const override {
    const int chips = routes.topology().chips();
    for (int pair = 0; pair < chips * chips; ++pair) {
      const int hops = (pair % chips - pair / chips + chips) % chips;
      routes.set({pair / chips}, {pair % chips}, Path(hops, port_along(0, 1)),
                 Channels(on_one_channel_ ? hops : 0));
    }
  }

 private:
  bool on_one_channel_;
};

}  // namespace

TEST_CASE("routes go in dimension order, and an even source goes positive at half a ring") {
  const auto routes = routes_with("4x4x8");
  const auto text = [&](Coord from, Coord to) {
    return path_text(*routes, routes->topology().chip_at(from), routes->topology().chip_at(to));
  };
  CHECK(text({0, 0, 0}, {1, 3, 6}) == "-z-z+x-y");
  CHECK(text({0, 1, 0}, {2, 3, 0}) == "+x+x-y-y");
  CHECK(text({1, 2, 3}, {3, 0, 7}) == "-z-z-z-z-x-x+y+y");
  CHECK(Tables{routes}.check().channels == 2);
  CHECK(Tables{routes_with("2x4x4")}.check().channels == 1);
}

TEST_CASE("ties on a twisted torus are settled as well as they can be") {
  for (const char* slice :
       {"4x4x8-twisted", "4x8x8-twisted", "8x8x16-twisted", "8x16x16-twisted"}) {
    const auto routes = routes_with(slice);
    const Reach reach(routes->topology(), {}, {0});
    int64_t total = 0;
    for (const ChipId to : reach.order) {
      REQUIRE(routes->hops({0}, to) == reach.hops[to.value]);
      total += reach.hops[to.value];
    }
    CHECK(routes->notes.busiest_load == ceil_div(total, kLinksPerChip));
    CHECK(Tables{routes}.check().channels == 2);
  }
}

TEST_CASE("a dead switch is avoided by wild-first paths, in an order that follows the fault") {
  const auto routes = routes_with("4x4x4", {"ocs:z5"});
  CHECK(routes->order() == AxisOrder{2, 0, 1});
  const std::regex wild_first("(.y)?(.x)?(.z)*(.x)*(.y)*");
  int others = 0;
  for_each_route(*routes, [&](ChipId from, ChipId to, const Path& /*path*/) {
    if (!std::regex_match(path_text(*routes, from, to), wild_first)) ++others;
  });
  CHECK(others == 0);
  CHECK(notices(*routes).empty());
  // 32 x 32 pairs cross a cut that has 31 links left.
  CHECK(routes->notes.busiest_load == 34);
  CHECK(Tables{routes}.check().channels == 3);
}

TEST_CASE("where wild-first cannot cope, a general route is taken and said to be") {
  const auto ring = routes_with("7-torus", {"link:0,0,0:+x"});
  CHECK(path_text(*ring, {0}, {1}) == "-x-x-x-x-x-x");
  CHECK(ring->notes.general_pairs == 12);
  CHECK(mentions(notices(*ring).at(0), "general routes"));
  CHECK(routes_with("4x4x4", {"ocs:x1", "ocs:y2", "ocs:z3"})->notes.general_pairs > 0);
}

TEST_CASE("two cables between the same chips fail separately") {
  CHECK(path_text(*routes_with("2-torus", {"link:0,0,0:+x"}), {0}, {1}) == "-x");
  const Topology pair = parse_slice("2-torus");
  CHECK(unreachable_chip(pair, health_with(pair, {"link:0,0,0:+x", "link:0,0,0:-x"}).dead) ==
        ChipId{1});
}

TEST_CASE("any connected fabric gets sound routes that cannot deadlock") {
  Dice dice(11);
  for (int trial = 0; trial < 120; ++trial) {
    const Topology topology = random_slice(dice);
    const auto faults = random_faults(topology, trial % 4 == 0 ? topology.chips() : 4, dice);
    INFO(topology.name(), " trial ", trial);
    check_by_brute_force(*tpu_routes(topology, health_with(topology, faults).dead));
  }
}

TEST_CASE("a slice too large to solve whole is routed layer by layer") {
  const auto routes = routes_with("4x12x12", {"ocs:y3", "link:1,2,3:+z", "link:0,5,5:-y"});
  CHECK(routes->layers().size() == 4);
  check_by_brute_force(*routes);
}

TEST_CASE("a router of one's own is used, and its channels are checked") {
  const Topology ring = parse_slice("5-torus");
  const Workload workload =
      collective_workload(ring, CollectiveKind::AllToAll, {20}, DType::F32, 0);
  const auto job = [&](bool on_one_channel, const std::vector<std::string>& faults) {
    return Job(workload, ring,
               {.faults = faults, .routing = {std::make_shared<Clockwise>(on_one_channel)}});
  };
  const Report report = run(job(false, {})).value();
  CHECK(report.link_bytes.total() == 5 * (1 + 2 + 3 + 4) * 4);
  CHECK(report.link_bytes.counts[Link{{0}, 0, -1}.index()] == 0);
  CHECK(mentions(complaint_of([&] { job(true, {}); }), "can deadlock"));
  const std::vector<std::string> said = run(job(false, {"link:0,0,0:+x"})).value().notices;
  CHECK(mentions(said.at(0), "up to 6 pairs, which fall back"));
  CHECK(mentions(said.at(1), "break 10 routes of your own"));

  Routes routes = *tpu_routes(ring);
  CHECK(mentions(complaint_of([&] { routes.set({0}, {2}, Path{0}); }), "ends at 1,0,0"));
  CHECK(mentions(complaint_of([&] { routes.set({0}, {1}, Path{2}); }), "has no cable"));
  CHECK(mentions(complaint_of([&] { routes.set({0}, {1}, Path{0, 1, 0}); }), "twice"));
}

TEST_CASE("the dependency check finds a cycle that only shifts of a path close") {
  const Topology torus = parse_slice("4x4-torus");
  const Symmetry all = Symmetry::full(torus);
  const auto verdict = [&](const std::vector<Path>& paths) {
    DependencyGraph graph(torus, {0, 1, 2});
    TurnSet turns(torus, graph.rule(), all);
    turns.add({0}, Path{0, 2});
    graph.add(turns);
    for (const Path& path : paths) {
      for (ChipId from; from.value < torus.chips(); ++from.value) graph.add(from, path, {0, 0});
    }
    return graph.check();
  };
  CHECK(verdict({{2, 1}, {1, 3}}).is_deadlock_free() == true);
  CHECK(verdict({{2, 1}, {1, 3}, {3, 0}}).cycle.size() == 4);
}

}  // namespace podemu::test
