#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ici/collectives/collective.h"

namespace podemu {

struct Rounds {
  int first = 0;
  int end = 0;
};

// What one chip sends to another in one round, or in several rounds of one phase.
struct Transfer {
  ChipId from;
  ChipId to;
  int stream = 0;        // Streams do not wait for each other.
  int64_t elements = 0;  // On the wire. Padding can make that more than its runs hold.
  int64_t earlier = 0;   // Those that the stream sent this way in earlier rounds of the phase.
  int steps = 1;         // How many sends it sums, each of which waits for the one before.
  int piece = 0;         // For the schedule itself: which data it is.
  bool combines = false;
};

// A stretch of a transfer: from this element of the sender's buffer to that of the receiver's.
struct Run {
  int64_t source = 0;
  int64_t target = 0;
  int64_t length = 0;
};

// An all-reduce has one buffer for input and output.
enum class Side : uint8_t { Input, Output, Work };

// Rounds in which each stream keeps to the same links. They are priced together.
struct Phase {
  Rounds rounds;
  Side source = Side::Input;
  Side target = Side::Output;
  // Whether a round sends on what the round before received. If not, rounds follow back to back.
  bool chained = true;
};

// What a chip copies into its own output.
struct OwnPart {
  Side source = Side::Input;
  Run run;
  bool is_last = false;  // After the last round, and not before the first.
};

// A collective as rounds of transfers, yielded one chip at a time. The transport executes a
// schedule and the link model prices the same one. It is chosen for the healthy slice and fixes the
// order of every sum; faults and routing change only the paths that its transfers take.
class Schedule {
 public:
  virtual ~Schedule() = default;

  const Collective& collective() const { return collective_; }
  const Groups& groups() const { return groups_; }
  const std::vector<Phase>& phases() const { return phases_; }
  int rounds() const { return phases_.empty() ? 0 : phases_.back().rounds.end; }
  int phase_of(int round) const;

  // These replace the contents of their last argument. `rounds` lie in one phase. A chip takes its
  // transfers in the order given.
  virtual void incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const = 0;
  virtual void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const = 0;
  virtual void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const = 0;
  // Every chip that this one sends to or receives from.
  virtual void partners(ChipId chip, std::vector<ChipId>& partners) const = 0;

  virtual std::optional<OwnPart> own_part(ChipId chip) const = 0;
  // Where the chip's data ends, if the rest of its output is zeros.
  virtual std::optional<int64_t> output_end(ChipId /*chip*/) const { return std::nullopt; }
  virtual int64_t work_elements() const { return 0; }

  // Whether shifting every chip turns each round's transfers into each other, sizes included.
  virtual bool repeats_under(const Topology& topology, ChipId shift) const = 0;

 protected:
  Schedule(Collective collective, Groups groups)
      : collective_(std::move(collective)), groups_(std::move(groups)) {}

  void add_phase(int rounds, Side source, Side target, bool chained = true) {
    phases_.push_back({{this->rounds(), this->rounds() + rounds}, source, target, chained});
  }

  Collective collective_;
  Groups groups_;
  std::vector<Phase> phases_;
};

// The collective must name its algorithm.
std::shared_ptr<const Schedule> make_schedule(const Topology& topology,
                                              const Collective& collective, const Groups& groups);

}  // namespace podemu
