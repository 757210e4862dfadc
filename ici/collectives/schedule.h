#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "chip/vector/function.h"
#include "ici/topology.h"

namespace podemu {

enum class CollectiveKind : uint8_t { AllReduce, AllGather, ReduceScatter, AllToAll, Permute };

std::string_view name(CollectiveKind kind);

// Groups of equal size that hold every chip once. A chip's place in its group is its rank, which
// says which block of the data is its own. For a permute: pairs of a source and a target.
using Groups = std::vector<std::vector<ChipId>>;

struct Collective {
  CollectiveKind kind = CollectiveKind::AllReduce;
  Function reducer = Function::Add;
  DType type = DType::F32;
  int64_t elements = 0;  // In the larger of one chip's input and output.

  auto operator<=>(const Collective&) const = default;
};

// What one chip sends to another in one round.
struct Transfer {
  ChipId from;
  ChipId to;
  int stream = 0;  // Tells apart transfers between the same chips in the same round.
  int64_t elements = 0;
};

// A stretch of a transfer: from this element of the sender's buffer to that of the receiver's.
struct Run {
  int64_t source = 0;
  int64_t target = 0;
  int64_t length = 0;
};

// An all-reduce has one buffer, which is both.
enum class Side : uint8_t { Input, Output };

// Rounds that are alike. They are priced together, from the bytes that each link carries.
struct Phase {
  int first_round = 0;
  int end_round = 0;
  Side source = Side::Input;
  Side target = Side::Output;
  bool combines = false;
  // Whether a round sends on what the round before received. If not, rounds follow back to back.
  bool chained = true;
};

// A collective as rounds of transfers, yielded one chip and round at a time. The transport
// executes a schedule and the link model prices the same one. It is chosen for the healthy slice
// and fixes the order of every sum; faults change only the routes that its transfers take.
class Schedule {
 public:
  virtual ~Schedule() = default;

  const Collective& collective() const { return collective_; }
  const std::vector<Phase>& phases() const { return phases_; }
  int rounds() const { return phases_.empty() ? 0 : phases_.back().end_round; }
  const Phase& phase_of(int round) const;

  // These replace the contents of their last argument.
  virtual void incoming(ChipId chip, int round, std::vector<Transfer>& transfers) const = 0;
  virtual void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const = 0;
  virtual void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const = 0;
  // Every chip that this one sends to or receives from.
  virtual void partners(ChipId chip, std::vector<ChipId>& partners) const = 0;

  // The part that goes from the chip's input to its own output: after the last round in a
  // reduce-scatter, and before the first otherwise.
  virtual std::optional<Run> own_part(ChipId chip) const = 0;
  // Whether the chip's output is all zeros, because a permute sends it nothing.
  virtual bool is_left_out(ChipId /*chip*/) const { return false; }

 protected:
  explicit Schedule(const Collective& collective) : collective_(collective) {}

  Collective collective_;
  std::vector<Phase> phases_;
};

std::shared_ptr<const Schedule> make_schedule(const Topology& topology,
                                              const Collective& collective, const Groups& groups);

}  // namespace podemu
