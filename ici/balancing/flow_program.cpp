#include "ici/balancing/flow_program.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace podemu {
namespace {

constexpr int kMostRounds = 30;
constexpr int kMostStalls = 3;
constexpr int kMostNewDetours = 1'500;
constexpr int kMostDetours = 12'000;
constexpr int64_t kMostSearches = 100'000;
constexpr int kMostPivots = 5'000;
// A solve must shorten the collective by a share of at least its work over this.
constexpr double kWorkForAll = 1e8;
constexpr double kFreeWork = 2e5;
constexpr double kGain = 0.002;  // The least that counts.
constexpr double kTight = 0.98;  // Of the slowest link's time.
// Small enough never to outweigh time, so that traffic stays put unless moving it helps.
constexpr double kCostOfAHop = 1e-5;
constexpr double kNothing = 1e-6;  // Of a demand.

}  // namespace

FlowProgram::FlowProgram(const Routes& routes, const Symmetry& symmetry,
                         std::vector<double> slowness, std::vector<double> loads,
                         const std::vector<Demand>& demands, double weight)
    : routes_(routes),
      symmetry_(symmetry),
      search_(routes, symmetry),
      slowness_(std::move(slowness)),
      table_loads_(std::move(loads)),
      loads_(table_loads_),
      time_column_(program_.add_column(1, LinearProgram::kUnbounded)),
      rows_(loads_.size(), -1),
      weight_(weight) {
  Path path;
  for (const Demand& demand : demands) {
    routes.find(demand.from, demand.to, path);
    flows_.push_back({demand, links_of(demand.from, path)});
  }
}

std::vector<int> FlowProgram::links_of(ChipId from, const Path& path) const {
  std::vector<int> links;
  links.reserve(path.size());
  follow(routes_.topology(), from, path,
         [&](ChipId chip, Port port) { links.push_back(symmetry_.link_class(chip, port)); });
  return links;
}

// The duals alone would point at one bottleneck at a time, of many that are equally tight. So a
// link also costs a high power of its time.
std::vector<double> FlowProgram::prices() const {
  std::vector<double> prices(loads_.size());
  for (int link = 0; link < std::ssize(prices); ++link) {
    double crowding = time_of(link) / time_;
    for (int squarings = 0; squarings < 5; ++squarings) crowding *= crowding;
    const bool has_dual = rows_[link] >= 0 && rows_[link] < std::ssize(duals_);
    const double dual = has_dual ? std::max(0.0, -duals_[rows_[link]]) : 0;
    prices[link] = (dual + 0.01 * (crowding + 1e-3)) * slowness_[link];
  }
  return prices;
}

bool FlowProgram::add_detours(int most_hops, int detour) {
  const std::vector<double> price = prices();
  const int before = detours_;
  const int limit = std::min(kMostDetours, before + kMostNewDetours);
  for (size_t tried = 0; tried < flows_.size() && detours_ < limit && searches_ < kMostSearches;
       ++tried) {
    constexpr size_t kStride = 1'000'003;  // A prime, to spread a round's detours over the slice.
    Flow& flow = flows_[next_flow_++ * kStride % flows_.size()];
    double dearest = 0;  // Of its paths that are in use and cross a tight link.
    const auto consider = [&](const std::vector<int>& links, double amount) {
      if (amount <= kNothing * flow.demand.size ||
          std::ranges::none_of(links, [&](int link) { return time_of(link) >= kTight * time_; }))
        return;
      dearest = std::max(dearest,
                         std::accumulate(links.begin(), links.end(), 0.0,
                                         [&](double sum, int link) { return sum + price[link]; }));
    };
    double left = flow.demand.size;
    for (const Detour& known : flow.detours) {
      consider(known.links, known.moved);
      left -= known.moved;
    }
    consider(flow.links, left);
    if (dearest == 0) continue;

    ++searches_;
    const Demand& demand = flow.demand;
    const int own_limit = std::max(static_cast<int>(flow.links.size()),
                                   search_.fewest_hops(demand.to, demand.from) + detour);
    std::optional<Path> path = search_.cheapest(
        demand.from, demand.to, std::min(most_hops, own_limit), price, 0.98 * dearest);
    if (path) add_detour(flow, std::move(*path));
  }
  return detours_ > before;
}

void FlowProgram::add_detour(Flow& flow, Path path) {
  std::vector<int> links = links_of(flow.demand.from, path);
  if (links == flow.links || std::ranges::count(flow.detours, links, &Detour::links) > 0) return;
  if (flow.row < 0) flow.row = program_.add_row(0, flow.demand.size);
  std::map<int, int> changes;
  for (const int link : links) ++changes[link];
  for (const int link : flow.links) --changes[link];
  std::vector<LinearProgram::Entry> entries{{flow.row, 1}};
  for (const auto& [link, change] : changes) {
    if (change == 0) continue;
    if (rows_[link] < 0) {
      rows_[link] = program_.add_row(-LinearProgram::kUnbounded,
                                     -table_loads_[link] * slowness_[link], {{{time_column_, -1}}});
    }
    entries.push_back({rows_[link], change * slowness_[link]});
  }
  const int column = program_.add_column(kCostOfAHop * static_cast<double>(links.size()),
                                         LinearProgram::kUnbounded, entries);
  flow.detours.push_back({std::move(path), std::move(links), column});
  ++detours_;
}

// Gives the work that it took, or nothing if that was too much.
std::optional<double> FlowProgram::solve() {
  double untouched = 0;
  for (int link = 0; link < std::ssize(rows_); ++link) {
    if (rows_[link] < 0) untouched = std::max(untouched, time_of(link));
  }
  program_.set_least(time_column_, untouched);
  std::optional<LinearProgram::Solution> solution = program_.solve(kMostPivots);
  if (!solution) return std::nullopt;
  time_ = solution->values[time_column_];
  duals_ = std::move(solution->duals);
  loads_ = table_loads_;
  for (Flow& flow : flows_) {
    for (Detour& detour : flow.detours) {
      detour.moved = solution->values[detour.column];
      for (const int link : detour.links) loads_[link] += detour.moved;
      for (const int link : flow.links) loads_[link] -= detour.moved;
    }
  }
  return solution->work;
}

void FlowProgram::improve(int most_hops, int detour, double least_time) {
  for (int round = 0, stalls = 0; round < kMostRounds && stalls < kMostStalls; ++round) {
    if (has_given_up_ || time_ <= least_time * (1 + kGain) || !add_detours(most_hops, detour))
      return;
    const double before = time_;
    const std::optional<double> work = solve();
    has_given_up_ = !work || *work > kFreeWork + (before - time_) * weight_ * kWorkForAll;
    stalls = time_ < before * (1 - kGain) ? 0 : stalls + 1;
  }
}

int FlowProgram::longest_branch() const {
  size_t hops = 0;
  for (const Flow& flow : flows_) {
    for (const Detour& detour : flow.detours) {
      if (detour.moved > kNothing * flow.demand.size) hops = std::max(hops, detour.path.size());
    }
  }
  return static_cast<int>(hops);
}

Spread::Branches FlowProgram::branches(const Spread& spread) const {
  Spread::Branches branches;
  for (const Flow& flow : flows_) {
    double left = flow.demand.size;
    for (const Detour& detour : flow.detours) {
      if (detour.moved <= kNothing * flow.demand.size) continue;
      const double share = detour.moved < left ? detour.moved / left : 1;
      left -= detour.moved;
      branches[spread.key(routes_.topology(), flow.demand.from, flow.demand.to)].push_back(
          {detour.path, static_cast<int32_t>(std::lround(std::ldexp(share, Branch::kShareBits)))});
    }
  }
  return branches;
}

}  // namespace podemu
