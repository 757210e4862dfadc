#include "ici/collectives/all_to_all_schedule.h"

#include <algorithm>

#include "base/units.h"
#include "ici/symmetry.h"

namespace podemu {

AllToAllSchedule::AllToAllSchedule(const Topology& topology, const Collective& collective,
                                   const Groups& groups)
    : Schedule(collective, groups),
      topology_(topology),
      group_of_(topology.chips()),
      rank_of_(topology.chips()),
      block_(collective.elements / std::ssize(groups.front())) {
  for (int group = 0; group < std::ssize(groups); ++group) {
    for (int rank = 0; rank < std::ssize(groups[group]); ++rank) {
      group_of_[groups[group][rank].value] = group;
      rank_of_[groups[group][rank].value] = rank;
    }
  }
  find_offsets();
  const int64_t peers = std::ssize(groups.front()) - 1;
  if (peers > 0)
    add_phase(static_cast<int>(ceil_div(peers, kPeersInRound)), Side::Input, Side::Output, false);
}

void AllToAllSchedule::find_offsets() {
  const Symmetry within_groups = Symmetry::full(topology_).narrowed(topology_, [&](ChipId shift) {
    for (ChipId chip; chip.value < topology_.chips(); ++chip.value) {
      if (group_of_[topology_.shifted(chip, shift).value] != group_of_[chip.value]) return false;
    }
    return true;
  });
  if (within_groups.classes() != std::ssize(groups_)) return;
  offsets_ = groups_[group_of_[0]];
  std::ranges::sort(offsets_);
}

ChipId AllToAllSchedule::peer(ChipId chip, int turn, bool sending) const {
  if (!offsets_.empty())
    return sending ? topology_.shifted(chip, offsets_[turn])
                   : topology_.offset(offsets_[turn], chip);
  const std::vector<ChipId>& group = groups_[group_of_[chip.value]];
  const int size = static_cast<int>(group.size());
  return group[(rank_of_[chip.value] + (sending ? turn : size - turn)) % size];
}

void AllToAllSchedule::transfers_of(ChipId chip, Rounds rounds, bool sending,
                                    std::vector<Transfer>& transfers) const {
  transfers.clear();
  const int end =
      std::min(static_cast<int>(groups_.front().size()), 1 + rounds.end * kPeersInRound);
  for (int turn = 1 + rounds.first * kPeersInRound; turn < end; ++turn) {
    const ChipId other = peer(chip, turn, sending);
    transfers.push_back({sending ? chip : other, sending ? other : chip, 0, block_});
  }
}

void AllToAllSchedule::incoming(ChipId chip, Rounds rounds,
                                std::vector<Transfer>& transfers) const {
  transfers_of(chip, rounds, false, transfers);
}

void AllToAllSchedule::outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(chip, {round, round + 1}, true, transfers);
}

void AllToAllSchedule::runs(const Transfer& transfer, int /*round*/, std::vector<Run>& runs) const {
  runs = {{rank_of_[transfer.to.value] * block_, rank_of_[transfer.from.value] * block_, block_}};
}

void AllToAllSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  partners = groups_[group_of_[chip.value]];
  partners.erase(partners.begin() + rank_of_[chip.value]);
}

std::optional<OwnPart> AllToAllSchedule::own_part(ChipId chip) const {
  const int64_t first = rank_of_[chip.value] * block_;
  return OwnPart{Side::Input, {first, first, block_}};
}

bool AllToAllSchedule::repeats_under(const Topology& topology, ChipId shift) const {
  for (ChipId chip; offsets_.empty() && chip.value < topology.chips(); ++chip.value) {
    if (peer(topology.shifted(chip, shift), 1, true) !=
        topology.shifted(peer(chip, 1, true), shift))
      return false;
  }
  return true;
}

}  // namespace podemu
