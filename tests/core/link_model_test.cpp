#include <map>

#include "fabric_support.h"
#include "ici/switches.h"
#include "ici/timing/algorithm_choice.h"
#include "ici/timing/bounds.h"

namespace podemu::test {
namespace {

double ratio(Picoseconds a, Picoseconds b) { return to_seconds(a) / to_seconds(b); }

std::shared_ptr<const Schedule> random_schedule(const Topology& topology, Dice& dice) {
  const auto kind = static_cast<CollectiveKind>(dice.between(0, 5));
  Groups groups = random_groups(topology, kind == CollectiveKind::AllReduce, dice);
  const int64_t block = dice.one_of<int64_t>({1, 7, 1000, 300'001});
  Collective collective{kind, Function::Add, DType::BF16, block * std::ssize(groups[0]),
                        static_cast<Algorithm>(dice.between(1, 5))};
  if (kind == CollectiveKind::AllReduce) collective.elements += dice.between(0, 2);
  if (kind >= CollectiveKind::AllToAllV) {
    Groups pairs;
    for (const std::vector<ChipId>& group : groups) {
      for (size_t rank = 0; rank < group.size(); ++rank) {
        pairs.push_back({group[rank], group[(rank + 1) % group.size()]});
        for (const ChipId to : group)
          collective.shipments.push_back({group[rank], to, dice.between(0, block)});
      }
    }
    if (kind == CollectiveKind::Permute) collective.shipments.clear();
    std::ranges::sort(collective.shipments);
    groups = kind == CollectiveKind::Permute ? pairs : Groups();
  }
  return make_schedule(topology, collective, groups);
}

// One round and one chip at a time, as the transport goes.
LinkBytes bytes_round_by_round(const Schedule& schedule, Carriage carriage) {
  const Topology& topology = carriage.routes->topology();
  LinkBytes bytes(topology);
  std::vector<Transfer> transfers;
  Path path;
  for (int round = 0; round < schedule.rounds(); ++round) {
    for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
      schedule.outgoing(chip, round, transfers);
      for (const Transfer& transfer : transfers) {
        carriage.for_each_part(schedule.phase_of(round), transfer, path, [&](const Portion& part) {
          follow(topology, chip, part.path, [&](ChipId at, Port port) {
            bytes.counts[Link::of(at, port).index()] +=
                Int128{part.elements} * width(schedule.collective().type);
          });
        });
      }
    }
  }
  return bytes;
}

}  // namespace

TEST_CASE("collectives load all axes and both directions evenly") {
  const Topology topology = parse_slice("4x4x4");
  const Bytes size = kMiB * 6;
  const std::map<CollectiveKind, int64_t> on_each_link{
      {CollectiveKind::AllReduce, 2 * size.count * 63 / 64 / 6},
      {CollectiveKind::AllGather, size.count * 63 / 64 / 6},
      {CollectiveKind::ReduceScatter, size.count * 63 / 64 / 6},
      {CollectiveKind::AllToAll, size.count / 64 * 192 / 6}};
  for (const auto& expected : on_each_link) {
    const LinkBytes bytes = price_of(topology, schedule_of(topology, expected.first, size)).bytes;
    CHECK(std::ranges::count(bytes.counts, expected.second) == topology.link_slots());
  }
}

TEST_CASE("a transfer takes its hops' latency, and flows that share a link share its speed") {
  const LinkSpeed speed;
  const Picoseconds alone = kMiB / speed.payload;
  const auto permuting = [&](const char* slice, const Groups& pairs,
                             const std::vector<std::string>& faults = {}) {
    const Topology topology = parse_slice(slice);
    return price_of(topology,
                    schedule_of(topology, CollectiveKind::Permute, kMiB, Algorithm::Direct, pairs),
                    faults)
        .time();
  };
  CHECK(permuting("2x2x1", {{{0}, {1}}}) == speed.first_hop + alone);
  CHECK(permuting("2x2x1", {{{0}, {1}}, {{1}, {0}}}) == speed.first_hop + alone);
  CHECK(permuting("2x2x1", {{{0}, {3}}}) == speed.first_hop + speed.further_hop + alone);
  CHECK(permuting("2x2x4", {{{0}, {8}}, {{4}, {12}}}) ==
        speed.first_hop + speed.further_hop + kMiB * 2 / speed.payload);
  CHECK(permuting("2x2x1", {{{1}, {0}}}, {"slow-link:0,0,0:+x:0.25"}) ==
        speed.first_hop + kMiB * 4 / speed.payload);
  CHECK(permuting("2x2x1", {{{0}, {2}}}, {"slow-link:0,0,0:+x:0.25"}) == speed.first_hop + alone);
  // Each loss costs the 80 packets of a round trip.
  CHECK(ratio(permuting("2x2x1", {{{0}, {1}}}, {"lossy-link:0,0,0:+x:1e-3"}) - speed.first_hop,
              alone) == doctest::Approx(1.081).epsilon(0.001));
}

TEST_CASE("an all-reduce on 16x16x16 has 90 latency steps by axes, and 8,190 on one ring") {
  const Topology topology = parse_slice("16x16x16");
  for (const auto& expected :
       std::map<Algorithm, int>{{Algorithm::Ring, 90}, {Algorithm::SingleRing, 8190}}) {
    const auto price =
        price_of(topology, schedule_of(topology, CollectiveKind::AllReduce, {}, expected.first));
    CHECK(price.latency_steps == expected.second);
    CHECK(price.time() == LinkSpeed{}.first_hop * expected.second);
  }
}

TEST_CASE("each piece pays for a ring's detour once") {
  const Topology ring = parse_slice("64-torus");
  const auto schedule = schedule_of(ring, CollectiveKind::AllGather, {});
  CHECK(price_of(ring, schedule, {"link:5,0,0:+x"}).time() ==
        LinkSpeed{}.first_hop * 63 + LinkSpeed{}.further_hop * 62);
}

TEST_CASE("small messages get the low-latency algorithm, and large ones the rings") {
  const Topology topology = parse_slice("8x8x8");
  const auto chosen = [&](CollectiveKind kind, Bytes size, const LinkSpeed& speed = {}) {
    return quickest_algorithm(topology, speed, {kind, Function::Add, DType::U8, size.count},
                              whole_slice(512));
  };
  CHECK(chosen(CollectiveKind::AllReduce, kKiB) == Algorithm::LowLatency);
  CHECK(chosen(CollectiveKind::AllReduce, kMiB) == Algorithm::Direct);
  CHECK(chosen(CollectiveKind::AllReduce, kMiB * 64) == Algorithm::Ring);
  CHECK(chosen(CollectiveKind::AllGather, kKiB) == Algorithm::Direct);
  CHECK(chosen(CollectiveKind::AllReduce, kMiB, {.first_hop = {}, .further_hop = {}}) ==
        Algorithm::Ring);
}

TEST_CASE("a large all-reduce on a twisted slice is within 20% of the plain one's") {
  for (const std::string slice : {"4x4x8", "4x8x8", "8x8x16", "8x16x16", "12x12x24"}) {
    const auto time = [](const Topology& topology) {
      return price_of(topology, schedule_of(topology, CollectiveKind::AllReduce, kMiB * 256))
          .time();
    };
    CHECK_MESSAGE(ratio(time(parse_slice(slice + "-twisted")), time(parse_slice(slice))) < 1.2,
                  slice);
  }
}

TEST_CASE("all-to-all gains from twisting and loses from a dead switch, about as measured") {
  const auto time = [](const char* slice, const std::vector<std::string>& faults = {}) {
    const Topology topology = parse_slice(slice);
    return price_of(topology, schedule_of(topology, CollectiveKind::AllToAll, kGiB), faults).time();
  };
  CHECK(ratio(time("4x4x8"), time("4x4x8-twisted")) == doctest::Approx(1.63).epsilon(0.07));
  for (const char* slice : {"4x4x4", "4x4x8", "4x4x8-twisted", "8x8x8"}) {
    for (const char* fault : {"ocs:x0", "ocs:z9"})
      CHECK(ratio(time(slice), time(slice, {fault})) > 0.92);
  }
}

TEST_CASE("with any one switch down, all-reduce keeps half its bandwidth, or 80% when balanced") {
  for (const char* slice : {"4x4x4", "4x4x8", "4x4x8-twisted", "8x8x8"}) {
    const Topology topology = parse_slice(slice);
    const auto schedule = schedule_of(topology, CollectiveKind::AllReduce, kMiB * 256);
    const Picoseconds healthy = price_of(topology, schedule).time();
    for (int number = 0; number < kAxes * kSwitchesPerAxis; ++number) {
      const std::string fault = "ocs:" + to_string(Switch{number % kAxes, number / kAxes});
      INFO(slice, " ", fault);
      const double on_table = ratio(healthy, price_of(topology, schedule, {fault}).time());
      CHECK(on_table > 0.49);
      CHECK(on_table < 0.57);
      CHECK(ratio(healthy, price_of(topology, schedule, {fault}, true).time()) >= 0.8);
    }
  }
}

TEST_CASE(
    "prices equal brute force and respect the physical bounds, and balanced is never slower") {
  Dice dice(31);
  const LinkSpeed speed;
  int reduced = 0;
  int spread = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Topology topology = random_slice(dice);
    const LinkHealth health = health_with(topology, random_faults(topology, trial % 3, dice));
    const auto schedule = random_schedule(topology, dice);
    INFO(topology.name(), " trial ", trial);
    std::vector<Picoseconds> times;
    for (const bool is_balanced : {false, true}) {
      const Tables tables =
          make_tables(topology, {.is_balanced = is_balanced}, health, speed, {&schedule, 1});
      CHECK(tables.check().is_deadlock_free());
      const LinkModel model(speed, health, *schedule, tables.carriage(0));
      const LinkModel brute(speed, health, *schedule, tables.carriage(0), Symmetry::none(topology));
      const LinkModel::Price price = model.price();
      CHECK(price.time() == brute.price().time());
      CHECK(price.bytes == bytes_round_by_round(*schedule, tables.carriage(0)));
      const Rounds some{schedule->rounds() / 3, schedule->rounds() * 2 / 3};
      CHECK(model.price(some).bytes == brute.price(some).bytes);
      CHECK(price.draining >= physical_bounds(*schedule, topology, health, speed).tightest());
      for (const Link link : health.dead.links()) REQUIRE(price.bytes.counts[link.index()] == 0);
      times.push_back(price.time());
      spread += static_cast<int>(tables.spreads.size());
      reduced += common_symmetry(*schedule, *tables.routes).class_size() > 1 ? 1 : 0;
    }
    CHECK(times[1] <= times[0]);
  }
  CHECK(reduced > 40);
  CHECK(spread > 40);
}

TEST_CASE("the bounds are those of the textbook") {
  const Topology topology = parse_slice("4x4x8");
  const auto bounds = [&](CollectiveKind kind) {
    return physical_bounds(*schedule_of(topology, kind, kMiB * 128), topology, {}, {});
  };
  const Picoseconds block = kMiB / LinkSpeed{}.payload;
  CHECK(ratio(bounds(CollectiveKind::AllToAll).bisection, block) ==
        doctest::Approx(64.0 * 64 / 32));
  CHECK(ratio(bounds(CollectiveKind::AllToAll).volume, block) == doctest::Approx(512.0 / 6));
  CHECK(ratio(bounds(CollectiveKind::AllGather).injection, block) == doctest::Approx(127.0 / 6));
  CHECK(ratio(bounds(CollectiveKind::AllReduce).volume, block) == doctest::Approx(2 * 127.0 / 6));
}

}  // namespace podemu::test
