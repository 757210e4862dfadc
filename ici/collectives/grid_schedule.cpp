#include "ici/collectives/grid_schedule.h"

#include <algorithm>
#include <numeric>

#include "base/units.h"

namespace podemu {
namespace {

Algorithm layout_for(Algorithm algorithm) {
  return algorithm == Algorithm::LowLatency ? Algorithm::Direct : algorithm;
}

}  // namespace

GridSchedule::GridSchedule(const Topology& topology, const Collective& collective,
                           const Groups& groups)
    : Schedule(collective, groups),
      grids_(topology, groups, layout_for(collective.algorithm)),
      is_ring_(layout_for(collective.algorithm) != Algorithm::Direct),
      directions_(1),
      block_starts_(collective.blocks.size()) {
  std::exclusive_scan(collective.blocks.begin(), collective.blocks.end(), block_starts_.begin(),
                      int64_t{0});
  std::vector<int> longest(grids_.depth(), 1);
  for (const GroupGrids::Shape& shape : grids_.shapes()) {
    for (const std::vector<Line>& lines : shape.colours) {
      for (int depth = 0; depth < grids_.depth(); ++depth) {
        longest[depth] = std::max(longest[depth], lines[depth].length);
        if (is_ring_ && collective.algorithm != Algorithm::OneWayRing && longest[depth] > 2)
          directions_ = 2;
      }
    }
  }
  const auto add_stage = [&](int depth, bool combines) {
    if (longest[depth] == 1) return;
    const Side side = combines ? Side::Input : Side::Output;
    add_phase(is_ring_ ? longest[depth] - 1 : 1, side, side);
    stages_.push_back({depth, combines});
  };
  if (collective.kind != CollectiveKind::AllGather) {
    for (int depth = 0; depth < grids_.depth(); ++depth) add_stage(depth, true);
  }
  if (collective.kind != CollectiveKind::ReduceScatter) {
    for (int depth = grids_.depth(); depth-- > 0;) add_stage(depth, false);
  }
}

// A large all-reduce cuts its streams so that they need no padding.
GridSchedule::Range GridSchedule::stream_part(ChipId chip, int stream, int64_t elements) const {
  constexpr int64_t kUnitsToBeEven = 1024;
  const std::vector<int>& shares = grids_.shape(chip).shares;
  const int64_t chips = grids_.group_size(chip);
  const bool is_large =
      collective_.kind == CollectiveKind::AllReduce && elements >= chips * kUnitsToBeEven;
  const auto start = [&](int number) {
    const int colour = number / directions_;
    const int64_t halves = shares[colour] + shares[colour + number % directions_];
    const int64_t first = elements * halves / (int64_t{2} * GroupGrids::kAllShares);
    return is_large && first < elements ? first - first % chips : first;
  };
  const int64_t first = start(stream);
  return {first, start(stream + 1) - first};
}

GridSchedule::Range GridSchedule::block(ChipId owner) const {
  const int rank = grids_.rank(owner);
  if (!block_starts_.empty()) return {block_starts_[rank], collective_.blocks[rank]};
  const int64_t length = collective_.elements / grids_.group_size(owner);
  return {rank * length, length};
}

// An all-reduce has no owners to respect, so it cuts its stream into equal pieces and pads the
// last. The other kinds send the stream's part of each block that the piece's chips own.
int64_t GridSchedule::piece_size(const Lane& lane, int position) const {
  const Seat& seat = lane.seat;
  if (collective_.kind == CollectiveKind::AllReduce) {
    return ceil_div(stream_part(lane.chip, lane.stream, collective_.elements).length,
                    grids_.group_size(lane.chip) / seat.below);
  }
  if (block_starts_.empty())
    return stream_part(lane.chip, lane.stream, block(lane.chip).length).length * seat.below;
  int64_t size = 0;
  const int first = seat.cell_at(position) / seat.below * seat.below;
  for (int cell = first; cell < first + seat.below; ++cell)
    size += stream_part(lane.chip, lane.stream, block(seat.grid[cell]).length).length;
  return size;
}

void GridSchedule::for_each_lane(ChipId chip, int phase, auto visit) const {
  const Stage stage = stages_[phase];
  for (int colour = 0; colour < grids_.colours(chip); ++colour) {
    const Seat seat = grids_.seat(chip, colour, stage.depth);
    for (int way = 0; way < directions_; ++way)
      visit(Lane{chip, colour * directions_ + way, stage, seat}, way == 0 ? 1 : -1);
  }
}

// In step s a chip takes the piece of the chip s + 1 places back. When summing it is one place
// further, so that its own piece comes last.
Transfer GridSchedule::on_ring(const Lane& receiver, int first_step, int end_step) const {
  const Seat& seat = receiver.seat;
  const int direction = receiver.stream % directions_ == 0 ? 1 : -1;
  const auto owner = [&](int step) {
    return seat.moved(-direction * (step + (receiver.stage.combines ? 2 : 1)));
  };
  Transfer transfer{.from = seat.chip_at(seat.moved(-direction)),
                    .to = receiver.chip,
                    .stream = receiver.stream,
                    .steps = end_step - first_step,
                    .piece = owner(first_step),
                    .combines = receiver.stage.combines};
  if (block_starts_.empty()) {
    const int64_t size = piece_size(receiver, 0);
    transfer.earlier = size * first_step;
    transfer.elements = size * transfer.steps;
    return transfer;
  }
  for (int step = 0; step < end_step; ++step)
    (step < first_step ? transfer.earlier : transfer.elements) += piece_size(receiver, owner(step));
  return transfer;
}

Transfer GridSchedule::straight(const Lane& lane, int from, int to, int64_t even_size) const {
  const int owner = lane.stage.combines ? to : from;
  return {.from = lane.seat.chip_at(from),
          .to = lane.seat.chip_at(to),
          .stream = lane.stream,
          .elements = block_starts_.empty() ? even_size : piece_size(lane, owner),
          .piece = owner,
          .combines = lane.stage.combines};
}

void GridSchedule::incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const {
  transfers.clear();
  const int phase = phase_of(rounds.first);
  const int start = phases_[phase].rounds.first;
  for_each_lane(chip, phase, [&](const Lane& lane, int /*direction*/) {
    const Seat& seat = lane.seat;
    if (is_ring_) {
      const int end_step = std::min(rounds.end - start, seat.length - 1);
      if (rounds.first - start < end_step)
        transfers.push_back(on_ring(lane, rounds.first - start, end_step));
      return;
    }
    const int64_t size = piece_size(lane, 0);
    for (int from = 0; from < seat.length; ++from) {
      if (from != seat.position) transfers.push_back(straight(lane, from, seat.position, size));
    }
  });
}

void GridSchedule::outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers.clear();
  const int phase = phase_of(round);
  const int step = round - phases_[phase].rounds.first;
  for_each_lane(chip, phase, [&](Lane lane, int direction) {
    const Seat seat = lane.seat;
    if (is_ring_) {
      lane.chip = seat.chip_at(seat.moved(direction));
      lane.seat = grids_.seat(lane.chip, lane.stream / directions_, lane.stage.depth);
      if (step < seat.length - 1) transfers.push_back(on_ring(lane, step, step + 1));
      return;
    }
    const int64_t size = piece_size(lane, 0);
    for (int to = 0; to < seat.length; ++to) {
      if (to != seat.position) transfers.push_back(straight(lane, seat.position, to, size));
    }
  });
}

void GridSchedule::runs(const Transfer& transfer, int round, std::vector<Run>& runs) const {
  runs.clear();
  const int colour = transfer.stream / directions_;
  const int cut_depth = stages_[phase_of(round)].depth;
  if (collective_.kind == CollectiveKind::AllReduce) {
    Range range = stream_part(transfer.to, transfer.stream, collective_.elements);
    int64_t size = range.length;
    for (int depth = 0; depth <= cut_depth; ++depth) {
      const Seat seat = grids_.seat(transfer.to, colour, depth);
      size = ceil_div(size, seat.length);
      const int position = depth == cut_depth ? transfer.piece : seat.position;
      const int64_t skipped = std::min(range.length, position * size);
      range = {range.first + skipped, std::min(size, range.length - skipped)};
    }
    return runs.push_back({range.first, range.first, range.length});
  }
  const Seat seat = grids_.seat(transfer.to, colour, cut_depth);
  const int first = seat.cell_at(transfer.piece) / seat.below * seat.below;
  Range part;
  for (int cell = first; cell < first + seat.below; ++cell) {
    const Range whole = block(seat.grid[cell]);
    if (cell == first || !block_starts_.empty())
      part = stream_part(transfer.to, transfer.stream, whole.length);
    runs.push_back({whole.first + part.first, whole.first + part.first, part.length});
  }
}

void GridSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  grids_.line_mates(chip, is_ring_, partners);
}

std::optional<OwnPart> GridSchedule::own_part(ChipId chip) const {
  if (collective_.kind == CollectiveKind::AllReduce) return std::nullopt;
  const Range own = block(chip);
  if (collective_.kind == CollectiveKind::AllGather)
    return OwnPart{Side::Input, {0, own.first, own.length}};
  return OwnPart{Side::Input, {own.first, 0, own.length}, true};
}

std::optional<int64_t> GridSchedule::output_end(ChipId chip) const {
  if (collective_.kind != CollectiveKind::ReduceScatter) return std::nullopt;
  return block(chip).length;
}

bool GridSchedule::repeats_under(const Topology& topology, ChipId shift) const {
  return block_starts_.empty() && grids_.repeats_under(topology, shift);
}

}  // namespace podemu
