#include <numeric>

#include "fabric_support.h"
#include "ici/cuts.h"
#include "ici/distances.h"
#include "ici/switches.h"
#include "runtime/program/mesh.h"

namespace podemu::test {

TEST_CASE("slices have the links of the real machine") {
  const auto cables_in = [](const std::string& slice) {
    return parse_slice(slice).cables().size();
  };
  CHECK(cables_in("1x1x1") == 0);
  CHECK(cables_in("2x2x2") == 12);
  CHECK(cables_in("2x4x4") == 16 + 24 + 24);
  CHECK(cables_in("4x4x8") == 3 * 128);
  CHECK(cables_in("2x1x1-torus") == 2);
  CHECK(parse_slice("v4-256").name() == "4x4x8");
  CHECK(parse_slice("V4-512-Twisted").name() == "4x8x8-twisted");
  CHECK(parse_slice(" 4X4X4 ").name() == "4x4x4");
  CHECK_FALSE(parse_slice("3x5x2-torus").is_real());
  for (const char* bad :
       {"", "4x4", "3x3x3", "0x4x4", "4x4x-4", "4x4x4x4", "16x16x20", "99999999999x4x4", "v4-100",
        "cube", "4x4x4-twisted", "4x4x12-twisted", "2x2x4-twisted", "4x8x16-twisted"}) {
    CHECK(mentions(complaint_of([&] { parse_slice(bad); }), "slice"));
  }
}

TEST_CASE("twisted wrap links move the long axes by half") {
  const auto beyond = [](const std::string& slice, Coord from, Port port) {
    const Topology topology = parse_slice(slice);
    return topology.describe(topology.peer(topology.chip_at(from), port));
  };
  CHECK(beyond("4x4x8-twisted", {3, 1, 2}, port_along(0, 1)) == "0,1,6");
  CHECK(beyond("4x4x8-twisted", {1, 0, 7}, port_along(1, -1)) == "1,3,3");
  CHECK(beyond("4x4x8-twisted", {1, 1, 7}, port_along(2, 1)) == "1,1,0");
  CHECK(beyond("4x8x8-twisted", {3, 5, 2}, port_along(0, 1)) == "0,1,6");
  CHECK(beyond("4x8x8-twisted", {1, 7, 2}, port_along(1, 1)) == "1,0,2");
}

TEST_CASE("each switch has one cable of every cube, and together they have all between cubes") {
  for (const char* slice : {"4x4x4", "4x8x12", "4x8x8-twisted"}) {
    const Topology topology = parse_slice(slice);
    for (int number = 0; number < kAxes * kSwitchesPerAxis; ++number) {
      const Switch optical{number % kAxes, number / kAxes};
      const std::vector<Link> links = links_through(topology, optical);
      CHECK(std::ssize(links) == 2 * topology.chips() / 64);
      CHECK(DeadLinks(topology, links).links() == links);
    }
  }
  const Topology cube = parse_slice("4x4x4");
  CHECK(cube.describe(links_through(cube, {0, 6}).back()) == "3,2,1:+x");
  CHECK(links_through(parse_slice("2x4x4"), {1, 0}).empty());
}

TEST_CASE("a table of cables is recognised as the mesh or torus that it is") {
  for (const char* slice :
       {"2x4x4", "4x4x8", "4x8x8-twisted", "6x3-twisted-torus", "2x2x2-torus"}) {
    const Topology named = parse_slice(slice);
    std::vector<Cable> cables = named.cables();
    const Topology copy("copy", named.extent(), cables, true);
    CHECK(copy.form() == named.form());
    CHECK(copy.is_twisted() == named.is_twisted());
    cables.erase(cables.begin() + 5);
    CHECK(Topology("less", named.extent(), cables, true).form() == Topology::Form::Irregular);
  }
}

TEST_CASE("a shift of a torus takes links to links") {
  Dice dice(29);
  for (const char* slice : {"3x5x2-torus", "4x4x8-twisted", "4x8x8-twisted", "6x3-twisted-torus"}) {
    const Topology topology = parse_slice(slice);
    const auto any = [&] {
      return ChipId{static_cast<int32_t>(dice.between(0, topology.chips() - 1))};
    };
    for (const Cable& cable : topology.cables()) {
      const ChipId shift = any();
      const ChipId moved = topology.shifted(cable.one_end.chip, shift);
      REQUIRE(topology.offset(cable.one_end.chip, moved) == shift);
      REQUIRE(topology.peer(moved, cable.one_end.port()) ==
              topology.shifted(cable.other_end.chip, shift));
    }
  }
}

TEST_CASE("twisting doubles the bisection") {
  const auto bisection = [](const std::string& slice) {
    size_t least = SIZE_MAX;
    for (const Cut& cut : halving_cuts(parse_slice(slice)))
      least = std::min(least, cut.links.size());
    return least;
  };
  CHECK(bisection("2x2x4") == 4);
  CHECK(bisection("4x4x8") == 32);
  CHECK(bisection("4x4x8-twisted") == 64);
  CHECK(bisection("4x8x8") == 64);
  CHECK(bisection("4x8x8-twisted") == 128);
}

TEST_CASE("a mesh axis follows a physical ring") {
  const auto longest_hop = [](const std::string& slice, int64_t outer, const std::string& axis) {
    const Topology topology = parse_slice(slice);
    Distances distances(topology);
    int longest = 0;
    for (const auto& group :
         Mesh(topology, {{"outer", outer}, {"inner", topology.chips() / outer}}).groups({axis})) {
      for (size_t rank = 0; rank < group.size(); ++rank)
        longest =
            std::max(longest, distances.between(group[rank], group[(rank + 1) % group.size()]));
    }
    return longest;
  };
  for (const char* slice :
       {"2x2x1", "2x4x4", "4x4x12", "3x5x2-torus", "3x5x7-torus", "4x4x8-twisted"})
    CHECK_MESSAGE(longest_hop(slice, 1, "inner") == 1, slice);
  for (const char* slice : {"4x4x8", "4x4x8-twisted"}) {
    CHECK(longest_hop(slice, 16, "inner") == 1);
    CHECK(longest_hop(slice, 16, "outer") == 1);
  }
  const Topology twisted = parse_slice("4x4x8-twisted");
  const Groups inner = Mesh(twisted, {{"outer", 8}, {"inner", 16}}).groups({"inner"});
  CHECK(std::ranges::max(inner[0]) == twisted.chip_at({1, 0, 7}));
  CHECK(Mesh(parse_slice("2x2x1"), {{"all", 4}}).groups({"all"}) == Groups{{{0}, {1}, {3}, {2}}});
}

}  // namespace podemu::test
