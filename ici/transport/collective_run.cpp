#include "ici/transport/collective_run.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/errors.h"

namespace podemu {

CollectiveRun::CollectiveRun(Transport& transport, ChipId chip, const Schedule& schedule,
                             ArenaOffsets buffers, const Itinerary& itinerary, FabricStates states)
    : transport_(transport),
      chip_(chip),
      schedule_(schedule),
      buffers_(buffers),
      itinerary_(itinerary),
      states_(states),
      width_(width(schedule.collective().type)),
      combine_(schedule.collective().reducer, schedule.collective().type),
      start_(transport.progress(chip)) {
  schedule.partners(chip, partners_);
  std::erase_if(partners_, [&](ChipId partner) { return transport.arena(partner) == nullptr; });
  if (schedule.collective().kind != CollectiveKind::ReduceScatter) copy_own_part();
  if (schedule.is_left_out(chip)) {
    std::memset(buffer(chip, Side::Output), 0, schedule.collective().elements * width_);
  }
  transport.publish(chip, progress_before(0), partners_);
  begin_round();
}

std::byte* CollectiveRun::buffer(ChipId chip, Side side) const {
  return transport_.arena(chip) + (side == Side::Input ? buffers_.input : buffers_.output);
}

void CollectiveRun::copy_own_part() {
  if (const std::optional<Run> run = schedule_.own_part(chip_)) {
    std::memcpy(buffer(chip_, Side::Output) + run->target * width_,
                buffer(chip_, Side::Input) + run->source * width_, run->length * width_);
  }
}

bool CollectiveRun::resume() {
  const int rounds = schedule_.rounds();
  while (round_ < rounds) {
    for (; !awaited_.empty(); awaited_.pop_back()) {
      if (!receive(awaited_.back())) return false;
    }
    const bool chained = schedule_.phase_of(round_).chained;
    if (++round_ == rounds || chained)
      transport_.publish(chip_, progress_before(round_), partners_);
    begin_round();
  }
  for (; !partners_.empty(); partners_.pop_back()) {
    if (!transport_.has_reached(partners_.back(), progress_before(rounds), chip_)) return false;
  }
  if (schedule_.collective().kind == CollectiveKind::ReduceScatter) copy_own_part();
  return true;
}

void CollectiveRun::begin_round() {
  if (round_ == schedule_.rounds()) return;
  if (!transport_.sees_all_chips()) {
    schedule_.outgoing(chip_, round_, awaited_);
    for (const Transfer& transfer : awaited_) send_packets(transfer);
  }
  schedule_.incoming(chip_, round_, awaited_);
  std::ranges::reverse(awaited_);
}

void CollectiveRun::send_packets(const Transfer& transfer) {
  const std::byte* source = buffer(chip_, schedule_.phase_of(round_).source);
  for_each_attempt(
      itinerary_.during(round_, states_), transfer.from, transfer.to, route_,
      [&](const Attempt& attempt) {
        if (!attempt.arrives || transport_.can_read_along(transfer.from, attempt.links)) return;
        constexpr int64_t kRoomForRoute = 256;
        std::string payload;
        payload.reserve(transfer.elements * width_ + kRoomForRoute);
        schedule_.runs(transfer, round_, runs_);
        for (const Run& run : runs_) {
          payload.append(reinterpret_cast<const char*>(source + run.source * width_),
                         run.length * width_);
        }
        transport_.send(transfer, progress_before(round_), attempt.links, std::move(payload));
      });
}

bool CollectiveRun::receive(const Transfer& transfer) {
  const Phase& phase = schedule_.phase_of(round_);
  const Bytes size{transfer.elements * width_};
  Route lost;  // Lost attempts have no reader, so they are counted here and never sent.
  for_each_attempt(itinerary_.during(round_, states_), transfer.from, transfer.to, route_,
                   [&](const Attempt& attempt) {
                     if (!attempt.arrives)
                       lost.insert(lost.end(), attempt.links.begin(), attempt.links.end());
                   });

  if (transport_.can_read_along(transfer.from, route_)) {
    const int needed_round = phase.chained ? round_ : phase.first_round;
    if (!transport_.has_reached(transfer.from, progress_before(needed_round), chip_)) return false;
    const std::byte* source = buffer(transfer.from, phase.source);
    schedule_.runs(transfer, round_, runs_);
    for (const Run& run : runs_) write(run, source + run.source * width_);
    transport_.count(route_, size);
  } else {
    const std::optional<std::string> payload = transport_.take(transfer, progress_before(round_));
    if (!payload) return false;
    if (std::ssize(*payload) != size.count) {
      const Topology& topology = states_[0]->topology();
      throw JobFailure(
          "chip {} sent {} bytes where chip {} expected {}; run the same podemu on every host",
          topology.describe(transfer.from), payload->size(), topology.describe(chip_), size.count);
    }
    const auto* next = reinterpret_cast<const std::byte*>(payload->data());
    schedule_.runs(transfer, round_, runs_);
    for (const Run& run : runs_) write(run, std::exchange(next, next + run.length * width_));
  }
  transport_.count(lost, size);
  return true;
}

void CollectiveRun::write(const Run& run, const std::byte* arriving) const {
  const Phase& phase = schedule_.phase_of(round_);
  std::byte* target = buffer(chip_, phase.target) + run.target * width_;
  if (phase.combines) {
    combine_(target, target, arriving, run.length);
  } else {
    std::memcpy(target, arriving, run.length * width_);
  }
}

}  // namespace podemu
