#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>

#include "ocs/control/controller.h"

namespace podemu {

// The standing controller's hands on this host. It starts a `podemu run` for each submitted job
// that has chips, and notices jobs whose processes have died or fallen silent. Those processes
// outlive a controller that is killed; the next one knows them by the lock that they hold.
class Supervisor {
 public:
  // Every job gets `flags`.
  Supervisor(Controller& controller, std::filesystem::path socket, std::vector<std::string> flags)
      : controller_(controller), socket_(std::move(socket)), flags_(std::move(flags)) {}

  // To be called often, from one thread.
  void look_round(bool may_start = true);
  // Waits a while for submitted jobs to park. Those that do not will once they miss the controller.
  void wind_down();

 private:
  struct Ward;

  void look_after(const Ward& job, bool may_start);
  void start(const Ward& job, int lock);
  void take_stock(const Ward& job);
  void fail(int job, const std::string& why);
  void tell(int job, v1::JobUpdate update);

  Controller& controller_;
  std::filesystem::path socket_;
  std::vector<std::string> flags_;
  std::map<int, pid_t> children_;  // By job.
  bool has_wards_ = false;
  std::chrono::steady_clock::time_point last_round_;
};

}  // namespace podemu
