#include "ici/collectives/ring_schedule.h"

namespace podemu {
namespace {

// Streams are numbered colour * 2, plus 1 for the one that goes backwards.
int direction_of(int stream) { return stream % 2 == 0 ? 1 : -1; }

}  // namespace

RingSchedule::Range RingSchedule::Range::part(int64_t from, int64_t to, int64_t shares) const {
  const int64_t start = length * from / shares;
  return {first + start, length * to / shares - start};
}

RingSchedule::RingSchedule(const Topology& topology, const Collective& collective,
                           const Groups& groups)
    : Schedule(collective),
      grid_(topology, groups),
      block_(collective.kind == CollectiveKind::AllReduce
                 ? collective.elements
                 : collective.elements / grid_.group_size()) {
  // A closed ring has twice the bandwidth of an open one, so its colour is twice as large.
  std::vector<int> shares{0};
  int rounds = 0;
  for (const RingGrid::Axis& axis : grid_.axes()) {
    shares.push_back(shares.back() + (axis.closed ? 2 : 1));
    rounds += axis.length - 1;
  }
  if (rounds == 0) return;
  for (int colour = 0; colour < colours(); ++colour) {
    colour_ranges_.push_back(
        Range{0, block_}.part(shares[colour], shares[colour + 1], shares.back()));
  }

  if (collective.kind != CollectiveKind::AllGather) {
    phases_.push_back({0, rounds, Side::Input, Side::Input, true});
  }
  if (collective.kind != CollectiveKind::ReduceScatter) {
    phases_.push_back({this->rounds(), this->rounds() + rounds, Side::Output, Side::Output});
  }
  moves_.resize(static_cast<size_t>(this->rounds()) * colours());
  for (int colour = 0; colour < colours(); ++colour) {
    int round = 0;
    for (const Phase& phase : phases_) {
      for (int stage = 0; stage < colours(); ++stage) {
        const int depth = phase.combines ? stage : colours() - 1 - stage;
        const int axis = axis_at(colour, depth);
        for (int step = 1; step < grid_.axes()[axis].length; ++step) {
          moves_[round++ * colours() + colour] = {depth, axis, phase.combines ? step + 1 : step};
        }
      }
    }
  }
}

RingSchedule::Piece RingSchedule::piece_for(ChipId receiver, int stream, int round) const {
  const int colour = stream / 2;
  const Move& move = move_of(stream, round);
  const int ring = grid_.axes()[move.axis].length;
  Piece piece{.range = colour_ranges_[colour], .owner = grid_.position(receiver)};
  piece.owner[move.axis] = (piece.owner[move.axis] + ring - direction_of(stream) * move.lag) % ring;

  const bool whole_blocks = collective_.kind != CollectiveKind::AllReduce;
  for (int depth = 0; depth < colours(); ++depth) {
    const int axis = axis_at(colour, depth);
    const int length = grid_.axes()[axis].length;
    if (whole_blocks && depth > move.depth) piece.blocks *= length;
    if (!whole_blocks && depth <= move.depth) {
      piece.range = piece.range.part(piece.owner[axis], piece.owner[axis] + 1, length);
    }
  }
  if (ring > 2) piece.range = piece.range.part(stream % 2, stream % 2 + 1, 2);
  return piece;
}

void RingSchedule::transfers_of(ChipId chip, int round, bool sending,
                                std::vector<Transfer>& transfers) const {
  transfers.clear();
  for (int stream = 0; stream < 2 * colours(); ++stream) {
    const int axis = move_of(stream, round).axis;
    const int direction = direction_of(stream);
    if (direction < 0 && grid_.axes()[axis].length == 2) continue;  // Both ways are the same.
    const ChipId from = sending ? chip : grid_.neighbour(chip, axis, -direction);
    const ChipId to = sending ? grid_.neighbour(chip, axis, direction) : chip;
    const Piece piece = piece_for(to, stream, round);
    transfers.push_back({from, to, stream, piece.range.length * piece.blocks});
  }
}

void RingSchedule::incoming(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(chip, round, false, transfers);
}

void RingSchedule::outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(chip, round, true, transfers);
}

void RingSchedule::runs(const Transfer& transfer, int round, std::vector<Run>& runs) const {
  runs.clear();
  const Piece piece = piece_for(transfer.to, transfer.stream, round);
  if (collective_.kind == CollectiveKind::AllReduce) {
    runs.push_back({piece.range.first, piece.range.first, piece.range.length});
    return;
  }
  const int cut_depth = move_of(transfer.stream, round).depth;
  for (int64_t block = 0; block < piece.blocks; ++block) {
    Coord owner = piece.owner;
    int64_t rest = block;
    for (int depth = cut_depth + 1; depth < colours(); ++depth) {
      const int axis = axis_at(transfer.stream / 2, depth);
      owner[axis] = static_cast<int>(rest % grid_.axes()[axis].length);
      rest /= grid_.axes()[axis].length;
    }
    const int64_t first =
        grid_.rank(grid_.chip_at(transfer.to, owner)) * block_ + piece.range.first;
    runs.push_back({first, first, piece.range.length});
  }
}

void RingSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  partners.clear();
  for (int axis = 0; axis < colours(); ++axis) {
    partners.push_back(grid_.neighbour(chip, axis, 1));
    if (grid_.axes()[axis].length > 2) partners.push_back(grid_.neighbour(chip, axis, -1));
  }
}

std::optional<Run> RingSchedule::own_part(ChipId chip) const {
  const int64_t first = grid_.rank(chip) * block_;
  if (collective_.kind == CollectiveKind::AllGather) return Run{0, first, block_};
  if (collective_.kind == CollectiveKind::ReduceScatter) return Run{first, 0, block_};
  return std::nullopt;
}

}  // namespace podemu
