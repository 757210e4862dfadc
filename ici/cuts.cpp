#include "ici/cuts.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <span>

namespace podemu {
namespace {

Cut cut_after(const Topology& topology, std::span<const ChipId> first_half) {
  Cut cut{std::vector<uint8_t>(topology.chips())};
  for (const ChipId chip : first_half) cut.in_first[chip.value] = 1;
  for (const ChipId chip : first_half) {
    for (Port port = 0; port < kLinksPerChip; ++port) {
      const ChipId peer = topology.peer(chip, port);
      if (peer.value >= 0 && cut.in_first[peer.value] == 0)
        cut.links.push_back(Link::of(chip, port).index());
    }
  }
  return cut;
}

// Adds whichever chip has most cables into the half, and of those the one that was met first.
std::vector<ChipId> grown_half(const Topology& topology, ChipId seed) {
  struct Candidate {
    int missing_cables = kLinksPerChip;
    int met = 0;
    ChipId chip;

    auto operator<=>(const Candidate&) const = default;
  };
  std::vector<Candidate> candidates(topology.chips());
  std::vector<bool> taken(topology.chips());
  std::set<Candidate> rim{{0, 0, seed}};
  std::vector<ChipId> half;
  for (int met = 0; std::ssize(half) < topology.chips() / 2 && !rim.empty();) {
    const ChipId chip = half.emplace_back(rim.extract(rim.begin()).value().chip);
    taken[chip.value] = true;
    for (Port port = 0; port < kLinksPerChip; ++port) {
      const ChipId peer = topology.peer(chip, port);
      if (peer.value < 0 || taken[peer.value]) continue;
      Candidate& candidate = candidates[peer.value];
      if (candidate.met == 0) candidate = {kLinksPerChip, ++met, peer};
      rim.erase(candidate);
      --candidate.missing_cables;
      rim.insert(candidate);
    }
  }
  return half;
}

}  // namespace

double Cut::capacity(const std::vector<double>& capacities) const {
  return std::accumulate(links.begin(), links.end(), 0.0,
                         [&](double sum, int link) { return sum + capacities[link]; });
}

std::vector<Cut> halving_cuts(const Topology& topology) {
  constexpr int kMostPlanes = 32;
  constexpr int kSeeds = 16;
  const int chips = topology.chips();
  std::vector<Cut> cuts;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int length = topology.extent()[axis];
    if (length == 1) continue;
    std::vector<ChipId> order(chips);
    std::vector<int> filled(length);
    for (ChipId chip; chip.value < chips; ++chip.value) {
      const int plane = topology.coord(chip)[axis];
      order[plane * (chips / length) + filled[plane]++] = chip;
    }
    for (int plane = 0; plane < std::min((length + 1) / 2, kMostPlanes); ++plane)
      cuts.push_back(
          cut_after(topology, std::span(order).subspan(plane * chips / length, chips / 2)));
  }
  for (int seed = 0; topology.form() == Topology::Form::Irregular && seed < kSeeds; ++seed)
    cuts.push_back(cut_after(topology, grown_half(topology, {seed * chips / kSeeds})));
  return cuts;
}

}  // namespace podemu
