#include "ici/collectives/direct_schedules.h"

#include <algorithm>

#include "base/units.h"

namespace podemu {
namespace {

// A round is what a fault can lose, and what a sender stages at once between hosts.
constexpr int kPeersInRound = 8;

Phase direct_phase(int rounds) { return {0, rounds, Side::Input, Side::Output, false, false}; }

}  // namespace

AllToAllSchedule::AllToAllSchedule(const Topology& topology, const Collective& collective,
                                   Groups groups)
    : Schedule(collective),
      groups_(std::move(groups)),
      group_of_(topology.chips()),
      rank_of_(topology.chips()),
      block_(collective.elements / std::ssize(groups_.front())) {
  for (int group = 0; group < std::ssize(groups_); ++group) {
    for (int rank = 0; rank < std::ssize(groups_[group]); ++rank) {
      group_of_[groups_[group][rank].value] = group;
      rank_of_[groups_[group][rank].value] = rank;
    }
  }
  const int64_t peers = std::ssize(groups_.front()) - 1;
  if (peers > 0) phases_ = {direct_phase(static_cast<int>(ceil_div(peers, kPeersInRound)))};
}

void AllToAllSchedule::transfers_of(ChipId chip, int round, bool sending,
                                    std::vector<Transfer>& transfers) const {
  transfers.clear();
  const std::vector<ChipId>& group = groups_[group_of_[chip.value]];
  const int size = static_cast<int>(group.size());
  const int first = 1 + round * kPeersInRound;
  for (int offset = first; offset < std::min(size, first + kPeersInRound); ++offset) {
    const ChipId peer = group[(rank_of_[chip.value] + (sending ? offset : size - offset)) % size];
    transfers.push_back({sending ? chip : peer, sending ? peer : chip, 0, block_});
  }
}

void AllToAllSchedule::incoming(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(chip, round, false, transfers);
}

void AllToAllSchedule::outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(chip, round, true, transfers);
}

void AllToAllSchedule::runs(const Transfer& transfer, int /*round*/, std::vector<Run>& runs) const {
  runs = {{rank_of_[transfer.to.value] * block_, rank_of_[transfer.from.value] * block_, block_}};
}

void AllToAllSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  partners = groups_[group_of_[chip.value]];
  partners.erase(partners.begin() + rank_of_[chip.value]);
}

std::optional<Run> AllToAllSchedule::own_part(ChipId chip) const {
  const int64_t first = rank_of_[chip.value] * block_;
  return Run{first, first, block_};
}

PermuteSchedule::PermuteSchedule(const Topology& topology, const Collective& collective,
                                 const Groups& pairs)
    : Schedule(collective), source_of_(topology.chips()), target_of_(topology.chips()) {
  for (const std::vector<ChipId>& pair : pairs) {
    target_of_[pair[0].value] = pair[1];
    source_of_[pair[1].value] = pair[0];
  }
  phases_ = {direct_phase(1)};
}

void PermuteSchedule::incoming(ChipId chip, int /*round*/, std::vector<Transfer>& transfers) const {
  transfers.clear();
  const ChipId source = source_of_[chip.value].value_or(chip);
  if (source != chip) transfers.push_back({source, chip, 0, collective_.elements});
}

void PermuteSchedule::outgoing(ChipId chip, int /*round*/, std::vector<Transfer>& transfers) const {
  transfers.clear();
  const ChipId target = target_of_[chip.value].value_or(chip);
  if (target != chip) transfers.push_back({chip, target, 0, collective_.elements});
}

void PermuteSchedule::runs(const Transfer& transfer, int /*round*/, std::vector<Run>& runs) const {
  runs = {{0, 0, transfer.elements}};
}

void PermuteSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  partners = {source_of_[chip.value].value_or(chip), target_of_[chip.value].value_or(chip)};
  std::erase(partners, chip);
}

std::optional<Run> PermuteSchedule::own_part(ChipId chip) const {
  if (source_of_[chip.value] != chip) return std::nullopt;
  return Run{0, 0, collective_.elements};
}

}  // namespace podemu
