#pragma once

#include <mpi.h>

#include <chrono>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "ici/transport/world.h"

namespace podemu {

// Messages of any size over MPI, without ever waiting. MPI counts in 32 bits, so a long message is
// announced by its size, and then follows in pieces on a communicator of their own.
class MpiMessages {
 public:
  using Clock = std::chrono::steady_clock;

  // All processes make theirs together.
  MpiMessages();

  void send(Message message);
  // Starts to receive a message, if one has come, and returns its sender.
  std::optional<int> accept();
  // Moves transfers along.
  void advance();
  std::optional<Message> take_whole();
  // Waits for what has been sent to leave.
  void drain();

  bool is_transferring() const { return !sending_.empty() || !arriving_.empty(); }
  Clock::time_point last_activity() const { return last_activity_; }

 private:
  struct InFlight {
    Message message;
    uint64_t size = 0;
    std::deque<MPI_Request> requests;
  };

  bool is_done(InFlight& transfer);

  MPI_Comm pieces_ = MPI_COMM_NULL;
  std::list<InFlight> sending_;
  std::map<int, std::list<InFlight>> arriving_;  // By sender, in order.
  std::deque<Message> whole_;
  Clock::time_point last_activity_ = Clock::now();
};

}  // namespace podemu
