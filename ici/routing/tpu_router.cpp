#include "ici/routing/tpu_router.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ici/cuts.h"
#include "ici/distances.h"
#include "ici/routing/general_routes.h"
#include "ici/routing/path_choice.h"
#include "ici/routing/wild_first.h"
#include "ici/switches.h"

namespace podemu {
namespace {

// Up to this many pairs are chosen for at once: all that a pod has when only switches are down.
constexpr size_t kMostPairsAtOnce = size_t{1} << 18;

std::vector<ChipId> all_chips(const Topology& topology) {
  return Symmetry::none(topology).representatives();
}

// No routing of an all-to-all puts fewer pairs on its busiest link.
int64_t least_load(const Topology& topology, const DeadLinks& dead) {
  const std::vector<double> live = LinkHealth{dead}.capacities(topology, {.payload = {1}});
  const Symmetry symmetry = Symmetry::full(topology);
  double hops = 0;
  for (const ChipId from : symmetry.representatives()) {
    const std::vector<int16_t> distances = Reach(topology, {}, from).hops;
    hops += std::accumulate(distances.begin(), distances.end(), 0.0) * symmetry.class_size();
  }
  double load = hops / std::max(1.0, std::accumulate(live.begin(), live.end(), 0.0));
  const int half = topology.chips() / 2;
  for (const Cut& cut : halving_cuts(topology))
    load = std::max(load, half * (topology.chips() - half) / cut.capacity(live));
  return static_cast<int64_t>(std::ceil(load));
}

DeadLinks on_dead_switches(const Topology& topology, const DeadLinks& dead) {
  std::vector<Link> links;
  for (int number = 0; number < kAxes * kSwitchesPerAxis; ++number) {
    const std::vector<Link> through =
        links_through(topology, {number / kSwitchesPerAxis, number % kSwitchesPerAxis});
    if (std::ranges::includes(dead.links(), through))
      links.insert(links.end(), through.begin(), through.end());
  }
  return {topology, links};
}

class TpuRouter {
 public:
  TpuRouter(const Topology& topology, const DeadLinks& dead)
      : topology_(topology),
        routes_(topology, dead, dimension_order(topology, dead)),
        wild_first_(topology, routes_.order()) {}

  Routes solve() {
    if (topology_.form() == Topology::Form::Irregular) {
      route_irregular();
      return std::move(routes_);
    }
    route_in_dimension_order();
    const DeadLinks& dead = routes_.dead();
    if (topology_.is_twisted()) choose_paths({}, all_pairs());
    if (dead.links().empty()) return std::move(routes_);

    // One dead link leaves no symmetry, so on a large slice dead switches are dealt with first.
    if (pairs_under(symmetry_of(dead)) > kMostPairsAtOnce) {
      const DeadLinks periodic = on_dead_switches(topology_, dead);
      if (!periodic.links().empty()) route_round(periodic);
    }
    route_round(dead);
    return std::move(routes_);
  }

 private:
  void route_irregular() {
    routes_.add_layer(Symmetry::none(topology_));
    loads_.assign(topology_.link_slots(), 0);
    const std::vector<ChipId> chips = all_chips(topology_);
    for (const ChipId from : chips) enter_general_routes(routes_, from, chips, loads_);
    routes_.notes = {.general_pairs = std::ssize(chips) * (std::ssize(chips) - 1),
                     .busiest_load = std::ranges::max(loads_),
                     .least_load = least_load(topology_, routes_.dead())};
  }

  void route_in_dimension_order() {
    routes_.add_layer(Symmetry::full(topology_));
    for (const ChipPair pair : all_pairs()) enter(pair, wild_first_.plain_way(pair.from, pair.to));
    if (topology_.is_torus() && !topology_.is_twisted()) break_ties_by_parity();
    if (!topology_.is_twisted() && routes_.dead().links().empty()) return;
    loads_.assign(routes_.symmetry().link_classes(), 0);
    for (const ChipPair pair : all_pairs()) carry(pair, 1);
  }

  void break_ties_by_parity() {
    const Coord& extent = topology_.extent();
    routes_.add_layer(routes_.symmetry().narrowed(topology_, [&](ChipId shift) {
      for (int axis = 0; axis < kAxes; ++axis) {
        if (extent[axis] % 2 == 0 && topology_.coord(shift)[axis] % 2 != 0) return false;
      }
      return true;
    }));
    for (ChipId offset; offset.value < topology_.chips(); ++offset.value) {
      if (!wild_first_.is_tie(offset)) continue;
      const WildFirst::Way from_even = wild_first_.plain_way({0}, offset);
      for (const ChipId from : routes_.symmetry().representatives()) {
        const ChipId to = topology_.shifted(from, offset);
        const WildFirst::Way way = wild_first_.plain_way(from, to);
        if (way != from_even) enter({from, to}, way);
      }
    }
  }

  Symmetry symmetry_of(const DeadLinks& dead) const {
    return routes_.symmetry().narrowed(
        topology_, [&](ChipId shift) { return dead.repeats_under(topology_, shift); });
  }

  size_t pairs_under(const Symmetry& symmetry) const {
    return static_cast<size_t>(symmetry.classes()) * topology_.chips();
  }

  std::vector<ChipPair> all_pairs() const {
    std::vector<ChipPair> pairs;
    pairs.reserve(pairs_under(routes_.symmetry()));
    for (const ChipId from : routes_.symmetry().representatives()) {
      for (ChipId to; to.value < topology_.chips(); ++to.value) pairs.push_back({from, to});
    }
    return pairs;
  }

  // The pairs, one for each class of `finer`, whose paths cross a dead link. A path that meets a
  // link like a dead one is shifted onto it, so the unbroken pairs are never listed.
  std::vector<ChipPair> broken_pairs(const DeadLinks& dead, const Symmetry& finer) {
    const Symmetry& symmetry = routes_.symmetry();
    std::vector<std::vector<ChipId>> dead_at(symmetry.link_classes());
    for (const Link link : dead.links()) dead_at[symmetry.link_class(link)].push_back(link.chip);
    const size_t chips = topology_.chips();
    std::vector<bool> is_broken(pairs_under(finer));
    std::vector<ChipPair> broken;
    for (const ChipPair pair : all_pairs()) {
      const ChipId offset = topology_.offset(pair.from, pair.to);
      routes_.find(pair.from, pair.to, path_);
      follow(topology_, pair.from, path_, [&](ChipId chip, Port port) {
        for (const ChipId at : dead_at[symmetry.link_class(chip, port)]) {
          const int source =
              finer.class_of(topology_.shifted(at, topology_.offset(chip, pair.from)));
          if (is_broken[source * chips + offset.value]) continue;
          is_broken[source * chips + offset.value] = true;
          const ChipId from = finer.representatives()[source];
          broken.push_back({from, topology_.shifted(from, offset)});
        }
      });
    }
    return broken;
  }

  // Adds a layer. Where the problem is small enough, pairs that are not broken make room too.
  void route_round(const DeadLinks& dead) {
    const Symmetry finer = symmetry_of(dead);
    const bool opens_all = pairs_under(finer) <= kMostPairsAtOnce;
    std::vector<ChipPair> pairs = opens_all ? std::vector<ChipPair>() : broken_pairs(dead, finer);
    std::vector<int64_t> finer_loads(finer.link_classes());
    for (int link = 0; link < finer.link_classes(); ++link)
      finer_loads[link] = loads_[routes_.symmetry().link_class(finer.representative_link(link))];
    loads_ = std::move(finer_loads);
    routes_.add_layer(finer);
    choose_paths(dead, opens_all ? all_pairs() : pairs);
  }

  void choose_paths(const DeadLinks& dead, const std::vector<ChipPair>& pairs) {
    routes_.notes.least_load = least_load(topology_, dead);
    for (size_t first = 0; first < pairs.size(); first += kMostPairsAtOnce)
      choose_batch(
          dead, std::span(pairs).subspan(first, std::min(kMostPairsAtOnce, pairs.size() - first)));
    routes_.notes.busiest_load = std::ranges::max(loads_);
  }

  void choose_batch(const DeadLinks& dead, std::span<const ChipPair> pairs) {
    PathChoice choice(loads_);
    std::vector<std::pair<ChipPair, size_t>> open;  // With the place of its first option.
    std::vector<WildFirst::Way> options;
    std::vector<WildFirst::Way> ways;
    std::vector<std::vector<ChipId>> stranded(topology_.chips());
    for (const ChipPair pair : pairs) {
      carry(pair, -1);
      if (dead.links().empty()) {
        wild_first_.tied_ways(pair.from, pair.to, ways);
      } else {
        wild_first_.live_ways(pair.from, pair.to, dead, ways);
      }
      if (ways.empty()) {
        stranded[pair.from.value].push_back(pair.to);
      } else if (ways.size() == 1) {
        enter(pair, ways[0]);
        carry(pair, 1);
      } else {
        open.emplace_back(pair, options.size());
        offer(pair, ways, choice);
        options.insert(options.end(), ways.begin(), ways.end());
      }
    }
    for (ChipId from; from.value < topology_.chips(); ++from.value) {
      const std::vector<ChipId>& targets = stranded[from.value];
      if (!targets.empty()) enter_general_routes(routes_, from, targets, loads_);
      routes_.notes.general_pairs += std::ssize(targets) * routes_.symmetry().class_size();
    }
    choice.solve(routes_.notes.least_load);
    for (size_t i = 0; i < open.size(); ++i)
      enter(open[i].first, options[open[i].second + choice.chosen(i)]);
  }

  // Puts first the way that the pair has now, if that is still open to it.
  void offer(ChipPair pair, std::vector<WildFirst::Way>& ways, PathChoice& choice) {
    routes_.find(pair.from, pair.to, current_);
    for (WildFirst::Way& way : ways) {
      wild_first_.spell(way, path_);
      if (path_ != current_) continue;
      std::swap(way, ways.front());
      break;
    }
    choice.add_pair();
    for (const WildFirst::Way& way : ways) {
      wild_first_.spell(way, path_);
      links_.resize(path_.size());
      uint16_t* next = links_.data();
      follow(topology_, pair.from, path_,
             [&](ChipId chip, Port port) { *next++ = routes_.symmetry().link_class(chip, port); });
      choice.add_option(links_);
    }
  }

  void enter(ChipPair pair, const WildFirst::Way& way) {
    wild_first_.spell(way, path_);
    routes_.enter(pair.from, pair.to, routes_.paths().add(path_));
  }

  void carry(ChipPair pair, int64_t change) {
    routes_.find(pair.from, pair.to, path_);
    follow(topology_, pair.from, path_, [&](ChipId chip, Port port) {
      loads_[routes_.symmetry().link_class(chip, port)] += change;
    });
  }

  const Topology& topology_;
  Routes routes_;
  WildFirst wild_first_;
  std::vector<int64_t> loads_;  // Pairs on each link, by its class in the top layer.
  Path path_;
  Path current_;
  std::vector<uint16_t> links_;
};

}  // namespace

Routes solve_tpu_routes(const Topology& topology, const DeadLinks& dead) {
  return TpuRouter(topology, dead).solve();
}

}  // namespace podemu
