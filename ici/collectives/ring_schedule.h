#pragma once

#include "ici/collectives/ring_grid.h"
#include "ici/collectives/schedule.h"

namespace podemu {

// Reduce-scatter, all-gather, and all-reduce as one after the other, on rings axis by axis.
//
// A reduce-scatter on a ring of n chips cuts the data into n pieces. In each of n - 1 rounds every
// chip takes one piece from its neighbour and adds its own, so each piece ends up whole on one
// chip. That chip then does the same with its piece along the next axis. An all-gather retraces
// those steps, copying.
//
// To keep every link busy, the data is first cut into a colour for each axis, and colour c starts
// on axis c. Half of each piece goes each way round its ring.
class RingSchedule final : public Schedule {
 public:
  RingSchedule(const Topology& topology, const Collective& collective, const Groups& groups);

  void incoming(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<Run> own_part(ChipId chip) const override;

 private:
  struct Range {
    int64_t first = 0;
    int64_t length = 0;

    // The part from share `from` to share `to`, out of `shares` equal ones.
    Range part(int64_t from, int64_t to, int64_t shares) const;
  };

  // What a colour does in a round.
  struct Move {
    int depth;  // How many axes its data has been cut along already.
    int axis;
    int lag;  // The piece received belongs to the chip this many places back along the ring.
  };

  // What a transfer carries: `range` of each of `blocks` blocks. An all-reduce has no owners to
  // respect, so it treats its buffer as one block and cuts the range instead.
  struct Piece {
    Range range;
    int64_t blocks = 1;
    Coord owner{};  // Along the axes cut so far.
  };

  int axis_at(int colour, int depth) const { return (colour + depth) % colours(); }
  int colours() const { return static_cast<int>(grid_.axes().size()); }
  const Move& move_of(int stream, int round) const {
    return moves_[round * colours() + stream / 2];
  }
  Piece piece_for(ChipId receiver, int stream, int round) const;
  void transfers_of(ChipId chip, int round, bool sending, std::vector<Transfer>& transfers) const;

  RingGrid grid_;
  int64_t block_;  // Elements.
  std::vector<Range> colour_ranges_;
  std::vector<Move> moves_;  // By round, then colour.
};

}  // namespace podemu
