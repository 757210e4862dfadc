#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "ici/transport/doorbell.h"
#include "ici/transport/launch_rank.h"

namespace podemu {

enum class Channel : uint8_t { Command, Reply, Heartbeat, Packets, Pause };

struct Message {
  int process = 0;  // The other end.
  Channel channel = Channel::Command;
  std::string bytes;
};

// The processes of a job. Process 0 leads. Only the thread that made a World may call it, except
// for the const members.
class World {
 public:
  virtual ~World() = default;

  virtual int process() const = 0;
  virtual int processes() const = 0;
  // Those on this host, this one included, in order.
  virtual const std::vector<int>& neighbours() const = 0;
  // Those, and any in other containers on the same cores.
  virtual const std::vector<int>& rivals() const = 0;
  // For each process, the first on its host.
  virtual const std::vector<int>& hosts() const = 0;
  virtual std::string host_name(int process) const = 0;
  bool is_near(int other) const { return hosts()[other] == hosts()[process()]; }
  bool spans_hosts() const { return std::ssize(neighbours()) < processes(); }
  // Null for a process on another host.
  virtual Doorbell* doorbell(int process) const = 0;

  // None of these waits. Messages of any size between two processes arrive in order.
  virtual void send(Message message) = 0;
  virtual void poll() = 0;
  virtual std::optional<Message> receive() = 0;  // One that a poll has found whole.
  // How soon poll() must be called again even if the doorbell stays silent.
  virtual std::chrono::nanoseconds time_to_next_poll() const = 0;

  // Every process must call these at the same point.

  // The smallest `value` of all processes.
  virtual int minimum(int value) = 0;
  // Replaces this process's arena with one of `size`, and returns every process's arena as seen
  // from here. That is null for one on another host, or if the host is short of shared memory.
  virtual std::vector<std::byte*> allocate_arenas(Bytes size) = 0;
};

// Joins the other processes, if there are any; a lone process never starts MPI. A call that needs
// all processes aborts the job if they have not all come within `patience`. Throws BadInput if the
// processes cannot make one job.
std::unique_ptr<World> join_world(std::chrono::milliseconds patience);

}  // namespace podemu
