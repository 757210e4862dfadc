#pragma once

#include "ici/collectives/schedule.h"

// Collectives whose data goes straight to where it is wanted, by whatever route the fabric gives.

namespace podemu {

// Each chip sends block j of its input to the chip of rank j, a few chips a round, starting with
// the rank after its own.
class AllToAllSchedule final : public Schedule {
 public:
  AllToAllSchedule(const Topology& topology, const Collective& collective, Groups groups);

  void incoming(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<Run> own_part(ChipId chip) const override;

 private:
  void transfers_of(ChipId chip, int round, bool sending, std::vector<Transfer>& transfers) const;

  Groups groups_;
  std::vector<int> group_of_;
  std::vector<int> rank_of_;
  int64_t block_;  // Elements.
};

class PermuteSchedule final : public Schedule {
 public:
  PermuteSchedule(const Topology& topology, const Collective& collective, const Groups& pairs);

  void incoming(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<Run> own_part(ChipId chip) const override;
  bool is_left_out(ChipId chip) const override { return !source_of_[chip.value]; }

 private:
  std::vector<std::optional<ChipId>> source_of_;
  std::vector<std::optional<ChipId>> target_of_;
};

}  // namespace podemu
