#include "runtime/exec/watchdog.h"

#include <algorithm>

#include "base/errors.h"

namespace podemu {

using namespace std::chrono_literals;

Watchdog::Watchdog(World& world, std::chrono::milliseconds patience, Witness witness)
    : world_(world),
      witness_(std::move(witness)),
      patience_(patience),
      interval_(std::min(patience / 8, 2000ms)),
      next_beat_(Clock::now() + interval_),
      peers_(world.processes()) {}

Watchdog::Clock::duration Watchdog::tick() {
  const Clock::time_point now = Clock::now();
  if (now >= next_beat_) {
    next_beat_ = now + interval_;
    beat();
  }
  return next_beat_ - now;
}

void Watchdog::hear(const Message& heartbeat) {
  peers_[heartbeat.process] = {0, heartbeat.bytes.substr(1)};
  if (heartbeat.bytes[0] != 0) stalled_beats_ = 0;
}

// Time is counted in our own beats, so that a job which was suspended as a whole goes on.
void Watchdog::beat() {
  const Pulse pulse = witness_.pulse();
  const std::string bytes = static_cast<char>(pulse.advancing) + pulse.waiting;
  const bool is_lead = world_.process() == 0;
  peers_[world_.process()].waiting = pulse.waiting;
  for (int process = 0; process < world_.processes(); ++process) {
    if ((process == 0) == is_lead) continue;
    world_.send({process, Channel::Heartbeat, bytes});
    if (interval_ * ++peers_[process].silent_beats > patience_) {
      give_up(fmt::format("for {}, which has stopped answering", witness_.describe(process)));
    }
  }
  // A silent process stalls the rest too, and is the better thing to report; so this takes longer.
  stalled_beats_ = waiting_ && !pulse.advancing ? stalled_beats_ + 1 : 0;
  if (interval_ * stalled_beats_ > patience_ * 2) give_up("twice over, and no chip made progress");
}

void Watchdog::give_up(const std::string& cause) const {
  constexpr int kListed = 4;
  std::string waits;
  int listed = 0;
  for (const Peer& peer : peers_) {
    if (!peer.waiting.empty() && listed++ < kListed) waits += "; " + peer.waiting;
  }
  abandon_job(fmt::format("{}{} waited {:g} s {}{}. If the host is only slow, raise --hang-timeout",
                          step_ ? fmt::format("in step {}, ", *step_) : "",
                          witness_.describe(world_.process()),
                          std::chrono::duration<double>(patience_).count(), cause, waits));
}

}  // namespace podemu
