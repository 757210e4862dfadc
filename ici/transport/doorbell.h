#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace podemu {

// What an idle process sleeps on. It may lie in memory that processes share, and any thread of any
// of them may ring it. To miss no ring: read rings(), look for work, and only then wait().
class alignas(64) Doorbell {
 public:
  uint32_t rings() const { return rings_.load(); }
  void ring();

  // Returns once rings() differs from `seen`, or after `timeout`, or early for no reason.
  void wait(uint32_t seen, std::chrono::nanoseconds timeout);

 private:
  std::atomic<uint32_t> rings_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace podemu
