#pragma once

#include "ici/collectives/schedule.h"

namespace podemu {

// Data that goes straight between listed pairs: an all-to-all-v, a permute, a DMA or a signal. A
// chip's input is packed in the order of its targets, and its output in that of its sources.
class ShipmentSchedule final : public Schedule {
 public:
  // Any `pairs` are made into shipments of the whole buffer.
  ShipmentSchedule(const Topology& topology, const Collective& collective, const Groups& pairs);

  void incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<OwnPart> own_part(ChipId chip) const override;
  std::optional<int64_t> output_end(ChipId chip) const override {
    return ends_[chip.value].received;
  }
  bool repeats_under(const Topology& topology, ChipId shift) const override;

 private:
  struct Placed {
    int64_t source = 0;
    int64_t target = 0;
    int round = 0;
  };

  // Numbers of shipments, by round.
  struct End {
    std::vector<int> outgoing;
    std::vector<int> incoming;
    std::optional<int> own;
    int64_t sent = 0;
    int64_t received = 0;
  };

  Run run_of(int shipment) const;
  void transfers_of(const std::vector<int>& shipments, Rounds rounds,
                    std::vector<Transfer>& transfers) const;

  std::vector<Placed> placed_;  // By shipment.
  std::vector<End> ends_;       // By chip.
};

}  // namespace podemu
