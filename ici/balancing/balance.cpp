#include "ici/balancing/balance.h"

#include <algorithm>
#include <numeric>

#include "ici/balancing/flow_program.h"
#include "ici/timing/bounds.h"
#include "ici/timing/link_model.h"

namespace podemu {
namespace {

constexpr double kMostDemands = 300'000;
constexpr double kWorthwhile = 0.001;  // Of the collective's time.

class PhaseBalancer {
 public:
  // `capacities` are by class of links.
  PhaseBalancer(const Schedule& schedule, const Routes& routes, const Spread& spread,
                const std::vector<double>& capacities, int phase)
      : schedule_(schedule),
        routes_(routes),
        spread_(spread),
        symmetry_(spread.symmetry),
        capacities_(capacities),
        phase_(phase),
        loads_(capacities.size()),
        sent_(symmetry_.classes()),
        received_(symmetry_.classes()) {
    Distances distances(routes.topology());
    for_each_transfer([&](const Transfer& transfer, double size, const Path& path) {
      follow(routes.topology(), transfer.from, path,
             [&](ChipId chip, Port port) { loads_[symmetry_.link_class(chip, port)] += size; });
      sent_[symmetry_.class_of(transfer.from)] += size;
      received_[symmetry_.class_of(transfer.to)] += size;
      least_volume_ += size * distances.between(transfer.to, transfer.from);
      most_hops_ = std::max(most_hops_, static_cast<int>(path.size()));
      steps_ = std::max(steps_, transfer.steps);
      ++transfers_;
      hops_ += static_cast<double>(path.size());
    });
    for (size_t link = 0; link < loads_.size(); ++link)
      seconds_.push_back(loads_[link] > 0 ? loads_[link] / capacities[link] : 0);
  }

  // An all-gather retraces a reduce-scatter, so phases often come in pairs.
  bool is_like(const PhaseBalancer& other) const {
    return loads_ == other.loads_ && hops_ == other.hops_;
  }

  // `whole` is the collective's time, in seconds as the bound is.
  Spread::Branches branches(const LinkSpeed& speed, double known_bound, double whole) const {
    const double slowest = std::ranges::max(seconds_);
    const double least = std::max(known_bound, least_seconds());
    const double hop = steps_ * to_seconds(speed.further_hop);
    if (slowest - least <= kWorthwhile * whole) return {};

    // The program counts in units of the slowest link's time, and of what a whole link moves in it.
    const double unit = slowest * static_cast<double>(speed.payload.count);
    std::vector<double> slowness = capacities_;
    for (double& link : slowness) link = link > 0 ? unit / slowest / link : 0;
    std::vector<double> loads = loads_;
    for (double& load : loads) load /= unit;
    FlowProgram program(routes_, symmetry_, slowness, loads, demands(unit), slowest / whole);

    Spread::Branches best;
    double best_seconds = slowest;
    for (const int slack : {0, 2, 6}) {
      if (slack > 0 && least + hop * std::max(1, slack / 2) >= best_seconds) break;
      program.improve(most_hops_ + slack, std::max(2, slack), least / slowest);
      const double seconds =
          program.time() * slowest + hop * std::max(0, program.longest_branch() - most_hops_);
      if (seconds >= best_seconds - kWorthwhile * whole / 10) continue;
      best = program.branches(spread_);
      best_seconds = seconds;
    }
    return best;
  }

 private:
  void for_each_transfer(auto visit) const {
    const int64_t element = width(schedule_.collective().type);
    std::vector<Transfer> transfers;
    Path path;
    for (const ChipId chip : symmetry_.representatives()) {
      schedule_.incoming(chip, schedule_.phases()[phase_].rounds, transfers);
      for (const Transfer& transfer : transfers) {
        routes_.find(transfer.from, transfer.to, path);
        if (!path.empty()) visit(transfer, static_cast<double>(transfer.elements * element), path);
      }
    }
  }

  // No paths make these transfers quicker than a chip's links, or all links together, allow.
  double least_seconds() const {
    if (least_volume_ == 0) return 0;
    double least = least_volume_ / std::reduce(capacities_.begin(), capacities_.end());
    auto links = capacities_.begin();
    for (int chip = 0; chip < symmetry_.classes(); ++chip, links += kLinksPerChip) {
      least = std::max(least, std::max(sent_[chip], received_[chip]) /
                                  std::reduce(links, links + kLinksPerChip));
    }
    return least;
  }

  // Of too many, only those that cross the slowest links may move.
  std::vector<Demand> demands(double unit) const {
    double threshold = 0;
    if (transfers_ > kMostDemands) {
      std::vector<double> seconds = seconds_;
      const auto hottest =
          seconds.begin() +
          static_cast<int64_t>(kMostDemands / hops_ * static_cast<double>(seconds.size()));
      std::ranges::nth_element(seconds, hottest, std::greater{});
      threshold = *hottest;
    }
    std::vector<Demand> demands;
    std::unordered_map<int32_t, size_t> places;
    for_each_transfer([&](const Transfer& transfer, double size, const Path& path) {
      bool is_hot = false;
      follow(routes_.topology(), transfer.from, path, [&](ChipId chip, Port port) {
        is_hot = is_hot || seconds_[symmetry_.link_class(chip, port)] > threshold;
      });
      if (!is_hot || size == 0) return;
      const int32_t key = spread_.key(routes_.topology(), transfer.from, transfer.to);
      const size_t place = places.try_emplace(key, demands.size()).first->second;
      if (place == demands.size()) demands.push_back({transfer.from, transfer.to});
      demands[place].size += size / unit;
    });
    return demands;
  }

  const Schedule& schedule_;
  const Routes& routes_;
  const Spread& spread_;
  const Symmetry& symmetry_;
  const std::vector<double>& capacities_;
  int phase_;
  std::vector<double> loads_;  // By class of links, on the table's paths.
  std::vector<double> seconds_;
  std::vector<double> sent_;  // By class of chips.
  std::vector<double> received_;
  double least_volume_ = 0;  // Bytes times hops.
  double transfers_ = 0;
  double hops_ = 0;
  int most_hops_ = 0;
  int steps_ = 0;
};

bool impairments_repeat(const LinkHealth& health, const Topology& topology, ChipId shift) {
  return std::ranges::all_of(health.impaired, [&](const auto& impaired) {
    const Link link = impaired.first;
    const auto image =
        health.impaired.find(Link::of(topology.shifted(link.chip, shift), link.port()));
    return image != health.impaired.end() && image->second == impaired.second;
  });
}

}  // namespace

std::optional<Spread> balance(const Schedule& schedule, const Routes& routes,
                              const LinkHealth& health, const LinkSpeed& speed) {
  const Topology& topology = routes.topology();
  Spread spread{common_symmetry(schedule, routes).narrowed(topology, [&](ChipId shift) {
    return impairments_repeat(health, topology, shift);
  })};
  const std::vector<double> each_link = health.capacities(topology, speed);
  std::vector<double> capacities(spread.symmetry.link_classes());
  for (int link = 0; link < std::ssize(capacities); ++link)
    capacities[link] = each_link[spread.symmetry.representative_link(link).index()];

  const int phases = static_cast<int>(schedule.phases().size());
  const double bound =
      phases == 1 ? to_seconds(physical_bounds(schedule, topology, health, speed).tightest()) : 0;
  const Picoseconds on_table = LinkModel(speed, health, schedule, {&routes}).time();
  std::vector<PhaseBalancer> earlier;
  for (int phase = 0; phase < phases; ++phase) {
    PhaseBalancer balancer(schedule, routes, spread, capacities, phase);
    const auto twin = std::ranges::find_if(
        earlier, [&](const PhaseBalancer& other) { return balancer.is_like(other); });
    spread.phases.push_back(
        twin != earlier.end()
            ? spread.phases[twin - earlier.begin()]
            : balancer.branches(speed, bound, to_seconds(on_table + speed.collective_launch)));
    earlier.push_back(std::move(balancer));
  }
  const bool is_quicker =
      std::ranges::any_of(spread.phases, [](const auto& branches) { return !branches.empty(); }) &&
      LinkModel(speed, health, schedule, {&routes, &spread}).time() < on_table;
  return is_quicker ? std::optional(std::move(spread)) : std::nullopt;
}

}  // namespace podemu
