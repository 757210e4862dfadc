#pragma once

#include "ici/collectives/schedule.h"

namespace podemu {

// A round is what a fault can lose, and what a sender stages at once between hosts.
inline constexpr int kPeersInRound = 8;

// Each chip sends block j of its input straight to the chip of rank j, a few chips a round.
//
// Where the groups are shifts of each other that look the same from each of their chips, as whole
// axes do, all chips take their peers in the same order of offsets. Then every round is symmetric.
// Elsewhere a chip starts with the rank after its own.
class AllToAllSchedule final : public Schedule {
 public:
  AllToAllSchedule(const Topology& topology, const Collective& collective, const Groups& groups);

  void incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<OwnPart> own_part(ChipId chip) const override;
  bool repeats_under(const Topology& topology, ChipId shift) const override;

 private:
  void find_offsets();
  // The chip's peer number `turn`, from 1.
  ChipId peer(ChipId chip, int turn, bool sending) const;
  void transfers_of(ChipId chip, Rounds rounds, bool sending,
                    std::vector<Transfer>& transfers) const;

  Topology topology_;
  std::vector<int> group_of_;
  std::vector<int> rank_of_;
  std::vector<ChipId> offsets_;  // By turn. Empty if peers go by rank.
  int64_t block_;                // Elements.
};

}  // namespace podemu
