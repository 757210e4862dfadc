#include "ici/transport/placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/errors.h"

namespace podemu {
namespace {

using Chips = std::span<ChipId>;

constexpr Coord kById{2, 1, 0};  // The order of axes in which chips are numbered.

// Halves the hosts again and again, and the chips with them, each time across the best axis.
class Bisection {
 public:
  Bisection(const Topology& topology, const LinkBytes& traffic)
      : topology_(topology), traffic_(traffic), sides_(topology.chips()) {}

  // Orders the chips so that each host's share is a run.
  void arrange(Chips chips, std::span<const int> shares) {
    if (shares.size() == 1) return sort_along(chips, kById);
    const auto first_hosts = shares.first(shares.size() / 2);
    const int count = std::reduce(first_hosts.begin(), first_hosts.end());
    std::optional<std::pair<Cost, Coord>> best;
    Coord axes = kById;
    do {
      sort_along(chips, axes);
      const Cost cost = cost_of_cut(chips, count);
      if (!best || cost < best->first) best = {cost, axes};
    } while (std::ranges::prev_permutation(axes).found);
    sort_along(chips, best->second);
    arrange(chips.first(count), first_hosts);
    arrange(chips.subspan(count), shares.subspan(first_hosts.size()));
  }

 private:
  using Cost = std::pair<Int128, int>;  // Bytes, then links.

  void sort_along(Chips chips, const Coord& axes) const {
    std::ranges::sort(chips, {}, [&](ChipId chip) {
      const Coord& at = topology_.coord(chip);
      return Coord{at[axes[0]], at[axes[1]], at[axes[2]]};
    });
  }

  Cost cost_of_cut(Chips chips, int count) {
    for (int i = 0; i < std::ssize(chips); ++i) sides_[chips[i].value] = i < count ? -1 : 1;
    Cost cost;
    for (const ChipId chip : chips) {
      for (Port port = 0; port < kLinksPerChip; ++port) {
        const ChipId peer = topology_.peer(chip, port);
        if (peer.value < 0 || sides_[peer.value] != -sides_[chip.value]) continue;
        if (!traffic_.counts.empty()) cost.first += traffic_.counts[Link::of(chip, port).index()];
        ++cost.second;
      }
    }
    for (const ChipId chip : chips) sides_[chip.value] = 0;
    return cost;
  }

  const Topology& topology_;
  const LinkBytes& traffic_;
  std::vector<int> sides_;  // By chip. Zero for those that are not being cut.
};

}  // namespace

Placement::Placement(const Topology& topology, const std::vector<int>& hosts,
                     const LinkBytes& traffic)
    : chips_(hosts.size()), processes_(topology.chips()), seats_(topology.chips()) {
  const int64_t working = std::ssize(hosts) - std::ranges::count(hosts, kNoChips);
  check(working >= 1 && working <= topology.chips(), "every process at work has a chip");
  const auto chips_before = [&](int64_t worker) {
    return (worker * topology.chips() + working - 1) / working;
  };
  std::map<int, std::vector<int>> by_host;
  for (int process = 0; process < std::ssize(hosts); ++process) {
    if (hosts[process] != kNoChips) by_host[hosts[process]].push_back(process);
  }
  std::vector<int> shares;
  std::vector<int> workers;
  for (const auto& [host, processes] : by_host) {
    const int64_t first = chips_before(std::ssize(workers));
    workers.insert(workers.end(), processes.begin(), processes.end());
    shares.push_back(static_cast<int>(chips_before(std::ssize(workers)) - first));
  }
  std::vector<ChipId> chips(topology.chips());
  for (int chip = 0; chip < topology.chips(); ++chip) chips[chip] = {chip};
  Bisection(topology, traffic).arrange(chips, shares);
  for (int worker = 0; worker < working; ++worker) {
    std::vector<ChipId>& own = chips_[workers[worker]];
    own.assign(chips.begin() + chips_before(worker), chips.begin() + chips_before(worker + 1));
    for (int seat = 0; seat < std::ssize(own); ++seat) {
      processes_[own[seat].value] = workers[worker];
      seats_[own[seat].value] = seat;
    }
  }
}

}  // namespace podemu
