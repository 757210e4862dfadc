#pragma once

#include <vector>

#include "chip/vector/combiner.h"
#include "ici/collectives/schedule.h"
#include "ici/routing/itinerary.h"
#include "ici/transport/transport.h"

namespace podemu {

// Where a collective's buffers lie in each chip's arena. All chips have them at the same place.
struct ArenaOffsets {
  std::array<int64_t, 3> by_side{};
  int64_t output_bytes = 0;
};

// One chip's part in one collective, as a task that stops wherever it would have to wait.
// A reduce-scatter or all-reduce overwrites its input. The arguments must outlive this. What stands
// for traffic between the emulated hosts takes the same ways, but is not counted on the links.
class CollectiveRun {
 public:
  CollectiveRun(Transport& transport, ChipId chip, const Schedule& schedule, ArenaOffsets buffers,
                const Itinerary& itinerary, FabricStates states, bool is_counted = true);

  // Goes as far as it can. Returns true once the output is whole and no other chip will read this
  // one's buffers again. Otherwise, call it again when the transport has woken the chip.
  bool resume();

 private:
  std::byte* buffer(ChipId chip, Side side) const;
  uint64_t progress_before(int round) const { return start_ + 1 + round; }
  const Phase& phase() const { return schedule_.phases()[phase_]; }
  void copy_own_part(bool is_last);
  void begin_round();
  void send_packets(const Transfer& transfer);
  bool receive(const Transfer& transfer);
  bool receive(const Transfer& transfer, const Portion& part);
  // The runs that hold a part's elements. They are valid until the next call.
  const std::vector<Run>& runs_of(const Transfer& transfer, const Portion& part);
  void write(const Transfer& transfer, const Run& run, const std::byte* arriving) const;

  Transport& transport_;
  ChipId chip_;
  const Schedule& schedule_;
  ArenaOffsets buffers_;
  const Itinerary& itinerary_;
  FabricStates all_states_;
  bool is_counted_;
  int64_t width_;
  Combiner combine_;
  uint64_t start_;

  int round_ = 0;
  int phase_ = 0;
  FabricStates states_;            // That this round meets.
  std::vector<Transfer> awaited_;  // What has yet to arrive in this round, the next one last.
  int attempts_done_ = 0;          // Of that next one.
  std::vector<ChipId> partners_;
  std::vector<Run> runs_;
  Path path_;
};

}  // namespace podemu
