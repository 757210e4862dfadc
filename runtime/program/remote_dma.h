#pragma once

#include <deque>

#include "runtime/program/builder.h"

// Remote DMA and semaphores, from which you can write collectives of your own.
//
// All chips run the same program, so each op names pairs of a source and a target chip, with no
// chip twice a source or twice a target. Ops happen in the order in which they are built. Compiling
// a program throws BadInput if it reads what no semaphore has ordered.

namespace podemu {

// A counter on every chip, to which each DMA or signal adds when it arrives there.
class Semaphore {
 public:
  explicit Semaphore(ProgramBuilder& builder);
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // Each chip waits until it has counted all that was sent to it on this semaphore so far, or as
  // much as the oldest `ops` that are not yet awaited send it.
  void wait();
  void wait(int64_t ops);

 private:
  friend Value remote_dma(const Value& x, const Groups& source_target_pairs, Semaphore& arrived);
  friend void signal(const Groups& source_target_pairs, Semaphore& arrived);

  Value post(CollectiveKind kind, const Value& x, const Groups& source_target_pairs);

  ProgramBuilder& builder_;
  int number_;
  std::deque<Value> pending_;
};

// Starts to copy x to each target, and goes on. The result is the buffer that it lands in, which
// may be used once a wait has ordered it. On a chip that is no target it is zeros.
Value remote_dma(const Value& x, const Groups& source_target_pairs, Semaphore& arrived);

// The same without data.
void signal(const Groups& source_target_pairs, Semaphore& arrived);

}  // namespace podemu
