#include "ici/collectives/shipment_schedule.h"

#include <algorithm>

#include "ici/collectives/all_to_all_schedule.h"

namespace podemu {

ShipmentSchedule::ShipmentSchedule(const Topology& topology, const Collective& collective,
                                   const Groups& pairs)
    : Schedule(collective, {}), ends_(topology.chips()) {
  std::vector<Shipment>& shipments = collective_.shipments;
  for (const std::vector<ChipId>& pair : pairs)
    shipments.push_back({pair[0], pair[1], collective.elements});
  for (int number = 0; number < std::ssize(shipments); ++number) {
    const Shipment& shipment = shipments[number];
    End& sender = ends_[shipment.from.value];
    End& receiver = ends_[shipment.to.value];
    placed_.push_back({sender.sent, receiver.received});
    sender.sent += shipment.count;
    receiver.received += shipment.count;
    if (shipment.from == shipment.to) {
      sender.own = number;
    } else {
      sender.outgoing.push_back(number);
      receiver.incoming.push_back(number);
    }
  }

  // Each chip starts with the targets after itself, so that they do not all start with chip 0.
  int rounds = 1;
  for (End& end : ends_) {
    std::stable_partition(end.outgoing.begin(), end.outgoing.end(), [&](int number) {
      return shipments[number].to > shipments[number].from;
    });
    for (int turn = 0; turn < std::ssize(end.outgoing); ++turn) {
      placed_[end.outgoing[turn]].round = turn / kPeersInRound;
      rounds = std::max(rounds, turn / kPeersInRound + 1);
    }
  }
  for (End& end : ends_)
    std::ranges::stable_sort(end.incoming, {}, [&](int number) { return placed_[number].round; });
  add_phase(rounds, Side::Input, Side::Output, false);
}

void ShipmentSchedule::transfers_of(const std::vector<int>& shipments, Rounds rounds,
                                    std::vector<Transfer>& transfers) const {
  transfers.clear();
  const auto round_of = [&](int number) { return placed_[number].round; };
  for (auto next = std::ranges::lower_bound(shipments, rounds.first, {}, round_of);
       next != shipments.end() && round_of(*next) < rounds.end; ++next) {
    const Shipment& shipment = collective_.shipments[*next];
    transfers.push_back(
        {.from = shipment.from, .to = shipment.to, .elements = shipment.count, .piece = *next});
  }
}

void ShipmentSchedule::incoming(ChipId chip, Rounds rounds,
                                std::vector<Transfer>& transfers) const {
  transfers_of(ends_[chip.value].incoming, rounds, transfers);
}

void ShipmentSchedule::outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(ends_[chip.value].outgoing, {round, round + 1}, transfers);
}

Run ShipmentSchedule::run_of(int shipment) const {
  return {placed_[shipment].source, placed_[shipment].target,
          collective_.shipments[shipment].count};
}

void ShipmentSchedule::runs(const Transfer& transfer, int /*round*/, std::vector<Run>& runs) const {
  runs = {run_of(transfer.piece)};
}

void ShipmentSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  partners.clear();
  const End& end = ends_[chip.value];
  for (const int number : end.outgoing) partners.push_back(collective_.shipments[number].to);
  for (const int number : end.incoming) partners.push_back(collective_.shipments[number].from);
}

std::optional<OwnPart> ShipmentSchedule::own_part(ChipId chip) const {
  const std::optional<int> own = ends_[chip.value].own;
  if (!own) return std::nullopt;
  return OwnPart{Side::Input, run_of(*own)};
}

// With more than one round, chips take their peers in orders that are not shifts of each other.
bool ShipmentSchedule::repeats_under(const Topology& topology, ChipId shift) const {
  const std::vector<Shipment>& shipments = collective_.shipments;
  return rounds() == 1 && std::ranges::all_of(shipments, [&](const Shipment& shipment) {
           const Shipment image{topology.shifted(shipment.from, shift),
                                topology.shifted(shipment.to, shift), shipment.count};
           return shipment.from == shipment.to ||
                  std::ranges::any_of(ends_[image.from.value].outgoing,
                                      [&](int number) { return shipments[number] == image; });
         });
}

}  // namespace podemu
