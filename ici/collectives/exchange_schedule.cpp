#include "ici/collectives/exchange_schedule.h"

#include <algorithm>
#include <utility>

#include "ici/collectives/all_to_all_schedule.h"

namespace podemu {

ExchangeSchedule::ExchangeSchedule(std::shared_ptr<const IdTraffic> traffic, SparseStage stage)
    : Schedule({CollectiveKind::AllToAllV, Function::Maximum, DType::U32, 0, Algorithm::Direct},
               {}),
      traffic_(std::move(traffic)),
      counts_(stage == SparseStage::SendIds ? traffic_->ids : traffic_->floats),
      chips_(counts_.chips),
      passes_(traffic_->passes),
      rounds_in_pass_(static_cast<int>(ceil_div(chips_ - 1, kPeersInRound))),
      unit_(stage == SparseStage::SendIds ? sizeof(RowKey) / sizeof(uint32_t) : 1),
      is_answer_(stage == SparseStage::SendVectors) {
  for (int pass = 0; pass < passes_; ++pass)
    add_phase(rounds_in_pass_, Side::Input, Side::Output, false);
}

void ExchangeSchedule::transfers_of(ChipId chip, Rounds rounds, bool sending,
                                    std::vector<Transfer>& transfers) const {
  transfers.clear();
  const int pass = rounds.first / rounds_in_pass_;
  const auto turn_of = [&](int round) {
    return std::min(chips_, 1 + (round - pass * rounds_in_pass_) * kPeersInRound);
  };
  for (int turn = turn_of(rounds.first), end = turn_of(rounds.end); turn < end; ++turn) {
    const ChipId other{(chip.value + (sending ? turn : chips_ - turn)) % chips_};
    const ChipId from = sending ? chip : other;
    const ChipId to = sending ? other : chip;
    const int64_t all = count(from.value, to.value);
    const int64_t elements = before_pass(all, pass + 1) - before_pass(all, pass);
    if (elements > 0) transfers.push_back({from, to, 0, elements});
  }
}

void ExchangeSchedule::incoming(ChipId chip, Rounds rounds,
                                std::vector<Transfer>& transfers) const {
  transfers_of(chip, rounds, false, transfers);
}

void ExchangeSchedule::outgoing(ChipId chip, int round, std::vector<Transfer>& transfers) const {
  transfers_of(chip, {round, round + 1}, true, transfers);
}

const ExchangeSchedule::Places& ExchangeSchedule::places() const {
  std::call_once(has_places_, [this] {
    places_.ends.resize(chips_);
    places_.sources.reserve(int64_t{chips_} * chips_);
    places_.targets.reserve(int64_t{chips_} * chips_);
    for (int from = 0; from < chips_; ++from) {
      int64_t sent = 0;
      for (int to = 0; to < chips_; ++to) {
        const int64_t elements = count(from, to) * unit_;
        places_.sources.push_back(std::exchange(sent, sent + elements));
        places_.targets.push_back(std::exchange(places_.ends[to], places_.ends[to] + elements));
      }
    }
  });
  return places_;
}

Run ExchangeSchedule::run_of(ChipId from, ChipId to) const {
  const int64_t pair = int64_t{from.value} * chips_ + to.value;
  const Places& all = places();
  return {all.sources[pair], all.targets[pair], count(from.value, to.value) * unit_};
}

void ExchangeSchedule::runs(const Transfer& transfer, int round, std::vector<Run>& runs) const {
  const Run whole = run_of(transfer.from, transfer.to);
  const int64_t before = before_pass(whole.length / unit_, round / rounds_in_pass_);
  runs = {{whole.source + before, whole.target + before, transfer.elements}};
}

void ExchangeSchedule::partners(ChipId chip, std::vector<ChipId>& partners) const {
  partners.clear();
  for (ChipId other; other.value < chips_; ++other.value) {
    if (other != chip) partners.push_back(other);
  }
}

std::optional<OwnPart> ExchangeSchedule::own_part(ChipId chip) const {
  return OwnPart{Side::Input, run_of(chip, chip)};
}

// An owner knows the end of its keys by the zero after them. Vectors need no such mark.
std::optional<int64_t> ExchangeSchedule::output_end(ChipId chip) const {
  return &counts_ == &traffic_->ids ? std::optional(places().ends[chip.value]) : std::nullopt;
}

}  // namespace podemu
