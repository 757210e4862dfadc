#include "ici/timing/link_model.h"

#include <algorithm>
#include <bit>

#include "chip/passing_threads.h"
#include "ici/collectives/all_to_all_schedule.h"

namespace podemu {
namespace {

// Paths of up to 32 hops each have a level of their own. Longer ones share four to each doubling.
size_t level_of(size_t hops) {
  const size_t doublings = std::bit_width(hops / 32);
  return doublings == 0 ? hops : 28 + 4 * doublings + (hops >> (doublings + 2)) % 4;
}

// The way by which a chip receives on a ring.
struct RingEdge {
  int from = 0;  // A class of chips.
  int steps = 0;
  Picoseconds latency;
};

// A piece crosses one edge of its ring in each step, and pieces do not wait for each other. So the
// latency is that of the slowest stretch of so many edges.
Picoseconds slowest_stretch(const std::vector<RingEdge>& edges) {
  Picoseconds slowest;
  std::vector<bool> is_seen(edges.size());
  std::vector<Picoseconds> sums;  // Of a ring's first edges.
  for (size_t first = 0; first < edges.size(); ++first) {
    if (is_seen[first] || edges[first].steps == 0) continue;
    sums.assign(1, {});
    for (size_t chip = first; !is_seen[chip]; chip = edges[chip].from) {
      is_seen[chip] = true;
      sums.push_back(sums.back() + edges[chip].latency);
    }
    const int64_t length = std::ssize(sums) - 1;
    for (int64_t start = 0; start < length; ++start) {
      const int64_t end = start + edges[first].steps;
      slowest = std::max(slowest, sums.back() * (end / length) + sums[end % length] - sums[start]);
    }
  }
  return slowest;
}

bool is_one_step(const Phase& phase) {
  return !phase.chained || phase.rounds.end - phase.rounds.first == 1;
}

Symmetry where_it_repeats(const Schedule& schedule, const Topology& topology,
                          const Symmetry& paths) {
  return paths.narrowed(topology,
                        [&](ChipId shift) { return schedule.repeats_under(topology, shift); });
}

}  // namespace

Symmetry common_symmetry(const Schedule& schedule, const Routes& routes) {
  return where_it_repeats(schedule, routes.topology(), routes.symmetry());
}

// What one phase puts on the links.
struct LinkModel::Load {
  struct Level {
    size_t hops = 0;            // The most.
    std::vector<Int128> bytes;  // By class of links. Empty if no path is that long.
  };

  std::vector<Level> levels;                               // By length of path.
  std::array<int, kLinksPerChip> steps{};                  // By stream.
  std::array<std::vector<RingEdge>, kLinksPerChip> edges;  // By stream, then class of receivers.

  // For another share of the receivers, in a phase without rings.
  void add(const Load& other) {
    std::ranges::transform(steps, other.steps, steps.begin(), std::ranges::max);
    levels.resize(std::max(levels.size(), other.levels.size()));
    for (size_t number = 0; number < other.levels.size(); ++number) {
      const Level& more = other.levels[number];
      Level& level = levels[number];
      level.hops = std::max(level.hops, more.hops);
      level.bytes.resize(std::max(level.bytes.size(), more.bytes.size()));
      for (size_t link = 0; link < more.bytes.size(); ++link) level.bytes[link] += more.bytes[link];
    }
  }
};

struct LinkModel::Tally {
  struct Stream {
    Picoseconds latency;
    int steps = 0;
  };

  Picoseconds draining;
  std::vector<Picoseconds> phase_ends;
  std::vector<Int128> bytes;  // By class of links.
  std::array<Stream, kLinksPerChip> streams;

  Picoseconds latency() const { return std::ranges::max(streams, {}, &Stream::latency).latency; }
};

LinkModel::LinkModel(const LinkSpeed& speed, const LinkHealth& health, const Schedule& schedule,
                     Carriage carriage)
    : LinkModel(speed, health, schedule, carriage,
                where_it_repeats(schedule, carriage.routes->topology(),
                                 carriage.spread != nullptr ? carriage.spread->symmetry
                                                            : carriage.routes->symmetry())) {}

LinkModel::LinkModel(const LinkSpeed& speed, const LinkHealth& health, const Schedule& schedule,
                     Carriage carriage, Symmetry symmetry)
    : speed_(speed),
      health_(health),
      schedule_(schedule),
      carriage_(carriage),
      topology_(carriage.routes->topology()),
      symmetry_(std::move(symmetry)) {}

Picoseconds LinkModel::latency(size_t hops) const {
  if (hops == 0) return {};
  const bool is_signal = schedule_.collective().kind == CollectiveKind::Signal;
  return (is_signal ? speed_.signal_first_hop : speed_.first_hop) +
         speed_.further_hop * static_cast<int64_t>(hops - 1);
}

Picoseconds LinkModel::draining(const Symmetry& symmetry, const std::vector<Int128>& bytes) const {
  Picoseconds longest = time_at_rate(std::ranges::max(bytes), speed_.payload.count);
  for (const auto& impaired : health_.impaired) {
    const Link link = impaired.first;
    longest = std::max(
        longest, time_at_rate(bytes[symmetry.link_class(link)], health_.rate(link, speed_).count));
  }
  return longest;
}

// An all-to-all without symmetry has millions of paths.
LinkModel::Load LinkModel::load(int phase, Rounds rounds) const {
  constexpr int64_t kWorthAThread = 1 << 16;  // Transfers.
  const std::span<const ChipId> chips = symmetry_.representatives();
  const int64_t transfers = std::ssize(chips) * (rounds.end - rounds.first) * kPeersInRound;
  PassingThreads threads(is_one_step(schedule_.phases()[phase]) ? transfers / kWorthAThread : 1);
  std::vector<Load> shares(threads.threads());
  threads.parallel_for(std::ssize(shares), [&](size_t share) {
    const size_t first = chips.size() * share / shares.size();
    shares[share] = load(phase, rounds,
                         chips.subspan(first, chips.size() * (share + 1) / shares.size() - first));
  });
  for (size_t share = 1; share < shares.size(); ++share) shares[0].add(shares[share]);
  return std::move(shares[0]);
}

// Every shift of a transfer is a transfer too, so the hops that those of the representatives take
// on a class of links are what each link of that class carries.
LinkModel::Load LinkModel::load(int phase, Rounds rounds, std::span<const ChipId> receivers) const {
  const int64_t element = width(schedule_.collective().type);
  Load load;
  const bool has_rings = !is_one_step(schedule_.phases()[phase]);

  std::vector<Transfer> transfers;
  Path path;
  for (const ChipId chip : receivers) {
    schedule_.incoming(chip, rounds, transfers);
    for (const Transfer& transfer : transfers) {
      carriage_.for_each_part(phase, transfer, path, [&](const Portion& part) {
        const size_t hops = part.path.size();
        if (hops == 0) return;
        load.steps[transfer.stream] = std::max(load.steps[transfer.stream], transfer.steps);
        if (has_rings) {
          std::vector<RingEdge>& edges = load.edges[transfer.stream];
          edges.resize(symmetry_.classes());
          RingEdge& edge = edges[symmetry_.class_of(chip)];
          edge = {symmetry_.class_of(transfer.from), transfer.steps,
                  std::max(edge.latency, latency(hops))};
        }
        if (level_of(hops) >= load.levels.size()) load.levels.resize(level_of(hops) + 1);
        Load::Level& level = load.levels[level_of(hops)];
        if (level.hops == 0) level.bytes.resize(symmetry_.link_classes());
        level.hops = std::max(level.hops, hops);
        const int64_t size = part.elements * element;
        follow(topology_, transfer.from, part.path,
               [&](ChipId at, Port port) { level.bytes[symmetry_.link_class(at, port)] += size; });
      });
    }
  }
  return load;
}

LinkModel::Tally LinkModel::tally(Rounds rounds) const {
  Tally total{.bytes = std::vector<Int128>(symmetry_.link_classes())};
  for (int phase = 0; phase < std::ssize(schedule_.phases()); ++phase) {
    const Rounds own = schedule_.phases()[phase].rounds;
    const Rounds wanted{std::max(rounds.first, own.first), std::min(rounds.end, own.end)};
    if (wanted.first >= wanted.end) continue;
    const Load offered = load(phase, wanted);

    // A link carries the bytes of short paths while those of long ones are still on their way.
    std::vector<Int128> bytes(symmetry_.link_classes());
    Picoseconds drained;
    Picoseconds arrived;
    for (size_t number = offered.levels.size(); number-- > 0;) {
      const Load::Level& level = offered.levels[number];
      if (level.hops == 0) continue;
      for (size_t link = 0; link < bytes.size(); ++link) bytes[link] += level.bytes[link];
      drained = draining(symmetry_, bytes);
      arrived = std::max(arrived, latency(level.hops) + drained);
    }
    total.draining += drained;
    for (size_t link = 0; link < bytes.size(); ++link) total.bytes[link] += bytes[link];
    for (size_t stream = 0; stream < total.streams.size(); ++stream) {
      total.streams[stream].latency += is_one_step(schedule_.phases()[phase])
                                           ? arrived - drained
                                           : slowest_stretch(offered.edges[stream]);
      total.streams[stream].steps += offered.steps[stream];
    }
    total.phase_ends.push_back(total.draining + total.latency());
  }
  return total;
}

LinkModel::Price LinkModel::price(Rounds rounds) const {
  const Tally total = tally(rounds);
  Price price{total.draining, total.latency(),
              std::ranges::max(total.streams, {}, &Tally::Stream::steps).steps,
              LinkBytes(topology_), total.phase_ends};
  for (int link = 0; link < topology_.link_slots(); ++link)
    price.bytes.counts[link] = total.bytes[symmetry_.link_class(Link::at(link))];
  return price;
}

Picoseconds LinkModel::time() const {
  const Tally total = tally({0, schedule_.rounds()});
  return total.draining + total.latency();
}

LinkModel::DisturbedRound LinkModel::price_round(int round, FabricStates states) const {
  const int64_t element = width(schedule_.collective().type);
  DisturbedRound price{.bytes = LinkBytes(topology_)};
  LinkBytes last(topology_);
  size_t hops = 0;
  std::vector<Transfer> transfers;
  Path path;
  for (ChipId chip; chip.value < topology_.chips(); ++chip.value) {
    schedule_.incoming(chip, {round, round + 1}, transfers);
    for (const Transfer& transfer : transfers) {
      for_each_attempt(states, schedule_.phase_of(round), transfer, path,
                       [&](const Attempt& attempt) {
                         const Bytes size{attempt.part.elements * element};
                         const auto add = [&](LinkBytes& bytes, std::span<const Port> ports) {
                           follow(topology_, transfer.from, ports, [&](ChipId at, Port port) {
                             bytes.counts[Link::of(at, port).index()] += size.count;
                           });
                         };
                         add(price.bytes, attempt.crossed());

                         if (attempt.state + 1 < states.size()) return;
                         add(last, attempt.part.path);
                         price.sent += size;
                         hops = std::max(hops, attempt.part.path.size());
                       });
    }
  }
  price.time = latency(hops) + draining(Symmetry::none(topology_), last.counts);
  return price;
}

}  // namespace podemu
