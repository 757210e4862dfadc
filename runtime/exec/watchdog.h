#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "ici/transport/world.h"

namespace podemu {

// Bounds every wait between processes. Each process sends the lead a heartbeat, and the lead sends
// one to each. The job is abandoned if a process falls silent, or if all are alive and none gets
// anywhere. A slow chip trips neither. For the World's thread only.
class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;

  // What a process says of itself.
  struct Pulse {
    bool advancing = false;  // It has worked since its last pulse.
    std::string waiting;     // For whom its chips wait, if they do.
  };

  struct Witness {
    std::function<Pulse()> pulse;
    std::function<std::string(int process)> describe;
  };

  Watchdog(World& world, std::chrono::milliseconds patience, Witness witness);

  // Cheap unless a heartbeat is due. Returns the time until the next one.
  Clock::duration tick();
  void hear(const Message& heartbeat);

  // For the lead: whether it is waiting for a command to end, and the step to name if it never
  // does.
  void set_waiting(bool waiting) {
    waiting_ = waiting;
    stalled_beats_ = 0;
  }
  void set_step(std::optional<int64_t> step) { step_ = step; }

 private:
  struct Peer {
    int silent_beats = 0;
    std::string waiting;
  };

  void beat();
  [[noreturn]] void give_up(const std::string& cause) const;

  World& world_;
  Witness witness_;
  std::chrono::milliseconds patience_;
  std::chrono::milliseconds interval_;
  Clock::time_point next_beat_;
  std::vector<Peer> peers_;
  bool waiting_ = false;
  int stalled_beats_ = 0;
  std::optional<int64_t> step_;
};

}  // namespace podemu
