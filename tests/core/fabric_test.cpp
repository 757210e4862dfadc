#include <map>
#include <set>

#include "ici/link_model.h"
#include "ici/slice.h"
#include "reference.h"
#include "runtime/program/mesh.h"

namespace podemu::test {
namespace {

std::string route_text(const Routes& routes, Coord from, Coord to) {
  const Topology& topology = routes.topology();
  Route route;
  routes.find(topology.chip_at(from), topology.chip_at(to), route);
  std::string text;
  for (const Link link : route)
    text += topology.describe(link).substr(topology.describe(link.chip).size() + 1);
  return text;
}

Groups everyone(const Topology& topology) {
  return Mesh(topology, {{"all", topology.chips()}}).groups({"all"});
}

LinkModel::Price price_of(const Topology& topology, CollectiveKind kind, Bytes size,
                          const Groups& groups, const std::vector<Link>& dead = {}) {
  const auto schedule =
      make_schedule(topology, {kind, Function::Add, DType::F32, size.count / 4}, groups);
  return LinkModel(LinkSpeed{}, *schedule).price(Routes(topology, dead), 0);
}

// Whether the route leads from one chip to the other over live links.
bool is_sound(const Routes& routes, ChipId from, ChipId to, Route& route) {
  routes.find(from, to, route);
  for (const Link link : route) {
    if (link.chip != from || !routes.topology().has(link) || routes.is_dead(link)) return false;
    from = routes.topology().peer(link);
  }
  return from == to;
}

}  // namespace

TEST_CASE("slices have the links of the real machine") {
  const auto links_in = [](const std::string& slice) {
    const Topology topology = parse_slice(slice);
    int links = 0;
    for (int index = 0; index < topology.link_slots(); ++index)
      links += topology.has(Link::at(index)) ? 1 : 0;
    return links;
  };
  CHECK(links_in("1x1x1") == 0);
  CHECK(links_in("2x2x2") == 24);
  CHECK(links_in("2x4x4") == 2 * (16 + 24 + 24));
  CHECK(links_in("4x4x8") == 6 * 128);
  CHECK(links_in("2x1x1-torus") == 4);
  CHECK(parse_slice("v4-256").name() == "4x4x8");
  CHECK(parse_slice(" 4X4X4 ").name() == "4x4x4");
  for (const char* bad : {"", "4x4", "3x3x3", "0x4x4", "4x4x-4", "4x4x4x4", "16x16x20",
                          "99999999999x4x4", "v4-100", "cube"}) {
    CHECK(mentions(complaint_of([&] { parse_slice(bad); }), "slice"));
  }
}

TEST_CASE("routes go in dimension order, and are as short as published") {
  const Topology topology = parse_slice("4x4x8");
  const Routes routes(topology, {});
  CHECK(route_text(routes, {0, 0, 0}, {1, 3, 6}) == "-z-z+x-y");
  CHECK(route_text(routes, {0, 1, 0}, {2, 3, 0}) == "+x+x-y-y");
  size_t total = 0;
  Route route;
  for (ChipId to; to.value < topology.chips(); ++to.value) {
    REQUIRE(is_sound(routes, {5}, to, route));
    total += route.size();
  }
  CHECK(total == 512);
}

TEST_CASE("two cables between the same chips fail separately") {
  const Topology topology = parse_slice("2-torus");
  CHECK(route_text(Routes(topology, {{{0}, 0, 1}}), {0, 0, 0}, {1, 0, 0}) == "-x");
  CHECK(Routes(topology, {{{0}, 0, 1}, {{0}, 0, -1}}).unreachable_chip() == ChipId{1});
}

TEST_CASE("there is a route round any dead links that leave the slice whole") {
  Dice dice(11);
  for (const char* slice : {"2x2x1", "2x2x2", "2x4x4", "4x4x4", "3x5x2-torus"}) {
    const Topology topology = parse_slice(slice);
    for (int index = 0; index < topology.link_slots(); ++index) {
      std::vector<Link> dead{Link::at(index)};
      while (dice.between(0, 2) > 0)
        dead.push_back(Link::at(static_cast<int>(dice.between(0, topology.link_slots() - 1))));
      std::erase_if(dead, [&](Link link) { return !topology.has(link); });
      const Routes routes(topology, dead);
      if (dead.size() > 1 && routes.unreachable_chip()) continue;
      bool all_sound = true;
      Route route;
      for (int pair = 0; pair < topology.chips() * topology.chips(); ++pair) {
        all_sound = all_sound &&
                    is_sound(routes, {pair / topology.chips()}, {pair % topology.chips()}, route);
      }
      CHECK_MESSAGE(all_sound, slice, " link ", index);
    }
  }
}

TEST_CASE("collectives load all axes and both directions evenly") {
  const Topology topology = parse_slice("4x4x4");
  const Bytes size = kMiB * 6;
  const std::map<CollectiveKind, int64_t> on_each_link{
      {CollectiveKind::AllReduce, 2 * size.count * 63 / 64 / 6},
      {CollectiveKind::AllGather, size.count * 63 / 64 / 6},
      {CollectiveKind::ReduceScatter, size.count * 63 / 64 / 6},
      {CollectiveKind::AllToAll, size.count / 64 * 192 / 6}};
  for (const auto& expected : on_each_link) {
    const LinkBytes bytes = price_of(topology, expected.first, size, everyone(topology)).bytes;
    CHECK(std::ranges::count(bytes.counts, expected.second) == topology.link_slots());
  }
}

TEST_CASE("a transfer takes its hops' latency, and flows that share a link share its speed") {
  const Topology topology = parse_slice("2x2x1");
  const LinkSpeed speed;
  const Picoseconds alone = kMiB / speed.payload;
  const auto permuting = [&](const Groups& pairs) {
    return price_of(topology, CollectiveKind::Permute, kMiB, pairs).time;
  };
  CHECK(permuting({{{0}, {1}}}) == speed.first_hop + alone);
  CHECK(permuting({{{0}, {1}}, {{1}, {0}}}) == speed.first_hop + alone);
  CHECK(permuting({{{0}, {3}}}) == speed.first_hop + speed.further_hop + alone);

  const Topology line = parse_slice("2x2x4");
  CHECK(price_of(line, CollectiveKind::Permute, kMiB, {{{0}, {8}}, {{4}, {12}}}).time ==
        speed.first_hop + speed.further_hop + kMiB * 2 / speed.payload);
}

TEST_CASE("an all-reduce on 16x16x16 has 90 rounds of one hop") {
  const Topology topology = parse_slice("16x16x16");
  CHECK(price_of(topology, CollectiveKind::AllReduce, {}, everyone(topology)).time ==
        LinkSpeed{}.first_hop * 90);
}

TEST_CASE("a dead link carries nothing, and its detour slows the collective") {
  const Topology topology = parse_slice("4x4x4");
  const Link dead{{1}, 1, 1};
  const auto healthy = price_of(topology, CollectiveKind::AllReduce, kMiB * 96, everyone(topology));
  const auto faulty =
      price_of(topology, CollectiveKind::AllReduce, kMiB * 96, everyone(topology), {dead});
  CHECK(faulty.bytes.counts[dead.index()] == 0);
  CHECK(faulty.bytes.counts[topology.reverse(dead).index()] == 0);
  CHECK(faulty.bytes.most() == 2 * healthy.bytes.most());
  CHECK(to_seconds(faulty.time) / to_seconds(healthy.time) == doctest::Approx(2).epsilon(0.01));
}

TEST_CASE("collectives are right for awkward sizes, slices and groups") {
  Dice dice(13);
  for (const char* slice :
       {"1x1x1", "3-torus", "7-torus", "2x2x2-torus", "2x2x4", "3x4-torus", "2x4x4", "4x4x12"}) {
    const Topology topology = parse_slice(slice);
    const int64_t chips = topology.chips();
    const int64_t inner = chips % 2 == 0 ? 2 : 1;
    const Mesh mesh(topology, {{"outer", chips / inner}, {"inner", inner}});
    ProgramBuilder builder(topology.chips());
    std::vector<OnChips> inputs;
    const auto input = [&](int64_t elements) {
      for (Numbers& numbers : inputs.emplace_back(chips))
        numbers = dice.whole_numbers(elements, -99, 99);
      return builder.parameter({DType::F32, {elements}});
    };
    for (const Groups& groups : {mesh.groups({"outer"}), mesh.groups({"inner", "outer"})}) {
      const int64_t size = std::ssize(groups[0]);
      for (const int64_t elements : std::set<int64_t>{0, 1, size - 1, size + 1, 211})
        builder.output(all_reduce(input(elements), groups));
      for (const int64_t block : {0, 1, 7}) {
        builder.output(all_gather(input(block), groups));
        builder.output(reduce_scatter(input(block * size), groups));
        builder.output(all_to_all(input(block * size), groups));
      }
    }
    const bool agrees =
        run_on_pod(slice, builder.program(), inputs) == interpret(builder.program(), inputs);
    CHECK_MESSAGE(agrees, slice);
  }
}

}  // namespace podemu::test
