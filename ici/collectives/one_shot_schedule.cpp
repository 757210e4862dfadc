#include "ici/collectives/one_shot_schedule.h"

namespace podemu {

OneShotSchedule::OneShotSchedule(const Topology& topology, const Collective& collective,
                                 const Groups& groups)
    : Schedule(collective, groups), grids_(topology, groups, Algorithm::LowLatency) {
  for (int depth = 0; depth < grids_.depth(); ++depth)
    add_phase(1, depth == 0 ? Side::Input : Side::Work, Side::Work);
}

int64_t OneShotSchedule::colour_start(ChipId chip, int colour) const {
  return collective_.elements * grids_.shape(chip).shares[colour] / GroupGrids::kAllShares;
}

// A chip's own term is a transfer too, over no links, so that it comes at its place in the sum.
void OneShotSchedule::transfers_of(ChipId chip, int round, bool sending,
                                   std::vector<Transfer>& transfers) const {
  transfers.clear();
  for (int colour = 0; colour < grids_.colours(chip); ++colour) {
    const GroupGrids::Seat seat = grids_.seat(chip, colour, round);
    const int64_t size = colour_start(chip, colour + 1) - colour_start(chip, colour);
    for (int place = 0; place < seat.length; ++place) {
      transfers.push_back({.from = sending ? chip : seat.chip_at(place),
                           .to = sending ? seat.chip_at(place) : chip,
                           .stream = colour,
                           .elements = size,
                           .combines = (sending ? seat.position : place) > 0});
    }
  }
}

void OneShotSchedule::incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const {
  transfers_of(chip, rounds.first, false, transfers);
}

void OneShotSchedule::outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(chip, round, true, transfers);
}

void OneShotSchedule::runs(const Transfer& transfer, int round, std::vector<Run>& runs) const {
  const int64_t first = colour_start(transfer.to, transfer.stream);
  const int64_t target = first + round * collective_.elements;
  runs = {{round == 0 ? first : target - collective_.elements, target, transfer.elements}};
}

void OneShotSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  grids_.line_mates(chip, false, partners);
}

std::optional<OwnPart> OneShotSchedule::own_part(ChipId /*chip*/) const {
  if (rounds() == 0) return std::nullopt;
  return OwnPart{
      Side::Work, {work_elements() - collective_.elements, 0, collective_.elements}, true};
}

}  // namespace podemu
