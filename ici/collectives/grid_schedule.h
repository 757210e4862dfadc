#pragma once

#include "ici/collectives/group_grids.h"
#include "ici/collectives/schedule.h"

namespace podemu {

// Reduce-scatter, all-gather, and all-reduce as one after the other, a line of the grid at a time.
//
// A reduce-scatter on a line of n chips cuts the data into n pieces and sums each on one chip. That
// chip then does the same with its piece along the next line. An all-gather retraces those steps.
//
// On a ring the pieces go from neighbour to neighbour in n - 1 rounds, and a colour is two streams,
// one each way round. The direct algorithm sends each piece straight to its chip in one round,
// which saves latency and costs bandwidth.
class GridSchedule final : public Schedule {
 public:
  GridSchedule(const Topology& topology, const Collective& collective, const Groups& groups);

  void incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<OwnPart> own_part(ChipId chip) const override;
  std::optional<int64_t> output_end(ChipId chip) const override;
  bool repeats_under(const Topology& topology, ChipId shift) const override;

 private:
  using Seat = GroupGrids::Seat;

  struct Stage {
    int depth;
    bool combines;
  };

  struct Range {
    int64_t first = 0;
    int64_t length = 0;
  };

  // One stream of one chip in one phase.
  struct Lane {
    ChipId chip;
    int stream;
    Stage stage;
    Seat seat;
  };

  void for_each_lane(ChipId chip, int phase, auto visit) const;
  Transfer on_ring(const Lane& receiver, int first_step, int end_step) const;
  Transfer straight(const Lane& lane, int from, int to, int64_t even_size) const;

  Range stream_part(ChipId chip, int stream, int64_t elements) const;
  Range block(ChipId owner) const;
  int64_t piece_size(const Lane& lane, int position) const;

  GroupGrids grids_;
  bool is_ring_;
  int directions_;
  std::vector<Stage> stages_;          // By phase.
  std::vector<int64_t> block_starts_;  // By rank, where blocks are uneven.
};

}  // namespace podemu
