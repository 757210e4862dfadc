#include "ici/transport/collective_run.h"

#include <algorithm>
#include <cstring>

#include <utility>

#include "base/errors.h"

namespace podemu {

CollectiveRun::CollectiveRun(Transport& transport, ChipId chip, const Schedule& schedule,
                             ArenaOffsets buffers, const Itinerary& itinerary, FabricStates states,
                             bool is_counted)
    : transport_(transport),
      chip_(chip),
      schedule_(schedule),
      buffers_(buffers),
      itinerary_(itinerary),
      all_states_(states),
      is_counted_(is_counted),
      width_(width(schedule.collective().type)),
      combine_(schedule.collective().reducer, schedule.collective().type),
      start_(transport.progress(chip)) {
  schedule.partners(chip, partners_);
  std::erase_if(partners_, [&](ChipId partner) { return transport.arena(partner) == nullptr; });
  copy_own_part(false);
  if (const std::optional<int64_t> end = schedule.output_end(chip))
    std::memset(buffer(chip, Side::Output) + *end * width_, 0,
                buffers.output_bytes - *end * width_);
  transport.publish(chip, progress_before(0), partners_);
  begin_round();
}

std::byte* CollectiveRun::buffer(ChipId chip, Side side) const {
  return transport_.arena(chip) + buffers_.by_side[static_cast<size_t>(side)];
}

void CollectiveRun::copy_own_part(bool is_last) {
  const std::optional<OwnPart> own = schedule_.own_part(chip_);
  if (!own || own->is_last != is_last) return;
  std::memcpy(buffer(chip_, Side::Output) + own->run.target * width_,
              buffer(chip_, own->source) + own->run.source * width_, own->run.length * width_);
}

bool CollectiveRun::resume() {
  const int rounds = schedule_.rounds();
  while (round_ < rounds) {
    for (; !awaited_.empty(); awaited_.pop_back()) {
      if (!receive(awaited_.back())) return false;
    }
    if (++round_ == phase().rounds.end || phase().chained)
      transport_.publish(chip_, progress_before(round_), partners_);
    begin_round();
  }
  for (; !partners_.empty(); partners_.pop_back()) {
    if (!transport_.has_reached(partners_.back(), progress_before(rounds), chip_)) return false;
  }
  copy_own_part(true);
  return true;
}

void CollectiveRun::begin_round() {
  if (round_ == schedule_.rounds()) return;
  phase_ = schedule_.phase_of(round_);
  states_ = itinerary_.during(round_, all_states_);
  if (!transport_.sees_all_chips()) {
    schedule_.outgoing(chip_, round_, awaited_);
    for (const Transfer& transfer : awaited_) send_packets(transfer);
  }
  schedule_.incoming(chip_, {round_, round_ + 1}, awaited_);
  std::ranges::reverse(awaited_);
}

const std::vector<Run>& CollectiveRun::runs_of(const Transfer& transfer, const Portion& part) {
  schedule_.runs(transfer, round_, runs_);
  if (part.elements == transfer.elements) return runs_;
  int64_t start = 0;
  for (Run& run : runs_) {
    const int64_t first = std::clamp<int64_t>(part.first - start, 0, run.length);
    const int64_t end = std::clamp<int64_t>(part.first + part.elements - start, 0, run.length);
    start += run.length;
    run = {run.source + first, run.target + first, end - first};
  }
  return runs_;
}

void CollectiveRun::send_packets(const Transfer& transfer) {
  const std::byte* source = buffer(chip_, phase().source);
  for_each_attempt(states_, phase_, transfer, path_, [&](const Attempt& attempt) {
    const Portion& part = attempt.part;
    if (!attempt.arrives() || transport_.can_read_along(transfer.from, part.path)) return;
    constexpr int64_t kRoomForPath = 256;
    std::string payload;
    payload.reserve(part.elements * width_ + kRoomForPath);
    for (const Run& run : runs_of(transfer, part)) {
      payload.append(reinterpret_cast<const char*>(source + run.source * width_),
                     run.length * width_);
    }
    payload.resize(part.elements * width_);
    transport_.send(
        {transfer.to, progress_before(round_), transfer.from, transfer.stream, part.first},
        part.path, std::move(payload), is_counted_);
  });
}

// Lost attempts have no reader, so they are counted here and never sent.
bool CollectiveRun::receive(const Transfer& transfer) {
  int number = 0;
  for_each_attempt(states_, phase_, transfer, path_, [&](const Attempt& attempt) {
    if (number++ != attempts_done_) return;
    if (!attempt.arrives())
      transport_.count(transfer.from, attempt.crossed(), {attempt.part.elements * width_});
    if (!attempt.arrives() || receive(transfer, attempt.part)) ++attempts_done_;
  });
  if (attempts_done_ < number) return false;
  attempts_done_ = 0;
  return true;
}

bool CollectiveRun::receive(const Transfer& transfer, const Portion& part) {
  const Bytes size{part.elements * width_};
  if (transport_.can_read_along(transfer.from, part.path)) {
    const int needed_round = phase().chained ? round_ : phase().rounds.first;
    if (!transport_.has_reached(transfer.from, progress_before(needed_round), chip_)) return false;
    const std::byte* source = buffer(transfer.from, phase().source);
    for (const Run& run : runs_of(transfer, part))
      write(transfer, run, source + run.source * width_);
    if (is_counted_) transport_.count(transfer.from, part.path, size);
    return true;
  }
  const std::optional<std::string> payload =
      transport_.take({chip_, progress_before(round_), transfer.from, transfer.stream, part.first});
  if (!payload) return false;
  if (std::ssize(*payload) != size.count) {
    const Topology& topology = states_[0].routes->topology();
    throw JobFailure(
        "chip {} sent {} bytes where chip {} expected {}; run the same podemu on every host",
        topology.describe(transfer.from), payload->size(), topology.describe(chip_), size.count);
  }
  const auto* next = reinterpret_cast<const std::byte*>(payload->data());
  for (const Run& run : runs_of(transfer, part))
    write(transfer, run, std::exchange(next, next + run.length * width_));
  return true;
}

void CollectiveRun::write(const Transfer& transfer, const Run& run,
                          const std::byte* arriving) const {
  std::byte* target = buffer(chip_, phase().target) + run.target * width_;
  if (transfer.combines) {
    combine_(target, target, arriving, run.length);
  } else {
    std::memcpy(target, arriving, run.length * width_);
  }
}

}  // namespace podemu
