#include "runtime/exec/chip_process.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <future>

#include "base/errors.h"
#include "base/text.h"
#include "chip/mxu/host_gemm.h"
#include "runtime/exec/chip_process_slice.h"

namespace podemu {

using namespace std::chrono_literals;

namespace {

constexpr auto kLongProgram = 30ms;
constexpr auto kPauseCheckInterval = 5ms;

// Other hosts may not have seen the job's file.
std::chrono::milliseconds patience_of_lead(World& world, std::chrono::milliseconds own) {
  const int64_t offer = world.process() == 0 ? std::min<int64_t>(own.count(), INT_MAX) : INT_MAX;
  return std::chrono::milliseconds(world.minimum(static_cast<int>(offer)));
}

}  // namespace

ChipProcess::ChipProcess(World& world, std::chrono::milliseconds patience, bool has_chips)
    : world_(world),
      doorbell_(*world.doorbell(world.process())),
      watchdog_(world, patience_of_lead(world, patience),
                {[this] { return pulse(); }, [this](int process) { return describe(process); }}),
      instruction_set_(static_cast<InstructionSet>(world.minimum(
          static_cast<int>(has_chips ? best_instruction_set() : allowed_instruction_set())))) {
  limit_instruction_set(instruction_set_);
  if (std::getenv("PODEMU_PROFILE") != nullptr) start_gemm_timer();
}

ChipProcess::~ChipProcess() = default;

// Chips, and the arenas that hold their wake-up flags, are touched only while a program runs.
bool ChipProcess::resume_a_chip(int thread) {
  if (unfinished_chips_ == 0 || is_pausing_) return false;
  ++running_chips_;
  bool resumed = false;
  size_t& cursor = slice_->cursors[thread];
  for (size_t tried = 0;
       !resumed && !is_pausing_ && unfinished_chips_ > 0 && tried < slice_->seats.size(); ++tried) {
    Slice::Seat& seat = slice_->seats[cursor];
    cursor = (cursor + 1) % slice_->seats.size();
    if (!slice_->transport.is_awake(seat.id)) continue;
    const std::unique_lock lock(seat.running, std::try_to_lock);
    resumed = lock.owns_lock();
    if (resumed && slice_->transport.take_wake_up(seat.id) && seat.chip.resume(*pool_, is_pausing_))
      --unfinished_chips_;
  }
  if (resumed) has_advanced_ = true;
  if (--running_chips_ == 0 && (unfinished_chips_ == 0 || is_pausing_)) doorbell_.ring();
  return resumed;
}

bool ChipProcess::exchange_messages() {
  bool exchanged = false;
  world_.poll();
  last_poll_ = Clock::now();
  while (std::optional<Message> message = world_.receive()) {
    exchanged = exchanged || message->channel != Channel::Heartbeat;
    if (message->channel == Channel::Packets) {
      has_advanced_ = true;
      slice_->transport.accept(std::move(message->bytes));
    } else if (message->channel == Channel::Heartbeat) {
      watchdog_.hear(*message);
    } else if (message->channel == Channel::Pause) {
      is_pausing_ = true;
    } else {
      // A pause is meant for the command before it.
      if (message->channel == Channel::Command) is_pausing_ = false;
      inbox_.push_back(std::move(*message));
    }
  }
  watchdog_.tick();
  check_for_pause();
  return flush_packets(false) || exchanged;
}

bool ChipProcess::flush_packets(bool is_idle) { return slice_ && slice_->transport.flush(is_idle); }

// Between hosts, a poll costs system calls even if nothing has come.
void ChipProcess::keep_in_touch() {
  constexpr auto kPollInterval = 200us;
  if (!world_.spans_hosts() || Clock::now() - last_poll_ > kPollInterval) {
    exchange_messages();
  } else {
    flush_packets(false);
  }
}

void ChipProcess::set_pause_check(std::function<bool()> is_wanted) {
  is_pause_wanted_ = std::move(is_wanted);
  next_pause_check_ = Clock::now() + kLongProgram;
}

void ChipProcess::check_for_pause() {
  if (!is_pause_wanted_ || (unfinished_chips_ == 0 && !slice_->seats.empty()) || is_pausing_ ||
      Clock::now() < next_pause_check_)
    return;
  next_pause_check_ = Clock::now() + kPauseCheckInterval;
  if (!is_pause_wanted_()) return;
  is_pausing_ = true;
  for (int process = 1; process < world_.processes(); ++process)
    world_.send({process, Channel::Pause});
}

void ChipProcess::serve_until(const std::function<bool()>& is_over, Clock::time_point end) {
  for (Clock::time_point idle_since = Clock::now();;) {
    const uint32_t seen = doorbell_.rings();
    const bool exchanged = exchange_messages();
    if (is_over()) break;
    const bool worked = (pool_ && pool_->work_once()) || flush_packets(true) || exchanged;
    const Clock::time_point now = Clock::now();
    if (now >= end) break;
    if (worked) {
      idle_since = now;
      continue;
    }
    auto timeout = std::min({end - now, watchdog_.tick(), world_.time_to_next_poll()});
    if (is_pause_wanted_) timeout = std::min<Clock::duration>(timeout, kPauseCheckInterval);
    if (timeout == 0ns) {
      std::this_thread::yield();
    } else if (pool_ && now - idle_since < 1ms) {
      pool_->sleep(seen, timeout);
    } else {
      doorbell_.wait(seen, timeout);
    }
  }
  flush_packets(true);
}

Message ChipProcess::next_message() {
  serve_until([this] { return !inbox_.empty(); });
  Message message = std::move(inbox_.front());
  inbox_.pop_front();
  return message;
}

void ChipProcess::idle_until(Clock::time_point end) {
  serve_until([] { return false; }, end);
}

void ChipProcess::idle_during(const std::function<void()>& work) {
  if (world_.processes() == 1) return work();
  std::future<void> done = std::async(std::launch::async, work);
  // At least once, since short works may follow each other for long.
  do {
    has_advanced_ = true;
    idle_until(Clock::now());
  } while (done.wait_for(20ms) != std::future_status::ready);
  done.get();
}

Watchdog::Pulse ChipProcess::pulse() {
  Watchdog::Pulse pulse{has_advanced_.exchange(false) || running_chips_ > 0};
  for (size_t i = 0; unfinished_chips_ > 0 && pulse.waiting.empty() && i < slice_->seats.size();
       ++i) {
    const ChipId chip = slice_->seats[i].id;
    if (const std::optional<ChipId> awaited = slice_->transport.awaited_by(chip)) {
      pulse.waiting = fmt::format("chip {} waits for chip {}", slice_->topology.describe(chip),
                                  slice_->topology.describe(*awaited));
    }
  }
  return pulse;
}

std::string ChipProcess::describe(int process) const {
  std::string text = fmt::format("process {}", process);
  if (world_.spans_hosts()) text += " on " + world_.host_name(process);
  if (!slice_) return text;
  const std::vector<ChipId>& chips = slice_->transport.placement().chips_of(process);
  if (chips.empty()) return text + " (the lead)";
  const std::string first = slice_->topology.describe(chips.front());
  if (chips.size() == 1) return fmt::format("{} (chip {})", text, first);
  return fmt::format("{} ({}, from {})", text, counted(std::ssize(chips), "chip"), first);
}

void serve_chips(World& world, std::chrono::milliseconds patience) {
  ChipProcess process(world, patience);
  try {
    for (bool quit = false; !quit;) {
      const Command command = decode_command(process.next_message().bytes);
      quit = std::holds_alternative<command::Quit>(command);
      world.send({0, Channel::Reply, encode(process.perform(command))});
    }
  } catch (const std::exception& error) {
    abandon_job(error.what());
  }
}

}  // namespace podemu
