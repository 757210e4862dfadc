#pragma once

#include "ici/collectives/group_grids.h"
#include "ici/collectives/schedule.h"

namespace podemu {

// The low-latency all-reduce, with one round for each line of the grid. Every chip sends its whole
// colour to all chips on its line, and each of them adds the same terms in the same order. A round
// reads what others may still be reading, so it writes to a part of the work buffer of its own.
class OneShotSchedule final : public Schedule {
 public:
  OneShotSchedule(const Topology& topology, const Collective& collective, const Groups& groups);

  void incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<OwnPart> own_part(ChipId chip) const override;
  int64_t work_elements() const override { return rounds() * collective_.elements; }
  bool repeats_under(const Topology& topology, ChipId shift) const override {
    return grids_.repeats_under(topology, shift);
  }

 private:
  int64_t colour_start(ChipId chip, int colour) const;
  void transfers_of(ChipId chip, int round, bool sending, std::vector<Transfer>& transfers) const;

  GroupGrids grids_;
};

}  // namespace podemu
