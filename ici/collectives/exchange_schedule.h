#pragma once

#include <mutex>

#include "chip/sparse/id_counts.h"
#include "ici/collectives/schedule.h"

namespace podemu {

// The all-to-all of a lookup, whose sizes are those of one step's ids. A chip's input is packed in
// the order of its targets, and its output in that of its sources. Each pass is a phase, and takes
// an equal share of what each pair has.
class ExchangeSchedule final : public Schedule {
 public:
  ExchangeSchedule(std::shared_ptr<const IdTraffic> traffic, SparseStage stage);

  void incoming(ChipId chip, Rounds rounds, std::vector<Transfer>& transfers) const override;
  void outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const override;
  void runs(const Transfer& transfer, int round, std::vector<Run>& runs) const override;
  void partners(ChipId chip, std::vector<ChipId>& partners) const override;
  std::optional<OwnPart> own_part(ChipId chip) const override;
  std::optional<int64_t> output_end(ChipId chip) const override;
  bool repeats_under(const Topology& /*topology*/, ChipId /*shift*/) const override {
    return false;
  }

 private:
  // Where each pair's data starts. Pricing has no need of these.
  struct Places {
    std::vector<int64_t> sources;  // By sender, then receiver.
    std::vector<int64_t> targets;
    std::vector<int64_t> ends;  // By receiver.
  };

  int64_t count(int from, int to) const {
    return is_answer_ ? counts_.between(to, from) : counts_.between(from, to);
  }
  // In elements.
  int64_t before_pass(int64_t count, int pass) const {
    return (passes_ == 1 ? count * pass : count * pass / passes_) * unit_;
  }
  void transfers_of(ChipId chip, Rounds rounds, bool sending,
                    std::vector<Transfer>& transfers) const;
  Run run_of(ChipId from, ChipId to) const;
  const Places& places() const;

  std::shared_ptr<const IdTraffic> traffic_;
  const PairCounts& counts_;
  int chips_;
  int passes_;
  int rounds_in_pass_;
  int64_t unit_;  // Elements for each that is counted.
  bool is_answer_;
  mutable std::once_flag has_places_;
  mutable Places places_;
};

}  // namespace podemu
